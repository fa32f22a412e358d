"""Turns a long table, which has one row per measurement, into one with a row per record."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from clearradius_shared.errors import InputError

from .description import Description, Long
from .encoding import Encoding
from .inference import wild
from .inference.convert import convert_columns, with_limits
from .inference.readings import ColumnReader
from .inference.roles import ColumnType
from .limits import check_limit
from .names import Names, is_id_name, listing, name_key
from .records import Keep, Records
from .records.cells import split_cells
from .records.ids import RowIds, find_id_column, normalise_ids
from .records.non_records import metadata_rows, record_rows
from .records.reader import select_records, wanted_id_column
from .sources.grid import BLOCK_CELLS, Block, Grid
from .spelling import BLANKS, labels

_UNIT = re.compile(r"(.*[\W_])?(units?|uom)")
_NUMBER, _TIME = pl.col("number"), pl.col("time")
_AGGREGATES = {
    "mean": _NUMBER.mean(),
    "median": _NUMBER.median(),
    "min": _NUMBER.min(),
    "max": _NUMBER.max(),
    "slope": pl.when(_TIME.n_unique() > 1).then(pl.cov(_TIME, _NUMBER) / _TIME.var()),
}


def widen(
    grid: Grid, description: Description, earlier: Encoding | None, folder: Path, keep: Keep | None
) -> Grid:
    """Return a grid with the IDs, a column for each measurement, and the records' other columns.

    The measurements are in the order of their names, so that the order of the rows does not
    matter. Another column is kept only if it is the same in all the rows of each record. The
    records that `keep` rejects are left with only their ID, so that they affect no other.
    """
    long = description.long
    assert long
    columns = _find_columns(grid, description, long)
    others = [at for at in range(len(grid.names)) if at not in columns.values()]
    rows = _read_rows(grid, columns, others)
    records = rows.unique("id", keep="first", maintain_order=True).with_row_index("record")
    kept = np.ones(len(records), bool)
    local_ids = RowIds(grid.source, grid.place, records["id"], records["line"].to_numpy())
    select_records(local_ids, kept, description, folder, keep)
    rows = rows.join(records.filter(kept).select("id", "record"), on="id", maintain_order="left")
    rows, names = _number_names(rows, [f.column for f in earlier.features] if earlier else [], grid)
    constant = [at for at in others if rows.n_unique(["record", str(at)]) == kept.sum()]
    ignored = dict.fromkeys(description.ignore)
    rows = rows.filter(~pl.col("column").is_in(list(names.assign(ignored))))
    for at in set(others) - set(grid.names.assign(ignored)):
        if _UNIT.fullmatch(name_key(grid.names[at])):
            _check_units(grid, rows, str(at), names)
    missing = (earlier.missing if earlier else {}) | description.missing
    values = _Aggregator(grid, replace(description, missing=missing), long, names).aggregate(rows)

    carried = [
        records.select("record", column=pl.lit(len(names) + place), value=str(at))
        for place, at in enumerate(constant)
    ]
    ids = records.select("record", column=pl.lit(-1), value="id")
    cells = pl.concat([ids, values, *carried], how="vertical_relaxed")
    header = [grid.names[columns["id"]], *names, *(grid.names[at] for at in constant)]
    return replace(
        grid,
        header=header,
        head=[],
        blocks=lambda exact: _blocks(cells, records["line"], len(header)),
        types={},
        dropped=[name for name in grid.names if name not in header],
    )


def _find_columns(grid: Grid, description: Description, long: Long) -> dict[str, int]:
    """Return the positions of the ID, name and value, and of the time if there is one."""
    if len(grid.names) < 3:
        raise InputError(f"{grid.source} has no long table in it: it needs IDs, names and values.")
    columns = {}
    for key, name in (("name", long.name), ("value", long.value), ("time", long.time)):
        if name is not None:
            if (at := grid.names.find(name)) is None:
                raise InputError(
                    f"{grid.source} has no column {name!r}, which its description lists under "
                    f"[long], only {listing(grid.names)}."
                )
            columns[key] = at
    free = [name for at, name in enumerate(grid.names) if at not in columns.values()]
    # IDs repeat here, so only its name can show which column holds them.
    likely = list(filter(is_id_name, free)) or free
    wanted = wanted_id_column(grid, description)
    if not wanted and len(likely) != 1:
        raise InputError(
            f"{grid.source} has no obvious ID column among {listing(likely)}: pass --id, or set id "
            "in its description."
        )
    return {"id": find_id_column(grid, wanted or likely[0]), **columns}


def _read_rows(grid: Grid, columns: dict[str, int], others: list[int]) -> pl.DataFrame:
    """Return the rows of measurements as text. The other columns go by their positions."""
    positions = columns | {str(at): at for at in others}
    parts = []
    for block in grid.blocks({columns["id"], columns["name"], *others}):
        text = pl.DataFrame({key: block.text(at) for key, at in positions.items()})
        text = text.select(pl.all().str.strip_chars().fill_null(""))
        if isinstance(block.cells, pl.DataFrame):
            typed = [key for key, at in positions.items() if block.cells.dtypes[at].is_numeric()]
            text = text.with_columns(_unambiguous(pl.col(set(typed) - {"id", "name"}), grid))
        text = text.with_columns(id=normalise_ids(text["id"]), line=block.lines.astype(np.uint32))
        parts.append(text.filter(pl.any_horizontal(pl.col("id", "name", "value") != "")))
    if not parts:
        raise InputError(f"{grid.source} has no records.")
    rows = pl.concat(parts)
    ids = RowIds(grid.source, grid.place, rows["id"], rows["line"].to_numpy())
    empty = ((rows["name"] == "") & (rows["value"] == "")).to_numpy()
    metadata = metadata_rows(grid, columns["id"])
    rows = rows.filter(record_rows(ids, empty, grid.names[columns["id"]], metadata))
    if len(unnamed := rows.filter(pl.col("name") == "", pl.col("value") != "")):
        raise InputError(
            f"{grid.source} has a value without a name in {grid.place} {unnamed['line'][0]}."
        )
    if rows.is_empty():
        raise InputError(f"{grid.source} has no records.")
    return rows


def _unambiguous(number: pl.Expr, grid: Grid) -> pl.Expr:
    """Spell typed numbers as the source would, and so that 1.234 cannot pass for 1234."""
    text = number.str.replace(r"^(-?\d+\.\d{3})$", "${1}0")
    return text.str.replace(".", ",", literal=True) if grid.decimal == "," else text


def _number_names(
    rows: pl.DataFrame, used_before: list[str], grid: Grid
) -> tuple[pl.DataFrame, Names]:
    """Replace each name by the number of its `column`. Case and spacing do not tell names apart."""
    spellings = rows["name"].value_counts().sort("count", "name", descending=[True, False])["name"]
    # Later records keep a column for a measurement that none of them has.
    absent = [name for name in used_before if grid.names.find(name) is None]
    key_of = {name: name_key(name).rstrip(".") for name in [*spellings, *absent] if name}
    usual: dict[str, str] = {}
    for name, key in key_of.items():
        usual.setdefault(key, name)
    check_limit(grid.source, "columns", len(usual))
    keys = sorted(usual, key=lambda key: (re.sub(r"\d+", lambda n: n[0].zfill(20), key), key))
    numbers = {key: number for number, key in enumerate(keys)}
    column = pl.col("name").replace_strict(
        spellings,
        [numbers[key_of[name]] if name else None for name in spellings],
        return_dtype=pl.Int32,
    )
    return rows.with_columns(column=column).drop("name"), Names(usual[key] for key in keys)


def _check_units(grid: Grid, rows: pl.DataFrame, unit: str, names: Names) -> None:
    """Refuse a measurement that comes in two units, since its values could not be compared."""
    firsts = (
        rows.filter(pl.col("value") != "")
        .unique(["column", unit], keep="first", maintain_order=True)
        .with_columns(label=labels(pl.col(unit)).str.replace_all("μ", "u"))
        .filter(~pl.col("label").is_in(BLANKS), pl.struct("column", "label").is_first_distinct())
    )
    if len(mixed := firsts.filter(pl.col("column").is_duplicated()).sort("column", "line")):
        raise InputError(
            f"{grid.source} has {names[mixed['column'][0]]!r} in the units "
            f"{listing(mixed[unit][:2].to_list())} ({grid.place}s "
            f"{listing(mixed['line'][:2].to_list())}): convert them, or list it under ignore."
        )


class _Aggregator:
    """Makes one cell of all the values that a record has for a measurement."""

    def __init__(self, grid: Grid, description: Description, long: Long, names: Names) -> None:
        self._grid, self._description, self._long, self._names = grid, description, long, names
        self._types = names.assign(description.types)
        self._missing = names.assign(description.missing)

    def aggregate(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return one `value` for each `record` and `column`."""
        spelled = rows["value"].unique().to_frame()
        blanks = spelled.filter(labels(pl.col("value")).is_in(BLANKS) & (pl.col("value") != "-"))
        rows = rows.join(blanks, on="value", how="anti").sort("line")
        if self._long.repeats is None:
            rows = rows.unique(["record", "column", "value"], keep="first", maintain_order=True)
        is_repeated = pl.struct("record", "column").is_duplicated()
        if self._long.repeats is None:
            self._refuse(rows.filter(is_repeated))
            return rows.select("record", "column", "value")
        has_repeats = is_repeated.any().over("column") | (self._long.repeats == "slope")
        single, repeated = rows.filter(~has_repeats), rows.filter(has_repeats)
        if len(repeated) and self._long.repeats in ("first", "last", "slope"):
            repeated = repeated.with_columns(time=self._times(repeated))
        parts = [single, *map(self._aggregate_column, repeated.partition_by("column"))]
        return pl.concat(part.select("record", "column", "value") for part in parts)

    def _refuse(self, repeated: pl.DataFrame) -> None:
        if len(repeated):
            first = repeated.row(0, named=True)
            lines = repeated.filter(record=first["record"], column=first["column"])["line"]
            raise InputError(
                f"{self._grid.source} has {self._names[first['column']]!r} more than once for the "
                f"ID {first['id']!r} ({self._grid.place}s {listing(lines.to_list())}): set repeats "
                'under [long] to "first", "last", "mean", "median", "min", "max" or "slope".'
            )

    def _times(self, rows: pl.DataFrame) -> pl.Series:
        kind, times, _ = self._read(rows, "time", str(self._long.time), ColumnType(), [])
        unread = rows["line"].filter(times.is_null() | (kind not in ("numeric", "date")))
        if len(unread):
            raise InputError(
                f"{self._grid.source} has no date or number under {self._long.time!r} in "
                f"{self._grid.place} {unread[0]}, so the values cannot be put in order."
            )
        return times

    def _aggregate_column(self, rows: pl.DataFrame) -> pl.DataFrame:
        at, repeats = rows["column"][0], str(self._long.repeats)
        given = self._types.get(at)
        declared = ColumnType(
            "category" if isinstance(given, list) or given == "category" else None
        )
        codes = [*self._missing.get(at, ()), *self._description.missing.get("*", ())]
        kind, numbers, is_filled = self._read(rows, "value", self._names[at], declared, codes)
        if kind == "numeric" and self._missing.get(at) != []:
            # A code such as -999 has to go before it is averaged with real values.
            accepted = wild.screen(numbers.drop_nulls().sort().to_numpy()).accepted
            numbers = numbers.set(~numbers.is_in(pl.Series(accepted).implode()), None)
        rows = rows.with_columns(number=numbers)
        rows = rows.filter(numbers.is_not_null() if kind == "numeric" else is_filled)

        # The sorting settles ties and rounding, so that the order of the rows does not.
        if repeats in ("first", "last"):
            rows = rows.sort("time", "number", "value")
            return rows.unique("record", keep="first" if repeats == "first" else "last")
        if kind == "numeric":
            rows = rows.sort("number", *(["time"] if repeats == "slope" else []))
            number = _AGGREGATES[repeats].cast(pl.String)
            value = _unambiguous(number, self._grid)
            return rows.group_by("record", "column").agg(value=value)
        if repeats in ("min", "max") and kind != "category":
            rows = rows.drop_nulls("number").sort("number", "value", descending=repeats == "max")
        else:  # Words have no mean, so the most common one stands for them.
            rows = rows.sort(pl.len().over("record", "value"), "value", descending=[True, False])
        return rows.unique("record", keep="first")

    def _read(
        self, rows: pl.DataFrame, key: str, name: str, given: ColumnType, codes: list[str]
    ) -> tuple[str, pl.Series, pl.Series]:
        """Read text as a column of its own. Return its kind, its numbers, and which are filled."""
        grid, lines = self._grid, rows["line"]
        records = Records(
            grid.source,
            Names([name]),
            [split_cells(Block(lines.to_numpy(), rows[key]), [0], grid.decimal)],
            np.ones(len(rows), bool),
            lambda row: f"{grid.place} {lines[row]}",
            decimal=grid.decimal,
            separator=grid.separator,
        )
        records.declare_missing({"*": codes})
        reading = ColumnReader(records, self._description, {0: given}, [0]).read(0)
        reading = reading and with_limits(records, {0: reading})[0]
        numbers = pl.Series(convert_columns(records, {0: reading})[0][:, 0]).fill_nan(None)
        is_filled = pl.Series(~next(iter(records)).empty_rows())
        return reading.kind if reading else "numeric", numbers, is_filled


def _blocks(cells: pl.DataFrame, lines: pl.Series, width: int) -> Iterator[Block]:
    """Yield blocks from cells that have a `record`, a `value`, and a `column` counted from -1."""
    place = pl.col("record").cast(pl.Int64) * width + pl.col("column") + 1
    cells = cells.select("value", place=place).sort("place")
    places, step = cells["place"].to_numpy(), max(1, BLOCK_CELLS // width)
    for start in range(0, len(lines), step):
        part = lines[start : start + step].to_numpy()
        first, end = np.searchsorted(places, [start * width, (start + len(part)) * width])
        text = pl.repeat("", len(part) * width, dtype=pl.String, eager=True)
        yield Block(
            part, text.scatter(places[first:end] - start * width, cells["value"][first:end])
        )
