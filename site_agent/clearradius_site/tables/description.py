"""The owner's description of a table: a TOML file beside it."""

import codecs
import json
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, get_args

from clearradius_shared.errors import InputError

from .charsets import TextFile
from .encoding import Kind, Treatment
from .names import listing

SUFFIX = ".table.toml"
VERSION = 1
PERSON_FIELDS = (
    *("given_name", "surname", "birth_date", "sex", "postcode"),
    *("house_number", "street", "town", "email", "phone"),
)

# What each key may hold: a type, one of some values, a list of text, or a table of further keys.
_KEYS: dict[str, Any] = {
    "version": int,
    "file": str,
    "id": str,
    "id_pattern": str,
    "use": list,
    "ignore": list,
    "describe": list,
    "adjust": list,
    "types": dict,
    "link": dict.fromkeys(PERSON_FIELDS, str),
    "survival": {"time": str, "event": str, "adjust": list},
    "transposed": bool,
    "sheet": str,
    "header_row": int,
    "separator": (",", ";", "\t", "|", " "),
    "text_encoding": str,
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy"),
    "crosswalk": {"file": str, "local": str, "shared": str, "skip_unlisted": bool},
    "sql": {"url": str, "query": str},
}
_REQUIRED = {
    "crosswalk": ("file", "local", "shared"),
    "sql": ("url", "query"),
    "survival": ("time", "event"),
}
_EXPECTED = {
    str: "text in quotes",
    int: "a whole number from 1",
    bool: "true or false",
    list: 'a list of names, like ["age", "sex"]',
    dict: "a section",
}


class Survival(NamedTuple):
    """The names of the described columns that hold a time-to-event outcome."""

    time: str
    event: str
    adjust: tuple[str, ...] = ()


@dataclass(frozen=True)
class Description:
    """The keys of the file. Left at its default, a key is worked out from the table."""

    file: str | None = None
    id: str | None = None
    id_pattern: str | None = None
    use: list[str] | None = None
    ignore: list[str] = field(default_factory=list)
    describe: list[str] = field(default_factory=list)
    adjust: list[str] = field(default_factory=list)
    # A kind, a treatment, or the levels of an ordinal column.
    types: dict[str, str | list[str]] = field(default_factory=dict)
    link: dict[str, str] = field(default_factory=dict)
    survival: Survival | None = None
    transposed: bool = False
    sheet: str | None = None
    header_row: int | None = None
    separator: str | None = None
    text_encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    crosswalk: dict[str, Any] | None = None
    sql: dict[str, str] | None = None

    @property
    def choices(self) -> str:
        """The keys that decide which columns are used and how, as text to store and compare."""
        first = [self.use, self.ignore, self.describe, self.types]
        later = {"adjust": self.adjust, "link": self.link, "survival": self.survival}
        # Sites hold this text from before the later keys existed, so unset ones leave no trace.
        given = [{key: value} for key, value in later.items() if value]
        return json.dumps(first + given, sort_keys=True)


def is_description(source: Path) -> bool:
    return source.suffix.lower() == ".toml"


def table_name(source: Path) -> str:
    """`bill` for bill.csv, bill.csv.gz and bill.table.toml."""
    if source.name.lower().endswith((".gz", SUFFIX)):
        return Path(source.stem).stem
    return source.stem


def description_path(source: Path) -> Path:
    """Where the description of `source` is, or would be."""
    return source if is_description(source) else source.parent / (table_name(source) + SUFFIX)


def load_description(path: Path) -> Description:
    text = b"".join(TextFile(path).chunks(2**20)).decode()
    try:
        keys = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML: {error}.") from error
    version = keys.pop("version", VERSION)
    _check(path, "", {"version": version}, _KEYS)
    if version != VERSION:
        raise InputError(
            f"{path.name} has version {version!r}, and this clearradius reads version {VERSION}."
        )
    _check(path, "", keys, _KEYS)
    for column, kind in keys.get("types", {}).items():
        rule = (
            list
            if isinstance(kind, list) and len(kind) > 1
            else (*get_args(Kind), *get_args(Treatment))
        )
        _check(path, "types.", {column: kind}, {column: rule})
    for section, required in _REQUIRED.items():
        for key in required:
            if section in keys and key not in keys[section]:
                raise InputError(f"{path.name} needs the key {key} under [{section}].")
    try:
        "".encode(codecs.lookup(keys.get("text_encoding", "utf-8")).name)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"{path.name} has an unknown text_encoding; examples are utf-8, cp1252 and shift_jis."
        ) from error
    if survival := keys.get("survival"):
        adjust = tuple(survival.get("adjust", ()))
        keys["survival"] = Survival(survival["time"], survival["event"], adjust)
    return Description(**keys)


def _check(path: Path, section: str, keys: dict[str, Any], allowed: dict[str, Any]) -> None:
    for key, value in keys.items():
        if key not in allowed:
            raise InputError(
                f"{path.name} has the unknown key {section + key!r}; "
                f"the keys are {', '.join(allowed)}."
            )
        rule = allowed[key]
        if isinstance(rule, tuple):
            fits, expected = value in rule, f"one of {listing(rule, len(rule))}"
        else:
            kind = dict if isinstance(rule, dict) else rule
            fits, expected = type(value) is kind, _EXPECTED[kind]
            if fits and kind is list:
                fits = all(isinstance(item, str) for item in value)
            elif fits and kind is int:
                fits = value > 0
        if not fits:
            raise InputError(f"In {path.name}, {section + key!r} must be {expected}.")
        if isinstance(rule, dict):
            _check(path, f"{key}.", value, rule)
