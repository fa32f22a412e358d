"""The passes over a table's rows that a summary needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.methods import GROUPING_METHOD, MethodName
from clearradius_site.numerics.blocks import map_blocks, spans
from clearradius_site.numerics.sampling import Indices, evenly
from clearradius_site.summarise.grouping import form_groups
from clearradius_site.summarise.kdtree import Points, descend, group_sums, split
from clearradius_site.summary.space import Rows, Space, zero_filled
from clearradius_site.summary.summary import ABSENT, Summary, View
from clearradius_site.tables import Table

Value = TypeVar("Value")
Spaces = dict[MethodName, Space]
Views = dict[MethodName, View]
_Cell = tuple[NDArray[np.int32], dict[MethodName, Points], NDArray[np.float64]]

# A larger table is first cut into cells of similar records, which are grouped in cache.
_CELL_RECORDS = 16_000
_GUIDES_PER_CELL = 100
# With more columns than this, a cell's rows are too large to hold at once.
_WIDE_COLUMNS = 500


def place_all(table: Table, rows: Indices, space: Space) -> Rows:
    blocks = [rows[span] for span in spans(len(rows), table.values.shape[1]) or [slice(0)]]
    return np.concatenate(list(_over(table, blocks, space.place)))


def mean_points(table: Table, rows: Indices, labels: Indices, space: Space | None = None) -> Rows:
    """Average the rows that share each label, in `space` or else with blanks at their offsets."""
    blocks, counts = spans(len(rows), table.values.shape[1]), np.bincount(labels)
    work = space.place if space else zero_filled
    sums = np.zeros((len(counts), work(table.with_gaps(rows[:1])).shape[1]))
    placed = _over(table, [rows[span] for span in blocks], work)
    for span, points in zip(blocks, placed, strict=True):
        np.add.at(sums, labels[span], points)
    means: Rows = (sums / counts.clip(1)[:, None]).astype(table.values.dtype)
    return means


def renumbered(labels: Indices) -> Indices:
    """Number the distinct labels from 0, in their order."""
    return np.unique(labels, return_inverse=True)[1]


def _over(
    table: Table, blocks: Sequence[Indices], work: Callable[..., Value], *arguments: object
) -> Iterator[Value]:
    read = table.blocks(blocks)
    return map_blocks(work, range(len(blocks)), lambda number: (read(number), *arguments))


def each_alone(summary: Summary, table: Table, spaces: Spaces) -> Summary:
    """Return the exact summary, in which every record is its own group."""
    present = table.present[summary.rows]
    groups = np.where(present, np.cumsum(present) - 1, ABSENT).astype(np.int32)
    views = {}
    for name, space in spaces.items():
        means = place_all(table, summary.rows[present], space)
        width = means.shape[1] if name == GROUPING_METHOD else 0
        views[name] = View(space, means, np.zeros((width, width)))
    return replace(summary, groups=groups, views=views, group_size=1)


def new_groups(
    table: Table, rows: Indices, spaces: Spaces, size: int
) -> tuple[NDArray[np.int32], Views]:
    """Form groups among `rows`, of which there are at least `size`."""
    cells = _cells(table, rows, spaces[GROUPING_METHOD], size)
    done = _group_cells(table, [rows[cell] for cell in cells], spaces, size)
    groups, count = np.empty(len(rows), np.int32), 0
    means: dict[MethodName, Points] = {}
    scatter = np.zeros(())
    for cell, (cell_groups, cell_means, cell_scatter) in zip(cells, done, strict=True):
        groups[cell] = cell_groups + count
        for name, each in cell_means.items():
            if name not in means:
                means[name] = np.empty((len(rows) // size, each.shape[1]), each.dtype)
            means[name][count : count + len(each)] = each
        count += len(cell_means[GROUPING_METHOD])
        scatter = scatter + cell_scatter / len(rows)
    return groups, {
        name: View(
            space, means[name][:count], scatter if name == GROUPING_METHOD else np.zeros((0, 0))
        )
        for name, space in spaces.items()
    }


def _cells(table: Table, rows: Indices, space: Space, size: int) -> list[Indices]:
    if len(rows) <= 4 * max(_CELL_RECORDS, size):
        return [np.arange(len(rows))]
    guides = evenly(rows, len(rows) * _GUIDES_PER_CELL // _CELL_RECORDS)
    _, nodes, cuts = split(place_all(table, guides, space), _GUIDES_PER_CELL)
    blocks = [rows[span] for span in spans(len(rows), table.values.shape[1])]
    cell_of = np.concatenate(list(_over(table, blocks, _find_cells, space, nodes, cuts)))
    by_cell = np.argsort(cell_of, kind="stable").astype(np.int32)
    edges = [0]
    for end in np.cumsum(np.bincount(cell_of)):
        if end - edges[-1] >= size and len(rows) - end >= size:  # a tiny cell joins its neighbour
            edges.append(end)
    return list(np.split(by_cell, edges[1:]))


def _find_cells(rows: Rows, space: Space, nodes: NDArray[np.int32], cuts: Points) -> Indices:
    return descend(space.place(rows), nodes, cuts).astype(np.uint16)  # sorted by radix


def _group_cells(
    table: Table, cells: Sequence[Indices], spaces: Spaces, size: int
) -> Iterator[_Cell]:
    """Group each cell's rows. Those of a wide table are placed in the spaces a block at a time."""
    if table.values.shape[1] <= _WIDE_COLUMNS:
        yield from _over(table, cells, _group_rows, spaces, size)
        return
    for cell in cells:
        points = {name: place_all(table, cell, space) for name, space in spaces.items()}
        yield _group_points(points, spaces, size)


def _group_rows(rows: Rows, spaces: Spaces, size: int) -> _Cell:
    return _group_points({name: space.place(rows) for name, space in spaces.items()}, spaces, size)


def _group_points(points: dict[MethodName, Rows], spaces: Spaces, size: int) -> _Cell:
    """Group one cell, and return its groups with their means and scatter."""
    groups = form_groups(points[GROUPING_METHOD], size, spaces[GROUPING_METHOD].ties)
    counts = np.bincount(groups)
    means = {
        name: (group_sums(each, groups, len(counts)) / counts[:, None]).astype(each.dtype)
        for name, each in points.items()
    }
    residuals = points[GROUPING_METHOD] - means[GROUPING_METHOD].take(groups, axis=0)
    return groups, means, (residuals.T @ residuals).astype(np.float64)
