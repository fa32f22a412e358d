"""Works out what a cell means when it is not a plain number. Each distinct text is read once."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

BLANKS = [
    *("", "na", "n/a", "n.a", "nan", "nat", "null", "<na>", "(null)", "\\n", "-", "--", "—", "?"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv", "#wert!"),
]
# These are blank among numbers, dates or yes and no, but categories among other words.
UNKNOWNS = ["none", "unknown", "missing", "nd", "n.d", "not done", "not available"]
# These stand beside the answers to a question, and mean that none was given.
NO_ANSWERS = [
    *("don't know", "do not know", "dk", "refused", "no answer", "not answered", "not asked"),
    *("not applicable", "inapplicable", "prefer not to say", "unknown", "missing"),
]
YES = ["yes", "y", "true", "t", "ja", "oui", "sí", "si", "wahr", "vrai", "verdadero"]
_NO = ["no", "n", "false", "f", "nein", "nee", "non", "falsch", "faux", "falso"]
_BELOW_LIMIT = (
    r"^(< ?(lod|loq|lloq|llod|dl|mdl|rl)|bdl|blq|bql|blod|not detected|undetect(ed|able))$"
)
_ABOVE_LIMIT = r"^(> ?(uloq|ulod|loq)|alq)$"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

# Databases and spreadsheets store "no date" as the first day of their calendar, or a remote one.
_FIRST_DAYS = np.array(["1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01"], "datetime64[D]")
_PLAUSIBLE_DAYS = np.array(["1500-01-01", "2500-01-01"], "datetime64[D]")

_EXPONENT = r"(?:e[-+]?[0-9]+)?"
DOUBTFUL = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # A cell like 1.234 may mean 1234.
_NUMBER = (
    r"^(?<bound>[<>]=?|[≤≥])? ?(?<open>\()?(?<sign>[-+])?(?:(?<currency>\p{Sc}) ?)?(?<inner>-)?"
    rf"(?<body>[.,]?[0-9](?:[0-9.,' ]*[0-9])?{_EXPONENT})(?<minus>-)?(?<plus>\+)?"
    r" ?(?<unit>(?:[\p{L}\p{Sc}°%‰*]|/\p{L})[^ ()]{0,11})?(?<close>\))?$"
)
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    rf"^(?:(?<p>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?<mark>[-/., ]*)"
    rf"(?<q>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?[-/., ]*(?<r>[0-9]{{1,4}})?)??"
    r"(?:(?:^|[ t,:]+)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?<half>am|pm|a\.m|p\.m)? ?(?:z|utc|(?<zone>[-+][0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def shows_decimal(mark: str, *, grouped: bool) -> str:
    """Return a pattern for the numbers that only make sense if `mark` is the decimal mark."""
    plain = rf"[0-9]*[{mark}](?:[0-9]{{1,2}}|[0-9]{{4,}})|(?:0|[0-9]{{4,}})[{mark}][0-9]{{3}}"
    exponent = rf"[0-9][{mark}][0-9]+[eE][-+]?[0-9]+"
    thousands = rf"[0-9]{{1,3}}(?:[{_other(mark)} \u00a0\u202f'][0-9]{{3}})+[{mark}][0-9]+"
    return "|".join([plain, exponent, thousands][: 3 if grouped else 2])


def labels(text: pl.Expr) -> pl.Expr:
    """Return one spelling for texts that differ in case, spacing, Unicode or a final period."""
    return (
        text.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"[\s\p{Cc}]+", " ")
        .str.replace_all(r"\p{Cf}", "")
        .str.replace_many(["−", "–", "’"], ["-", "-", "'"])
        .str.strip_chars(" ")
        .str.strip_chars_end(".")
    )


def read_words(texts: pl.Series) -> pl.DataFrame:
    """Return each distinct text with its `label`, `kind`, `form`, `unit` and two values.

    | Kind         | Example            | Kind    | Example                            |
    |--------------|--------------------|---------|------------------------------------|
    | blank        | n/a                | numeric | 3,1 mg                             |
    | unknown      | none, 9999-12-31   | bound   | <0.5, 90+                          |
    | boolean      | yes                | grouped | 1.234.567                          |
    | date         | 31/01/2024         | damaged | 13.348.799.999.999.900             |
    | below, above | <LOD, >ULOQ        | word    | anything else                      |

    `first` takes the point for the decimal mark or the day to come first, and `second` the
    opposite. They differ only where the text itself does not settle it. The form is "first" or
    "second" for a text that does, "doubt" for one that does not, and otherwise "plain".
    """
    label = pl.col("label")
    words = texts.unique().to_frame("text").with_columns(label=labels(pl.col("text")))
    truth = pl.when(label.is_in(YES)).then(1.0).when(label.is_in(_NO)).then(0.0)
    kind = (
        pl.when(label.is_in(BLANKS))
        .then(pl.lit("blank"))
        .when(label.is_in(UNKNOWNS))
        .then(pl.lit("unknown"))
        .when(truth.is_not_null())
        .then(pl.lit("boolean"))
        .when(label.str.contains(_BELOW_LIMIT))
        .then(pl.lit("below"))
        .when(label.str.contains(_ABOVE_LIMIT))
        .then(pl.lit("above"))
        .otherwise(pl.lit("word"))
    )
    read = []
    for reader in (_numbers, _dates):
        candidates = words.filter(label.str.contains("[0-9]"))
        if len(candidates):
            read.append(reader(candidates).drop_nulls("first"))
            words = words.join(read[-1], on="text", how="anti")
    return pl.concat([_meaning(words, kind, pl.lit("plain"), truth, truth), *read])


def _meaning(
    words: pl.DataFrame, kind: pl.Expr, form: pl.Expr, first: pl.Expr, second: pl.Expr
) -> pl.DataFrame:
    return words.select(
        "text",
        "label",
        kind=kind,
        form=form,
        unit=pl.col("unit") if "unit" in words.columns else pl.lit(""),
        first=pl.coalesce(first, second),
        second=pl.coalesce(second, first),
    )


def _form(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    return (
        pl.when(second.is_null())
        .then(pl.lit("first"))
        .when(first.is_null())
        .then(pl.lit("second"))
        .when(first != second)
        .then(pl.lit("doubt"))
        .otherwise(pl.lit("plain"))
    )


def _numbers(words: pl.DataFrame) -> pl.DataFrame:
    def value(mark: str) -> pl.Expr:
        groups = f"[{_other(mark)} ']"
        # Groups of two are the Indian way: 12,34,567.
        whole = f"[0-9]*|[1-9][0-9]{{0,2}}(?:{groups}[0-9]{{2,3}})*{groups}[0-9]{{3}}"
        body = pl.col("body")
        fits = body.str.contains(f"^(?:{whole})(?:[{mark}][0-9]+)?{_EXPONENT}$")
        digits = body.str.replace_all(groups, "").str.replace(",", ".", literal=True)
        size = pl.when(fits & balanced).then(digits.cast(pl.Float64, strict=False))
        return pl.when(negative).then(-size).otherwise(size)

    balanced = pl.col("open").is_null() == pl.col("close").is_null()
    negative = pl.coalesce("open", "inner", "minus", "sign").is_in(["(", "-"])
    # Spreadsheets mark a number as text with '5 or ="5".
    bare = pl.col("label").str.strip_prefix("'").str.strip_prefix('="').str.strip_suffix('"')
    words = (
        words.with_columns(parts=bare.str.extract_groups(_NUMBER))
        .unnest("parts")
        .drop_nulls("body")
        .filter(~pl.col("label").str.contains(f"{_MONTH}[-/]?[0-9]"))  # This is a date: 31jan2024.
        .with_columns(a=value("."), b=value(","), unit=pl.coalesce("unit", "currency", pl.lit("")))
    )
    point_groups = pl.col("body").str.count_matches(".", literal=True)
    kind = (
        pl.when(pl.coalesce("bound", "plus").is_not_null())
        .then(pl.lit("bound"))
        # A spreadsheet that took the decimal point for a thousands mark leaves 16 digits or more.
        .when(point_groups >= 5)
        .then(pl.lit("damaged"))
        .when((point_groups >= 2) & ~pl.col("body").str.contains(","))
        .then(pl.lit("grouped"))
        .otherwise(pl.lit("numeric"))
    )
    return _meaning(words, kind, _form(pl.col("a"), pl.col("b")), pl.col("a"), pl.col("b"))


def _dates(words: pl.DataFrame) -> pl.DataFrame:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False)

    def days(year: str, month: str, day: pl.Expr) -> pl.Expr:
        digits = pl.col(year).str.len_bytes()
        # Two-digit years run from 1930 to 2029, as in spreadsheets.
        century = pl.when(number(year) < 30).then(pl.lit("20")).otherwise(pl.lit("19"))
        full = pl.when(digits == 4).then(year).when(digits == 2).then(century + pl.col(year))
        month_number = pl.col(month).str.head(3).replace(_MONTHS, [str(m) for m in range(1, 13)])
        date = pl.concat_str(full, month_number, day, separator="-")
        return date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32) + pl.col("time")

    half = pl.col("half").str.head(1)
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (half == "p"))
    )
    east = pl.when(pl.col("zone").str.starts_with("-")).then(-1).otherwise(1)
    zone = 60 * number("zone") + east * number("zone_minute").fill_null(0)
    minutes = 60 * hour + number("minute") - zone.fill_null(0)
    seconds = (60 * minutes + number("second").fill_null(0)).fill_null(0)

    named = pl.col("label").str.contains(_MONTH)
    year_first = pl.col("p").str.contains("^[0-9]{4}$")
    # Without marks it is a code, and 24-01-31 may start or end with its year.
    unclear = (pl.col("mark") == "") | (pl.col("label").str.contains(r"^\d\d?-\d\d?-\d\d\b"))
    words = (
        words.with_columns(parts=pl.col("label").str.extract_groups(_DATE))
        .unnest("parts")
        .filter(pl.col("p").is_not_null() | pl.col("hour").is_not_null())
        .filter(named | ~unclear.fill_null(False))
        .with_columns(time=seconds / 86_400)
        .with_columns(
            a=pl.when(pl.col("p").is_null())
            .then("time")
            .when(year_first)
            .then(days("p", "q", pl.col("r").fill_null("1")))
            .otherwise(days("r", "q", pl.col("p"))),
            b=pl.when(~year_first).then(days("r", "p", pl.col("q"))),
        )
    )
    form = (
        pl.when(named | year_first.fill_null(True))
        .then(pl.lit("plain"))
        .when((pl.col("mark") == ".") & pl.col("a").is_not_null())
        .then(pl.lit("first"))  # Dotted dates start with the day everywhere.
        .otherwise(_form(pl.col("a"), pl.col("b")))
    )
    day = pl.coalesce("a", "b")
    is_real = day.is_between(*_PLAUSIBLE_DAYS.astype(float)) & ~day.is_in(
        _FIRST_DAYS.astype(float).tolist()
    )
    # A remote year without a day, as in the tumour code 8140/3, is no date at all.
    words = words.filter(is_real | pl.col("r").is_not_null())
    kind = pl.when(is_real).then(pl.lit("date")).otherwise(pl.lit("unknown"))
    return _meaning(words, kind, form, pl.col("a"), pl.col("b"))


def number_dates(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return days since 1970 for dates held as spreadsheet serial numbers or as 20240131."""
    compact = pl.Series(numbers).cast(pl.Int64, strict=False).cast(pl.String)
    days = compact.str.extract(r"^(\d{8})$").str.to_date("%Y%m%d", strict=False).cast(pl.Int32)
    is_serial = (numbers > 1_000) & (numbers < 80_000) & (numbers != 9_999)
    days = days.set(~days.is_between(*_PLAUSIBLE_DAYS.astype(int)) | (compact == "19000101"), None)
    return np.where(is_serial, numbers - 25_569, days.cast(pl.Float64).to_numpy())


def is_choice_list(text: str) -> bool:
    """Say whether text could list the ticked options of a question, as "1,3" and "2,5,11" do."""
    parts = text.split(",")
    if len(parts) < 2 or not all(re.fullmatch(" ?(1?[0-9]|20)", part) for part in parts):
        return False
    return all(int(left) < int(right) for left, right in pairwise(parts))


def dash_is_level(column_labels: Iterable[str]) -> bool:
    """Say whether a dash means "negative" in a column, as it does beside + or 2+, or is a blank."""
    return any(re.fullmatch(r"[1-4]?\++", label) for label in column_labels)
