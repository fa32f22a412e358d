"""Finds a table's source and description, and opens the source as a `Grid`."""

import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from clearradius_shared.errors import InputError

from .delimited import open_delimited
from .description import Description, description_path, is_description, load_description, table_name
from .grid import BLOCK_CELLS, HEAD_COLUMNS, HEAD_ROWS, Block, Grid, column_text
from .limits import check_limit
from .names import listing

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet"}


@contextmanager
def _file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = (error.strerror or "it is damaged").lower()
        raise InputError(f"Cannot read {error.filename or path}: {reason}.") from error
    except (EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: it is damaged or cut short.") from error


def describe(source: Path) -> Description:
    path = description_path(source)
    with _file_errors(path):
        return load_description(path) if path == source or path.exists() else Description()


def source_files(source: Path) -> list[Path]:
    """Every file that reading `source` depends on, its description included even if absent."""
    description = describe(source)
    files = [source, description_path(source)]
    if is_description(source) and not description.sql:
        with _file_errors(source):
            files.append(_described_file(source, description))
    if description.crosswalk:
        crosswalk = source.parent / description.crosswalk["file"]
        files += [crosswalk, description_path(crosswalk)]
    return list(dict.fromkeys(files))


@contextmanager
def open_grid(source: Path, description: Description, *, is_list: bool = False) -> Iterator[Grid]:
    with _file_errors(source):
        if is_description(source) and description.sql:
            from .queries import open_query

            with open_query(source, **description.sql, decimal=description.decimal) as grid:
                yield grid
            return
        path = _described_file(source, description) if is_description(source) else source
        # The content decides: exports called .xls are often text.
        with path.open("rb") as file:
            signature = file.read(4)
        if signature == b"PAR1":
            yield _open_parquet(path, description)
        elif signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            from .workbooks import open_workbook

            yield open_workbook(path, description, is_list=is_list)
        else:
            yield open_delimited(path, description, is_list=is_list)


def _described_file(source: Path, description: Description) -> Path:
    if description.file:
        return source.parent / description.file
    beside = sorted(
        path.name
        for path in source.parent.iterdir()
        if path.suffix.lower() in _TABLE_SUFFIXES and table_name(path) == table_name(source)
    )
    if len(beside) != 1:
        found = f"could describe {listing(beside)}" if beside else "has no table beside it"
        raise InputError(f"{source.name} {found}: set file, or add a [sql] section.")
    return source.parent / beside[0]


def _open_parquet(path: Path, description: Description) -> Grid:
    def read(query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"{path.name} is a damaged Parquet file.") from error

    def blocks(exact: Collection[int]) -> Iterator[Block]:
        # A wide block is tall too, since every block costs time per column.
        step = max(1_000, 4 * BLOCK_CELLS // first.width)
        for start in range(0, records, step):
            frame = first if records == len(first) else read(scan.slice(start, step))
            yield Block(np.arange(len(frame)) + start + 1, frame)

    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    records = read(scan.select(pl.len())).item()
    check_limit(path.name, "records", records)
    first = read(scan.head(1_000))
    shown = [column_text(column).fill_null("") for column in first[:HEAD_ROWS, :HEAD_COLUMNS]]
    head = [list(row) for row in zip(*shown, strict=True)]
    return Grid(path.name, first.columns, head, blocks, decimal=description.decimal)
