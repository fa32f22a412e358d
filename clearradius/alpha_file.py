"""Reads α from a CSV file: a weight per site or a full matrix, with or without site names."""

import csv
from collections.abc import Sequence
from pathlib import Path

from clearradius_shared.errors import InputError

_MAX_BYTES = 1_000_000


def read_alpha(path: Path, sites: Sequence[str]) -> list[float] | list[list[float]]:
    """Weights in the order of `sites`. Rows and columns without names are taken in that order."""
    rows = _cells(path)
    place = {site.casefold(): index for index, site in enumerate(sites)}

    def order(names: Sequence[str]) -> list[int] | None:
        folded = [name.casefold() for name in names]
        return [folded.index(site) for site in place] if sorted(folded) == sorted(place) else None

    count = len(sites)
    headings = [row for row in rows if len(row) >= count and order(row[-count:])]
    columns = order(headings[0][-count:]) if headings else None
    # Titles and headings such as "site,alpha" are passed over, but not a faulty list of sites.
    body = [
        row
        for row in rows
        if row not in headings
        and (_number(row[-1]) is not None or any(cell.casefold() in place for cell in row))
    ]
    if by_name := order([row[0] for row in body]):
        body = [body[index][1:] for index in by_name]
    weights = []
    for row in body:
        numbers = [_number(cell) for cell in row]
        if None in numbers:
            raise InputError(
                f"{path} has '{row[numbers.index(None)]}' where a weight was expected; "
                f"if rows are named, each of {', '.join(sites)} needs exactly one."
            )
        ordered = [numbers[i] for i in columns] if columns and len(row) == count else numbers
        weights.append([float(number or 0) for number in ordered])
    shape = len(weights), {len(row) for row in weights}
    if shape == (count, {count}):
        return weights
    if shape in ((1, {count}), (count, {1})):
        return [weight for row in weights for weight in row]
    raise InputError(f"{path} must hold {count} weights or a {count} × {count} matrix.")


def _cells(path: Path) -> list[list[str]]:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is too large to be a matrix of weights.")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'.") from None
    last = next((line for line in reversed(lines) if any(map(str.isdigit, line))), "")
    separator = next((mark for mark in "\t;|," if mark in last), " ")
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    trimmed = ("\0".join(cell.strip() for cell in row).rstrip("\0") for row in rows)
    return [row.split("\0") for row in trimmed if row]


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None
