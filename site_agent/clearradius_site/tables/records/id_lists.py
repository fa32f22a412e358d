"""Reads the files that hold only IDs: eligible lists and crosswalks."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

from ..description import read_description
from ..names import has_digit, is_id_name, listing
from ..sources import Grid, open_grid
from .ids import RowIds, find_id_column, normalise_ids


def read_ids(path: Path) -> pl.Series:
    """Return the distinct IDs in a file with one a line, or in the ID column of a table."""
    description = read_description(path)
    with open_grid(path, description, is_list=True) as grid:
        is_table = len(grid.names) > 1
        (rows,) = _read_columns(grid, [find_id_column(grid, description.id) if is_table else 0])
    ids = rows.ids.filter(~rows.ids.str.contains("^(# |```|$)"))
    for at, text in enumerate([] if is_table else ids.head(5)):
        if is_id_name(text) and not has_digit(text):  # This is a header, perhaps below a title.
            ids = ids[at + 1 :]
            break
    return ids.unique(maintain_order=True)


def apply_crosswalk(
    rows: RowIds, kept: NDArray[np.bool_], folder: Path, crosswalk: dict[str, Any]
) -> None:
    """Replace local numbers by shared IDs, and clear `kept` for those that may be skipped."""
    path = folder / crosswalk["file"]
    with open_grid(path, replace(read_description(path), id=crosswalk["local"])) as grid:
        positions = [grid.names.find(crosswalk[key]) for key in ("local", "shared")]
        if None in positions:
            missing = crosswalk["local" if positions[0] is None else "shared"]
            raise InputError(f"{path.name} has no column {missing!r}, only {listing(grid.names)}.")
        local, shared = _read_columns(grid, [at for at in positions if at is not None])
    pairs = pl.DataFrame({"local": local.ids, "shared": shared.ids})
    listed = pairs.select(
        pl.all_horizontal(pl.all() != "") & pl.struct(pl.all()).is_first_distinct()
    ).to_series()
    local.distinct_hashes(listed.to_numpy())
    pairs = pairs.filter(listed)
    ids = rows.ids.replace_strict(pairs["local"], pairs["shared"], default="")
    unlisted = np.flatnonzero(kept & (ids == "").to_numpy())
    if len(unlisted) and not crosswalk.get("skip_unlisted"):
        raise InputError(
            f"{path.name} has no shared ID for {listing(rows.ids.gather(unlisted).to_list())} "
            f"({rows.source}, {rows.where(unlisted)}): add them, or set skip_unlisted = true."
        )
    kept[unlisted] = False
    rows.ids = ids


def _read_columns(grid: Grid, positions: list[int]) -> list[RowIds]:
    lines, parts = [np.empty(0, int)], [[pl.Series("id", [], pl.String)] for _ in positions]
    for block in grid.blocks(range(len(grid.names))):
        lines.append(block.lines)
        for part, position in zip(parts, positions, strict=True):
            part.append(normalise_ids(block.text(position)))
    columns = [RowIds(grid.source, grid.place, pl.concat(p), np.concatenate(lines)) for p in parts]
    for rows in columns:
        rows.check_spelling(encoding_is_guessed=grid.encoding_is_guessed)
    return columns
