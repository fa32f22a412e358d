"""Reads a table from a file or a query."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from .build import build_table
from .description import table_name
from .encoding import Encoding
from .records import Keep, read_records
from .sources import describe, open_grid
from .spool import Spool
from .table import Table


def read_table(
    source: Path,
    *,
    id_column: str | None = None,
    encoding: Encoding | None = None,
    scratch: Path | None = None,
    keep: Keep | None = None,
) -> Table:
    """Read a CSV, TSV, Excel or Parquet file, or whatever a description file points to.

    The description's `id` goes before `id_column`. With `encoding`, the columns are treated as in
    the table that it came from. With `scratch`, a large table is kept in that folder instead of
    in memory. `keep` maps the IDs to a mask; the other records count for nothing.
    """
    description = describe(source)
    description = replace(description, id=description.id or id_column)
    with closing(Spool(scratch)) as spool:
        with open_grid(source, description) as grid:
            records = read_records(grid, description, source.parent, keep, spool)
        return build_table(table_name(source), records, description, encoding, scratch)
