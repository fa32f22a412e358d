"""From a file, a SQL query, a DataFrame or an array to a numeric `Table`."""

from .data import table_from_data
from .description import PERSON_FIELDS, Survival, description_path, table_name
from .draft import draft_description
from .encoding import ColumnsChanged, Encoding, Feature, Treatment, at_offsets
from .id_lists import read_ids
from .ids import normalise_id
from .notes import ColumnNote
from .reading import read_table
from .sources import describe, source_files
from .table import Table

__all__ = [
    "PERSON_FIELDS",
    "ColumnNote",
    "ColumnsChanged",
    "Encoding",
    "Feature",
    "Survival",
    "Table",
    "Treatment",
    "at_offsets",
    "describe",
    "description_path",
    "draft_description",
    "normalise_id",
    "read_ids",
    "read_table",
    "source_files",
    "table_from_data",
    "table_name",
]
