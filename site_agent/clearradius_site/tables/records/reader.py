"""Reads a source's rows, and keeps those that are records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

from ..description import PERSON_FIELDS, Description
from ..limits import check_limit
from ..names import Names, is_unnamed, listing
from ..sources import Grid
from ..sources.header import is_marked
from .cells import Cells, split_cells, transpose
from .id_lists import apply_crosswalk
from .ids import RowIds, find_id_column, find_name_column, normalise_ids
from .non_records import Flags, annotation_columns, metadata_rows, record_rows
from .spool import Spool

Keep = Callable[[pl.Series], pl.Series]


@dataclass
class Records:
    """Holds a table's records. Iterating gives their cells, block by block, without the IDs."""

    source: str
    names: Names
    blocks: Iterable[Cells]
    kept: Flags  # This says which rows of the blocks are records.
    where: Callable[[int], str]  # This gives a record's place in the source, for messages.
    id_column: str = "id"
    id_details: list[str] = field(default_factory=list)
    ids: pl.Series | None = None
    hashes: NDArray[np.uint64] | None = None
    decimal: str | None = None
    separator: str | None = None
    people: pl.DataFrame = field(default_factory=pl.DataFrame)  # These are the [link] fields.
    # The description may also list these under `ignore`, although they are not among the names.
    ignorable: list[str] = field(default_factory=list)
    # The owner has declared that these columns have no codes, so all their numbers are real.
    taken_literally: set[int] = field(default_factory=set)
    _missing: dict[tuple[str, ...], list[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.count = int(np.count_nonzero(self.kept))

    def declare_missing(self, missing: Mapping[str, list[str]]) -> None:
        """Make the cells blank that hold a code which is listed for their column or for "*"."""
        self._missing = defaultdict(list)
        for at, codes in self.names.assign(missing).items():
            if codes:
                self._missing[(*codes, *missing.get("*", ()))].append(at)
            else:
                self.taken_literally.add(at)

    def __iter__(self) -> Iterator[Cells]:
        start = 0
        for cells in self.blocks:
            kept = self.kept[start : start + len(cells.numbers)]
            start += len(kept)
            if kept.any():
                cells = cells.filter(kept)
                for codes, columns in self._missing.items():
                    cells = cells.without_codes(codes, columns)
                yield cells


@dataclass
class _Rows:
    """Holds every row that may be a record, and flags those that are."""

    ids: RowIds
    kept: Flags
    names: Names
    blocks: Iterable[Cells]
    id_column: str
    details: list[str]
    people: pl.DataFrame = field(default_factory=pl.DataFrame)


def read_records(
    grid: Grid, description: Description, folder: Path, keep: Keep | None, spool: Spool
) -> Records:
    """Return the records that `keep` allows. A crosswalk is looked for in `folder`."""
    rows = (_read_transposed if description.transposed else _read_upright)(grid, description, spool)
    ids, kept, id_column, details = rows.ids, rows.kept, rows.id_column, rows.details
    if not (found := np.count_nonzero(kept)):
        raise InputError(f"{grid.source} has no records.")
    ids.check_spelling(encoding_is_guessed=grid.encoding_is_guessed)
    if grid.encoding_is_guessed:
        details.append("the file was read as Windows-1252")
    select_records(ids, kept, description, folder, keep)
    if description.crosswalk:
        id_column = description.crosswalk["shared"]
    if left_out := found - np.count_nonzero(kept):
        details.append(f"records left out: {left_out:,}")
    place, lines = ids.place, ids.lines[kept]
    return Records(
        grid.source,
        rows.names,
        rows.blocks,
        kept,
        lambda record: f"{place} {lines[record]}",
        id_column,
        details,
        hashes=ids.distinct_hashes(kept),
        ids=(ids.ids if kept.all() else ids.ids.filter(kept)).rechunk().rename(id_column),
        decimal=grid.decimal,
        separator=grid.separator,
        people=rows.people.filter(kept) if rows.people.width else rows.people,
        ignorable=grid.names if description.transposed else grid.dropped,
    )


def select_records(
    ids: RowIds, kept: Flags, description: Description, folder: Path, keep: Keep | None
) -> None:
    """Turn the IDs into the shared ones, and clear `kept` for the records that may not be used."""
    found = np.count_nonzero(kept)
    if description.id_pattern:
        ids.apply_pattern(description.id_pattern, kept)
    if description.crosswalk:
        apply_crosswalk(ids, kept, folder, description.crosswalk)
    if keep:
        kept[kept] = keep(ids.ids.filter(kept)).fill_null(False).to_numpy()
    if not kept.any():
        raise InputError(f"None of the {found:,} records in {ids.source} may be used.")


def wanted_id_column(grid: Grid, description: Description) -> str | None:
    """Return the name that the description gives for the column of IDs or of local numbers."""
    local = description.crosswalk["local"] if description.crosswalk else None
    return local if local and grid.names.find(local) is not None else description.id


def _read_upright(grid: Grid, description: Description, spool: Spool) -> _Rows:
    position = find_id_column(grid, wanted_id_column(grid, description))
    found = {key: grid.names.find(name) for key, name in description.link.items()}
    person = {key: at for key in PERSON_FIELDS if (at := found.get(key)) is not None}
    ids, empty, people = _spool_rows(grid, position, person, spool)
    id_column = grid.names[position]
    kept = record_rows(ids, empty, id_column, metadata_rows(grid, position))
    details = [] if kept.all() else [f"not a record: {ids.where(np.flatnonzero(~kept))}"]
    if is_unnamed(id_column):
        id_column = "id"
        details.append("taken from the first column, which has no name")
    names = Names(name for at, name in enumerate(grid.names) if at != position)
    return _Rows(ids, kept, names, spool, id_column, details, people)


def _read_transposed(grid: Grid, description: Description, spool: Spool) -> _Rows:
    position = find_name_column(grid)
    measurements, unmeasured, _ = _spool_rows(grid, position, {}, spool)
    check_limit(grid.source, "columns", len(unmeasured))
    is_named = np.ones(len(unmeasured), bool)
    is_named[unmeasured] = [not is_marked(name) for name in measurements.ids.filter(unmeasured)]
    if not is_named.any():
        raise InputError(f"{grid.source} has no measurements.")
    cells = transpose(list(Records(grid.source, grid.names, spool, is_named, str)))
    spool.close()

    others = np.delete(np.arange(len(grid.header)), position)
    header = normalise_ids(pl.Series(grid.header, dtype=pl.String).gather(others))
    ids = RowIds(grid.source, "column", header, others + 1)
    empty = cells.empty_rows()
    is_spare = empty & (header == "").to_numpy()
    is_annotation, is_doubtful = annotation_columns(header.to_list(), cells)
    is_annotation |= np.isin(others, list(grid.names.assign(dict.fromkeys(description.ignore))))
    # Annotations go first, so that a column of totals is found even if one follows it.
    kept = ~is_annotation
    rest = RowIds(ids.source, ids.place, header.filter(kept), ids.lines[kept])
    kept[kept] = record_rows(rest, empty[kept], grid.names[position])
    details = []
    if len(skipped := header.filter(~kept & ~is_spare)):
        details.append(f"not a record: {listing(skipped.to_list())}")
    if len(doubts := header.filter(kept & is_doubtful)):
        details.append(f"named unlike the other records: {listing(doubts.to_list())}")
    names = Names(measurements.ids.filter(is_named))
    return _Rows(ids, kept, names, [cells], description.id or "id", details)


def _spool_rows(
    grid: Grid, position: int, person: dict[str, int], spool: Spool
) -> tuple[RowIds, Flags, pl.DataFrame]:
    """Put the cells beside the ID column into the spool, and drop the rows that are wholly blank.

    Return the IDs, which rows hold nothing but an ID, and the text of the `person` columns.
    """
    others = [at for at in range(len(grid.names)) if at != position]
    if not others:
        raise InputError(f"{grid.source} has no column besides the ID.")
    texts, lines, empty, count = [], [], [], 0
    for block in grid.blocks({position, *person.values()}):
        cells = split_cells(block, others, grid.decimal)
        fields = {key: block.text(at) for key, at in person.items()}
        text = pl.DataFrame({"id": normalise_ids(block.text(position)), **fields})
        is_empty = cells.empty_rows()
        filled = ~(is_empty & (text["id"] == "").to_numpy())
        count += int(np.count_nonzero(filled))
        check_limit(grid.source, "records", count)
        if filled.any():
            texts.append(text.filter(filled))
            lines.append(block.lines[filled].astype(np.uint32))
            empty.append(is_empty[filled])
            spool.append(cells.filter(filled))
    if not count:
        raise InputError(f"{grid.source} has no records.")
    text = pl.concat(texts)
    ids = RowIds(grid.source, grid.place, text["id"], np.concatenate(lines))
    return ids, np.concatenate(empty), pl.DataFrame({key: text[key] for key in person})
