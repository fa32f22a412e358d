"""Makes a numeric `Table` of a file, a SQL query, a DataFrame or an array.

The data flows one way. `sources` turns bytes into a grid of cells, `records` picks the records out
of that grid, `inference` turns their columns into numbers, and `build` puts the table together.
"""

from .arrays import table_from_data
from .description import PERSON_FIELDS, Survival, description_path, read_description, table_name
from .draft import draft_description
from .encoding import ColumnsChanged, Encoding, Feature, Treatment
from .notes import ColumnNote
from .reading import read_table
from .records import normalise_id, read_ids
from .sources import read_cells, source_files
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
    "description_path",
    "draft_description",
    "normalise_id",
    "read_cells",
    "read_description",
    "read_ids",
    "read_table",
    "source_files",
    "table_from_data",
    "table_name",
]
