"""Tidies, matches and recognises the names of columns."""

import fnmatch
import glob
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

_T = TypeVar("_T")

_UNNAMED = re.compile(r"(unnamed: \d+|\.\.\.\d+|__index_level_\d+__)?")
_ID = re.compile(
    r"(?i:(.*[\W_])?id(entifier)?|id[\W_].*|mrn|uuid|barcode|accession|pseudonym|usubjid|eid|iid"
    r"|__index_level_0__"
    r"|(sample|patient|subject|participant|record|case|person|specimen)"
    r"[\W_]?(id|no\.?|nr\.?|number|name|code)?)( \(\d+\))?|.*[a-z]I[Dd]"
)
_COUNTER = re.compile(r"X(\.1)?|(?i:index|level_0|row[\W_]?(n|no|names?|number)?|n[or]\.?|#)")
_TOTAL = re.compile(
    r"(?i:(grand )?totals?|sum|mean|average|median|summe|gesamt|mittelwert|totaal|moyenne):*"
)
_FEATURE = re.compile(
    r"(?i:#?(hugo|hgnc|ensembl|entrez|gene|transcript|probe(set)?|otu|asv|taxon|feature)s?"
    r"([\W_]?(gene[\W_]?)?(id|name|symbol)s?)?|id_ref)"
)
_ANNOTATION = re.compile(
    r"(.*[\W_])?(chr|chrom(osome)?|start|end|stop|pos(ition)?|strand|length|width|locus|symbol"
    r"|description|biotype|taxonomy|lineage)"
)
_CONTACT = re.compile(
    r"(.*[\W_])?((tele|cell|mobile)?phone|tel|telefon|mobile|fax|ssn)([\W_]?(no\.?|nr\.?|number))?"
    r"[\W_]?\d?"
)


def _tidy(name: str) -> str:
    if name.isascii() and name.isprintable():
        return name.strip()
    spaced = " ".join(unicodedata.normalize("NFC", name).split())
    return "".join(filter(str.isprintable, spaced))


def name_key(name: str) -> str:
    """Return one spelling for names that differ in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", _tidy(name)).casefold().split())


def is_unnamed(name: str) -> bool:
    """Say whether a name is blank, or is what pandas or R calls a column without one."""
    return bool(_UNNAMED.fullmatch(name.strip().lower()))


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name.strip()))


def is_counter_name(name: str) -> bool:
    return bool(_COUNTER.fullmatch(name))


def is_total_name(name: str) -> bool:
    return bool(_TOTAL.fullmatch(name))


def is_feature_name(name: str) -> bool:
    """Say whether a column of this name lists what was measured, such as genes."""
    return bool(_FEATURE.fullmatch(name))


def is_annotation_name(name: str) -> bool:
    """Say whether a column of this name, in a transposed table, tells of the measurements."""
    return is_feature_name(name) or bool(_ANNOTATION.fullmatch(name_key(name)))


def is_contact_name(name: str) -> bool:
    return bool(_CONTACT.fullmatch(name_key(name)))


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def listing(items: Sequence[object], most: int = 5) -> str:
    """Return the first few items, quoted so that they cannot act on a terminal."""
    shown = ", ".join(repr(item[:60] if isinstance(item, str) else item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


class Names(list[str]):
    """Holds a table's column names, made distinct: a second `TP53` becomes `TP53 (2)`."""

    def __init__(self, spelled: Iterable[str]) -> None:
        super().__init__(_tidy(name) or f"Unnamed: {at}" for at, name in enumerate(spelled))
        taken = set(self)
        if len(taken) == len(self):
            return
        seen: Counter[str] = Counter()
        for position, name in enumerate(self):
            seen[name] += 1
            if seen[name] > 1:
                while f"{name} ({seen[name]})" in taken:
                    seen[name] += 1
                self[position] = f"{name} ({seen[name]})"

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self)}

    @cached_property
    def _loose(self) -> dict[str, int]:
        return {name_key(name): position for name, position in reversed(self._exact.items())}

    def assign(self, settings: Mapping[str, _T]) -> dict[int, _T]:
        """Return the setting for each column that a key names, or fits as a pattern with *.

        A longer pattern overrules a shorter one, and a column's own name overrules both.
        """
        assigned: dict[int, _T] = {}
        for key in sorted(filter(self.is_pattern, settings), key=len):
            pattern = "*".join(map(glob.escape, name_key(key).split("*")))
            for at, name in enumerate(self):
                if fnmatch.fnmatchcase(name_key(name), pattern):
                    assigned[at] = settings[key]
        named = {self.find(key): setting for key, setting in settings.items()}
        return assigned | {at: setting for at, setting in named.items() if at is not None}

    def is_pattern(self, key: str) -> bool:
        return "*" in key and self.find(key) is None

    def find(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._loose.get(name_key(name))
