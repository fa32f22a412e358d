"""Finds the files of a table, and opens its source with the reader for its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clearradius_shared.errors import InputError

from ..description import (
    Description,
    description_path,
    is_description,
    read_description,
    table_name,
)
from ..files import file_errors
from ..names import listing
from .delimited import open_delimited
from .grid import Grid
from .parquet import open_parquet
from .statistical import READERS, catalogues, open_statistical

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet"}


def source_files(source: Path) -> list[Path]:
    """Return every file that reading `source` depends on, even those that do not exist yet."""
    description = read_description(source)
    files = [source, description_path(source)]
    if not (is_description(source) and description.sql):
        with file_errors(source):
            path = _table_file(source, description)
        files += [path, *catalogues(path)]
    if description.crosswalk:
        crosswalk = source.parent / description.crosswalk["file"]
        files += [crosswalk, description_path(crosswalk)]
    return list(dict.fromkeys(files))


@contextmanager
def open_grid(source: Path, description: Description, *, is_list: bool = False) -> Iterator[Grid]:
    """Open a source. With `is_list` it may have a single column, which then has no header."""
    # SQLAlchemy and openpyxl are imported only on use: they would add 0.3 s to every command.
    with file_errors(source):
        if is_description(source) and description.sql:
            from .queries import open_query

            with open_query(source, **description.sql, decimal=description.decimal) as grid:
                yield grid
            return
        path = _table_file(source, description)
        # The content decides where it can, because exports called .xls are often text.
        with path.open("rb") as file:
            signature = file.read(4)
        if signature == b"PAR1":
            yield open_parquet(path, description)
        elif signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            from .workbooks import open_workbook

            with open_workbook(path, description, is_list=is_list) as grid:
                yield grid
        elif path.suffix.lower() in READERS:
            yield open_statistical(path, description)
        else:
            yield open_delimited(path, description, is_list=is_list)


def _table_file(source: Path, description: Description) -> Path:
    """Return the source itself or, if it is a description, the file that it describes."""
    if not is_description(source):
        return source
    if description.file:
        return source.parent / description.file
    namesakes = [path for path in source.parent.iterdir() if table_name(path) == table_name(source)]
    # A statistical file counts only if it is alone, since tables are often exported from one.
    for suffixes in (_TABLE_SUFFIXES, READERS):
        beside = sorted(path.name for path in namesakes if path.suffix.lower() in suffixes)
        if len(beside) == 1:
            return source.parent / beside[0]
        if beside:
            raise InputError(f"{source.name} could describe {listing(beside)}: set file.")
    raise InputError(f"{source.name} has no table beside it: set file, or add a [sql] section.")
