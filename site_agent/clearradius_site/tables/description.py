"""Reads the owner's description of a table, which is a TOML file beside it."""

import codecs
import json
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, get_args

from clearradius_shared.errors import InputError

from .encoding import Kind, Treatment
from .files import file_errors, find_encoding, open_text
from .names import listing

SUFFIX = ".table.toml"
VERSION = 1
PERSON_FIELDS = (
    *("given_name", "surname", "birth_date", "sex", "postcode"),
    *("house_number", "street", "town", "email", "phone"),
)

# Each key may hold a type, one of some values, a list of text, or a table of further keys.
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
    "missing": dict,
    "long": {
        "name": str,
        "value": str,
        "time": str,
        "repeats": ("first", "last", "mean", "median", "min", "max", "slope"),
    },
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
    "long": ("name", "value"),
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
    """Names the described columns that hold a time-to-event outcome."""

    time: str
    event: str
    adjust: tuple[str, ...] = ()


class Long(NamedTuple):
    """Names the columns of a table that has one row per measurement."""

    name: str
    value: str
    time: str | None = None
    repeats: str | None = None  # This says how several values of one measurement become one.


@dataclass(frozen=True)
class Description:
    """Holds the keys of the file. Left at its default, a key is worked out from the table."""

    file: str | None = None
    id: str | None = None
    id_pattern: str | None = None
    use: list[str] | None = None
    ignore: list[str] = field(default_factory=list)
    describe: list[str] = field(default_factory=list)
    adjust: list[str] = field(default_factory=list)
    # A type is a kind, a treatment, or the levels of an ordinal column.
    types: dict[str, str | list[str]] = field(default_factory=dict)
    # The codes for the whole table stand under the pattern "*".
    missing: dict[str, list[str]] = field(default_factory=dict)
    long: Long | None = None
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
        later = {
            "adjust": self.adjust,
            "link": self.link,
            "survival": self.survival,
            "missing": self.missing,
            "long": self.long,
        }
        # Sites hold this text from before the later keys existed, so unset ones leave no trace.
        given = [{key: value} for key, value in later.items() if value]
        return json.dumps(first + given, sort_keys=True)


def is_description(source: Path) -> bool:
    return source.suffix.lower() == ".toml"


def table_name(source: Path) -> str:
    """Return `bill` for bill.csv, bill.csv.gz and bill.table.toml."""
    if source.name.lower().endswith((".gz", SUFFIX)):
        return Path(source.stem).stem
    return source.stem


def description_path(source: Path) -> Path:
    """Return where the description of `source` is, or would be."""
    return source if is_description(source) else source.parent / (table_name(source) + SUFFIX)


def read_description(source: Path) -> Description:
    """Return the description of a table's source, or an empty one if it has none."""
    path = description_path(source)
    with file_errors(path):
        if path != source and not path.exists():
            return Description()
        with open_text(path, find_encoding(path)) as file:
            return _parse(path, file.read())


def _parse(path: Path, text: str) -> Description:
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
    if isinstance(keys.get("missing"), list):
        keys["missing"] = {"*": keys["missing"]}
    _check(path, "", keys, _KEYS)
    for column, codes in keys.get("missing", {}).items():
        keys["missing"][column] = _cell_texts(path, "missing", column, codes)
    for column, kind in keys.get("types", {}).items():
        if isinstance(kind, list) and len(kind) > 1:
            keys["types"][column] = _cell_texts(path, "types", column, kind)
        else:
            _check(path, "types.", {column: kind}, {column: get_args(Kind) + get_args(Treatment)})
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
    if long := keys.get("long"):
        keys["long"] = Long(**long)
        if long.get("repeats") in ("first", "last", "slope") and "time" not in long:
            raise InputError(f"{path.name} needs the key time under [long] for these repeats.")
    if keys.get("transposed") and (long or "link" in keys):
        raise InputError(f"{path.name} cannot have [long] or [link] in a transposed table.")
    return Description(**keys)


def _cell_texts(path: Path, section: str, column: str, cells: object) -> list[str]:
    """Return a list of numbers and words as the text of cells."""
    if not isinstance(cells, list) or not all(type(cell) in (str, int, float) for cell in cells):
        raise InputError(
            f"In {path.name}, '{section}.{column}' must be a list of values, like [-1, \"none\"]."
        )
    return [cell if isinstance(cell, str) else str(cell).removesuffix(".0") for cell in cells]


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
