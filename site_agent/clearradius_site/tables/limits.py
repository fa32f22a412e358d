"""States the largest tables that are read."""

from clearradius_shared.errors import InputError
from clearradius_shared.limits import MAX_RECORDS

LIMITS = {
    "records": MAX_RECORDS,
    "columns": 1_000_000,
    "features": 1_000_000,
    "categories in a column": 1_000,
    "bytes in a line": 2**26,
}


def check_limit(source: str, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{source} has more than {LIMITS[what]:,} {what}, which is the limit.")
