"""Reads a source's rows, and keeps those that are records."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

from .cells import Cells, split_cells, transpose
from .description import PERSON_FIELDS, Description
from .grid import HEAD_COLUMNS, Grid, is_number
from .id_lists import cross
from .ids import Rows, check_spelling, find_id_column, normalise_ids
from .limits import check_limit
from .names import Names, is_unnamed
from .spool import Spool

Keep = Callable[[pl.Series], pl.Series]


@dataclass
class Records:
    """Iterating gives the records' cells, block by block."""

    source: str
    names: Names  # of the cells' columns, which leave out the ID
    blocks: Iterable[Cells]
    kept: NDArray[np.bool_]  # which rows of the blocks are records
    where: Callable[[int], str]  # a record's place in the source
    id_column: str = "id"
    id_detail: str = ""
    ids: pl.Series | None = None
    hashes: NDArray[np.uint64] | None = None
    decimal: str | None = None
    separator: str | None = None
    people: pl.DataFrame = field(default_factory=pl.DataFrame)  # the [link] fields, as spelled
    count: int = field(init=False)

    def __post_init__(self) -> None:
        self.count = int(np.count_nonzero(self.kept))

    def __iter__(self) -> Iterator[Cells]:
        start = 0
        for cells in self.blocks:
            kept = self.kept[start : start + len(cells.numbers)]
            start += len(kept)
            if kept.any():
                yield cells.filter(kept)


def read_records(
    grid: Grid, description: Description, folder: Path, keep: Keep | None, spool: Spool
) -> Records:
    if description.transposed:
        id_column, position = description.id or "id", 0
    else:
        local = description.crosswalk["local"] if description.crosswalk else None
        wanted = local if local and grid.names.find(local) is not None else description.id
        position = find_id_column(grid, wanted)
        id_column = "id" if is_unnamed(grid.names[position]) else grid.names[position]
    others = [at for at in range(len(grid.names)) if at != position]
    if not others:
        raise InputError(f"{grid.source} has no column besides the ID.")
    if description.link and description.transposed:
        raise InputError(f"{grid.source} cannot be both transposed and linked by person.")
    found = {key: grid.names.find(name) for key, name in description.link.items()}
    person = {key: at for key in PERSON_FIELDS if (at := found.get(key)) is not None}
    rows, empty, people = _read_rows(grid, position, others, person, spool)
    blocks: Iterable[Cells] = spool

    if description.transposed:
        check_limit(grid.source, "columns", len(empty))
        named = ~(empty & (rows.ids == "").to_numpy())
        if not named.any():
            raise InputError(f"{grid.source} has no measurements.")
        cells = transpose(list(Records(grid.source, grid.names, spool, named, str)))
        spool.close()
        names, blocks = Names(rows.ids.filter(named)), [cells]
        ids = normalise_ids(pl.Series(grid.header[1:], dtype=pl.String))
        rows = Rows(grid.source, "column", ids, np.arange(2, len(ids) + 2))
        empty, units = cells.empty_rows(), False
    else:
        names, units = Names(grid.names[at] for at in others), _has_units(grid, position)

    kept = rows.records(empty, grid.names[position], units)
    if not kept.any():
        raise InputError(f"{grid.source} has no records.")
    check_spelling(grid, rows)
    skipped = np.flatnonzero(~kept & ~(empty & (rows.ids == "").to_numpy()))
    details = [f"not a record: {rows.where(skipped)}"] if len(skipped) else []
    if is_unnamed(grid.names[position]) and not description.transposed:
        details.append("taken from the first column, which has no name")
    if grid.file and grid.file.assumed:
        details.append("the file was read as Windows-1252")
    before = np.count_nonzero(kept)
    if description.id_pattern:
        rows.extract(description.id_pattern, kept)
    if description.crosswalk:
        cross(rows, kept, folder, description.crosswalk)
        id_column = description.crosswalk["shared"]
    if keep:
        kept[kept] = keep(rows.ids.filter(kept)).fill_null(False).to_numpy()
    if not kept.any():
        raise InputError(f"None of the {before:,} records in {grid.source} may be used.")
    if left_out := before - np.count_nonzero(kept):
        details.append(f"records left out: {left_out:,}")
    hashes = rows.hashes(kept)
    ids = (rows.ids if kept.all() else rows.ids.filter(kept)).rechunk().rename(id_column)
    place, lines = rows.place, rows.lines[kept]
    return Records(
        grid.source,
        names,
        blocks,
        kept,
        lambda record: f"{place} {lines[record]}",
        id_column,
        "; ".join(details),
        ids,
        hashes,
        grid.decimal,
        grid.separator,
        people.filter(kept) if person else people,
    )


def _read_rows(
    grid: Grid, position: int, others: list[int], person: dict[str, int], spool: Spool
) -> tuple[Rows, NDArray[np.bool_], pl.DataFrame]:
    """Spool the cells. Return the IDs, which rows hold nothing else, and the person fields."""
    ids, lines, empty, people, count = [], [], [], [], 0
    for block in grid.blocks({position, *person.values()}):
        count += len(block.lines)
        check_limit(grid.source, "records", count)
        cells = split_cells(block, others, grid.decimal)
        ids.append(normalise_ids(block.text(position)))
        lines.append(block.lines.astype(np.uint32))
        empty.append(cells.empty_rows())
        people.append(pl.DataFrame({key: block.text(at) for key, at in person.items()}))
        spool.append(cells)
    if not count:
        raise InputError(f"{grid.source} has no records.")
    rows = Rows(grid.source, grid.place, pl.concat(ids), np.concatenate(lines))
    return rows, np.concatenate(empty), pl.concat(people)


def _has_units(grid: Grid, position: int) -> bool:
    """A first row with no ID and no number, above one that has numbers."""
    if len(grid.head) < 2 or position >= len(grid.head[0]):
        return False
    first = grid.head[0]
    no_id = first[position].strip().lower() in ("", "-", "unit", "units")
    numbers_below = any(is_number(cell) for row in grid.head[1:5] for cell in row[:HEAD_COLUMNS])
    return no_id and numbers_below and not any(map(is_number, first))
