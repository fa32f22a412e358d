"""Reads a table from a file or a query."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from .build import build_table
from .description import read_description, table_name
from .encoding import Encoding
from .long import widen
from .records import Keep, read_records
from .records.ids import check_upright
from .records.spool import Spool
from .sources import open_grid
from .table import Table


def read_table(
    source: Path,
    *,
    id_column: str | None = None,
    encoding: Encoding | None = None,
    scratch: Path | None = None,
    keep: Keep | None = None,
) -> Table:
    """Read a table from a file, or from whatever a description file points to.

    The description's `id` goes before `id_column`. With `encoding`, the columns are treated as in
    the table that it came from. With `scratch`, a large table is kept in that folder instead of
    in memory. `keep` maps the IDs to a mask; the other records count for nothing.
    """
    description = read_description(source)
    description = replace(description, id=description.id or id_column)
    with closing(Spool(scratch)) as spool:
        with open_grid(source, description) as grid:
            if description.long:
                grid = widen(grid, description, encoding, source.parent, keep)
                description = replace(description, id=grid.names[0])
            elif not (
                description.transposed or description.id or description.crosswalk or encoding
            ):
                check_upright(grid)
            records = read_records(grid, description, source.parent, keep, spool)
        # The levels that a file lists for a column say more than the bare word "ordinal" does.
        declared = {
            name: given
            for name, given in description.types.items()
            if given != "ordinal" or name not in grid.types
        }
        description = replace(description, types=grid.types | declared)
        return build_table(table_name(source), records, description, encoding, scratch)
