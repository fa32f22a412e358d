"""Column names: how they are tidied, matched and recognised."""

import fnmatch
import glob
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

_UNNAMED = re.compile(r"(unnamed: \d+|\.\.\.\d+|__index_level_\d+__)?")
_ID = re.compile(
    r"(?i:(.*[\W_])?id(entifier)?|id[\W_].*|mrn|uuid|barcode|accession|pseudonym|usubjid|eid"
    r"|__index_level_0__"
    r"|(sample|patient|subject|participant|record|case|person|specimen)"
    r"[\W_]?(id|no\.?|nr\.?|number|name|code)?)( \(\d+\))?|.*[a-z]I[Dd]"
)
_COUNTER = re.compile(r"X(\.1)?|(?i:index|level_0|row[\W_]?(n|no|names?|number)?|n[or]\.?|#)")


def _tidy(name: str) -> str:
    if name.isascii() and name.isprintable():
        return name.strip()
    spaced = " ".join(unicodedata.normalize("NFC", name).split())
    return "".join(filter(str.isprintable, spaced))


def name_key(name: str) -> str:
    """Letter case, spacing and Unicode form do not tell two names apart."""
    return " ".join(unicodedata.normalize("NFKC", _tidy(name)).casefold().split())


def is_unnamed(name: str) -> bool:
    """Blank, or what pandas and R call a column that was saved without a name."""
    return bool(_UNNAMED.fullmatch(name.strip().lower()))


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name.strip()))


def is_counter_name(name: str) -> bool:
    return bool(_COUNTER.fullmatch(name))


def listing(items: Sequence[object], most: int = 5) -> str:
    """The first few items, quoted so that they cannot act on a terminal."""
    shown = ", ".join(repr(item[:60] if isinstance(item, str) else item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


class Names(list[str]):
    """A table's column names, made distinct: a second `TP53` becomes `TP53 (2)`."""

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

    def matching(self, pattern: str) -> list[int]:
        """Return the positions of the names that fit a pattern, in which * stands for any text."""
        fits = re.compile(
            fnmatch.translate("*".join(map(glob.escape, name_key(pattern).split("*"))))
        )
        return [at for at, name in enumerate(self) if fits.match(name_key(name))]

    def find(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._loose.get(name_key(name))
