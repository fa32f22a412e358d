"""Turns each kind of file, and a database query, into a `Grid` of cells."""

from .delimited import read_cells
from .grid import Block, Grid
from .opening import open_grid, source_files

__all__ = ["Block", "Grid", "open_grid", "read_cells", "source_files"]
