"""From a file, a SQL query, a DataFrame or an array to a numeric `Table`."""

from .encoding import ColumnsChanged, Encoding, Feature
from .notes import ColumnNote
from .reading import (
    description_path,
    draft_description,
    normalise_id,
    read_ids,
    read_table,
    table_from_data,
)
from .table import Table

__all__ = [
    "ColumnNote",
    "ColumnsChanged",
    "Encoding",
    "Feature",
    "Table",
    "description_path",
    "draft_description",
    "normalise_id",
    "read_ids",
    "read_table",
    "table_from_data",
]
