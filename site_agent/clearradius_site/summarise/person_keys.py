"""The match keys of a person, for sites that share no ID.

Each key joins a few details that two people in one city seldom share. No detail is in every
key, so a typo, a blank, a new surname or a move leaves some keys whole.
"""

import polars as pl

from clearradius_site.protocol.matching import STRICTER

# Words that open a street's name in many languages, and so do not tell streets apart.
_STREET_WORDS = (
    "rue|avenue|av|boulevard|bd|chemin|place|calle|avenida|via|viale|piazza|rua|ul|"
    "de|du|des|del|la|le|l|d|am|an|der|the|north|south|east|west|n|s|e|w"
)
_SEXES = {
    **dict.fromkeys(("f", "female", "w", "woman", "weiblich", "femme"), "f"),
    **dict.fromkeys(("m", "male", "man", "mannlich", "homme"), "m"),
}
_PLAIN_LETTERS = {"ß": "ss", "æ": "a", "œ": "o", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i"}
# The last digits are the same with and without a country's prefix.
_PHONE_DIGITS = 8


def _plain(field: str) -> pl.Expr:
    """Read a field in lower case and without accents."""
    text = pl.col(field).str.to_lowercase().str.normalize("NFKD").str.replace_all(r"\p{Mn}", "")
    return text.str.replace_many(_PLAIN_LETTERS)


def _letters(text: pl.Expr) -> pl.Expr:
    """Keep only letters, and spell Mueller as Müller is once it has lost its accent."""
    return text.str.replace_all(r"\P{L}", "").str.replace_all("([aou])e", "$1")


def _code(text: pl.Expr) -> pl.Expr:
    """Keep letters and digits, without the leading zeros that a spreadsheet drops."""
    return text.str.replace_all(r"[^\p{L}\d]", "").str.strip_chars_start("0")


_CLEANED = {
    "given_name": _letters(_plain("given_name")),
    "surname": _letters(_plain("surname")),
    "birth_date": pl.col("birth_date"),
    "sex": _plain("sex").replace_strict(_SEXES, default=None),
    "postcode": _code(_plain("postcode").str.replace(r"^(\d{5})-\d{4}$", "$1")),
    "house_number": _code(_plain("house_number")),
    "street": _letters(_plain("street").str.replace(rf"^\P{{L}}*(({_STREET_WORDS})\P{{L}}+)*", "")),
    "town": _letters(_plain("town")),
    "email": pl.col("email").str.to_lowercase().str.extract(r"(\S+@\S+)"),
    "phone": pl.col("phone").str.replace_all(r"\D", "").str.extract(rf"(\d{{{_PHONE_DIGITS}}})$"),
}


def _start(field: str, letters: int) -> pl.Expr:
    return pl.col(field).str.head(letters)


def _in_either_order(given: pl.Expr, surname: pl.Expr) -> pl.Expr:
    """Join two names so that a form on which they were swapped gives the same text."""
    return pl.when(given < surname).then(given + " " + surname).otherwise(surname + " " + given)


_DETAILS = {field: pl.col(field) for field in _CLEANED} | {
    "names": _in_either_order(pl.col("given_name"), pl.col("surname")),
    "names:3": _in_either_order(_start("given_name", 3), _start("surname", 3)),
    "names:2": _in_either_order(_start("given_name", 2), _start("surname", 2)),
    "given_name:2": _start("given_name", 2),
    "surname:2": _start("surname", 2),
    "street:4": _start("street", 4),
    "town:4": _start("town", 4),
}

# Changing what a key holds needs a new name for it, or sites of two releases would not link.
_KEYS = (
    ("names", "birth_date"),
    ("names:3", "birth_date"),
    ("names:2", "birth_date", "postcode"),
    ("given_name", "birth_date", "postcode"),
    ("given_name:2", "birth_date", "house_number"),
    # These do without the birth date.
    ("names", "house_number", "postcode"),
    ("names:3", "house_number", "street:4"),
    ("names:3", "street:4", "postcode"),
    ("given_name", "house_number", "street:4", "postcode"),
    # These do without the given name, so twins share them unless their sex differs.
    ("surname", "birth_date", "postcode"),
    ("surname", "birth_date", "postcode", "sex"),
    ("surname:2", "birth_date", "house_number"),
    ("surname:2", "birth_date", "house_number", "sex"),
    ("birth_date", "street:4", "town:4"),
    ("birth_date", "street:4", "town:4", "sex"),
    # A family may share an address or a number, so each stands alone only for want of more.
    ("email",),
    ("email", "given_name:2"),
    ("email", "birth_date"),
    ("phone",),
    ("phone", "given_name:2"),
    ("phone", "birth_date"),
)


def cleaned(people: pl.DataFrame) -> pl.DataFrame:
    """Spell each field in one way, and leave out a field that has no usable value."""
    fields = people.select(
        _CLEANED[field].replace("", None).alias(field) for field in people.columns
    )
    return fields.select(column.name for column in fields if column.null_count() < len(column))


def key_texts(people: pl.DataFrame) -> dict[str, pl.Expr]:
    """Name the keys that these cleaned fields can make. A key with a blank detail is null."""
    keys = {}
    for details in _KEYS:
        name = STRICTER.join(details)
        text = pl.concat_str(pl.lit(name), *(_DETAILS[each] for each in details), separator="|")
        if set(text.meta.root_names()) <= set(people.columns):
            keys[name] = text
    return keys
