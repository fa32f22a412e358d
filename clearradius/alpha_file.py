"""Reads α from a CSV file: a weight per site or a full matrix, with or without site names."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from clearradius_shared.errors import InputError
from clearradius_site.tables import read_cells

Line = Sequence[str]
_MAX_BYTES = 1_000_000
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def read_alpha(path: Path, sites: Sequence[str]) -> list[float] | list[list[float]]:
    """Weights in the order of `sites`. Rows and columns without names are taken in that order."""
    rows = _by_name(_cells(path), sites, path)
    columns = _by_name(list(zip_longest(*rows, fillvalue="")), sites, path)
    # What is left of titles, headings, names and remarks holds no number.
    columns = [column for column in columns if _has_number(column)]
    weights = [
        [_weight(cell, path) for cell in row]
        for row in zip(*columns, strict=True)
        if _has_number(row)
    ]
    count, shape = len(sites), (len(weights), len(columns))
    if shape == (count, count):
        return weights
    if shape in ((1, count), (count, 1)):
        return [weight for row in weights for weight in row]
    raise InputError(f"{path} must hold {count} weights or a {count} × {count} matrix.")


def _by_name(lines: Sequence[Line], sites: Sequence[str], path: Path) -> Sequence[Line]:
    """If rows (or columns) of weights are named, put them in the order of `sites`."""
    names = [site.casefold() for site in sites]

    def named(line: Line) -> set[str]:
        return {cell.casefold() for cell in line if not _NUMBER.fullmatch(cell)}.intersection(names)

    labelled = [line for line in lines if len(named(line)) == 1 and _has_number(line)]
    if not labelled:
        return lines
    if sorted(name for line in labelled for name in named(line)) != sorted(names):
        raise InputError(f"{path} must give weights, once, for each of: {', '.join(sites)}.")
    headings = [line for line in lines if len(named(line)) > 1]
    return [*headings, *sorted(labelled, key=lambda line: names.index(named(line).pop()))]


def _has_number(line: Line) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in line)


def _weight(cell: str, path: Path) -> float:
    if not _NUMBER.fullmatch(cell):
        raise InputError(f"{path} has '{cell}' where a weight was expected.")
    return float(cell.replace(",", "."))


def _cells(path: Path) -> list[list[str]]:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is too large to be a matrix of weights.")
    return read_cells(path)
