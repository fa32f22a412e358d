"""Reads Excel and OpenDocument workbooks.

Calamine is about ten times faster than openpyxl, but it knows no number formats, and it fills in
the whole rectangle around a sheet's cells. So openpyxl reads the sheets where either matters.
"""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import openpyxl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from clearradius_shared.errors import InputError

from ..description import Description
from ..names import Names, listing
from .grid import HEAD_ROWS, Block, Grid, cell_text, row_blocks
from .header import SEARCHED_ROWS, find_header, names_an_id

NumberedRows = Iterator[tuple[int, Sequence[Any]]]

# A sheet is mostly empty if it spans this many cells more than its file has bytes.
_SPARE_CELLS = 2**21
_MOST_REPEATED_ROWS = 50_000
_FORMAT_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^]]*]')
_PADDED_FORMAT = re.compile(r"0[0 -]*0")


@contextmanager
def open_workbook(path: Path, description: Description, *, is_list: bool = False) -> Iterator[Grid]:
    """Open the sheet that the description names, or else the one visible sheet of records."""
    try:
        with ExitStack() as stack, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # It warns of what it cannot save.
            workbook = _Workbook(path, stack)
            grids = {
                sheet: _sheet_grid(path, workbook.rows(sheet), description, is_list)
                for sheet in workbook.sheets(description.sheet)
            }
            yield _sheet_of_records(path, grids, description.id)
    except (CalamineError, zipfile.BadZipFile, ParseError) as error:
        raise InputError(
            f"{path.name} cannot be opened as a workbook: it is damaged, has a password, "
            "or is some other archive."
        ) from error


class _Workbook:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path, self._excel = path, None
        parts: list[str] = []
        if zipfile.is_zipfile(path):
            archive = stack.enter_context(zipfile.ZipFile(path))
            parts = archive.namelist()
            if "content.xml" in parts:
                _check_repeated_rows(path, archive.read("content.xml"))
        # The files are opened here so that their content decides the format, not their extension.
        self._values = stack.enter_context(
            CalamineWorkbook.from_filelike(stack.enter_context(path.open("rb")))
        )
        if "xl/workbook.xml" in parts:
            # Openpyxl is the stricter of the two, and a workbook that it rejects still has values.
            with suppress(KeyError, TypeError, ValueError):
                file = stack.enter_context(path.open("rb"))
                excel = openpyxl.load_workbook(
                    file, read_only=True, data_only=True, keep_links=False
                )
                self._excel = stack.enter_context(closing(excel))

    def sheets(self, wanted: str | None) -> list[str]:
        if wanted is None:
            return [
                sheet.name
                for sheet in self._values.sheets_metadata
                if (sheet.typ, sheet.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            ]
        names = self._values.sheet_names
        if (position := Names(names).find(wanted)) is None:
            raise InputError(f"{self._path.name} has no sheet {wanted!r}, only {listing(names)}.")
        return [names[position]]

    def rows(self, name: str) -> NumberedRows:
        """Return the rows of a sheet with their numbers. Empty rows may be left out."""
        if self._excel and name in self._excel.sheetnames:
            sheet = self._excel[name]
            area = (sheet.max_row or 0) * (sheet.max_column or 0)
            # Some programs state no size for a sheet, or always that of one cell.
            is_compact = 1 < area <= _SPARE_CELLS + self._path.stat().st_size
            sheet.reset_dimensions()
            first_cells = chain.from_iterable(islice(sheet.rows, HEAD_ROWS))
            if not is_compact or any(_as_shown(cell) is not cell.value for cell in first_cells):
                rows = enumerate(sheet.rows, 1)
                return ((number, list(map(_as_shown, row))) for number, row in rows if row)
        values = self._values.get_sheet_by_name(name, load_merged_cells=False)
        return enumerate(values.to_python(), (values.start or (0, 0))[0] + 1)


def _as_shown(cell: Any) -> Any:
    """Return a cell's value, as a percentage or with leading zeros if that is how it is shown."""
    value = cell.value
    if type(value) not in (int, float) or cell.number_format == "General":
        return value
    number_format = cell.number_format.replace("\\-", "-").replace("\\ ", " ")
    if "%" in _FORMAT_LITERALS.sub("", number_format):
        return float(Decimal(repr(value)) * 100)
    if _PADDED_FORMAT.fullmatch(number_format) and value >= 0 and value % 1 == 0:
        digits = f"{value:.0f}".zfill(number_format.count("0"))
        spare = len(digits) - number_format.count("0")
        return digits[:spare] + number_format.replace("0", "{}").format(*digits[spare:])
    return value


def _check_repeated_rows(path: Path, content: bytes) -> None:
    """Refuse an OpenDocument sheet with a cell so far below the rest that memory would not do."""
    for sheet in content.split(b"</table:table>"):
        filled = sheet[: sheet.rfind(b"office:value-type") + 1]
        if (
            sum(map(int, re.findall(rb'number-rows-repeated="(\d+)"', filled)))
            > _MOST_REPEATED_ROWS
        ):
            raise InputError(f"{path.name} has a cell far below its table: delete that cell.")


def _sheet_grid(path: Path, rows: NumberedRows, description: Description, is_list: bool) -> Grid:
    """Find the header in a sheet's first rows. Cells to the side of those rows are left out."""
    rows = (numbered for numbered in rows if any(cell not in (None, "") for cell in numbered[1]))
    top = dict(islice(rows, SEARCHED_ROWS + (description.header_row or 0))) or {1: [""]}
    # The empty rows near the top are put back, because a gap helps to find the header.
    numbers = range(min(top), min(max(top), min(top) + len(top) + SEARCHED_ROWS) + 1)
    text = [[cell_text(cell).strip() for cell in top.get(number, ())] for number in numbers]
    filled = [at for row in text for at, cell in enumerate(row) if cell] or [0]
    left, right = min(filled), max(filled) + 1
    text = [(row + [""] * right)[left:right] for row in text]
    if description.header_row:
        first = min(max(description.header_row - numbers[0], 0) + 1, len(text))
    else:
        first = find_header(text, description.id) + 1
    header = text[first - 1]
    if is_list and len(header) == 1:
        header, first = [""], 0

    def records() -> NumberedRows:
        for number, row in chain(top.items(), rows):
            if number >= numbers[0] + first:
                yield number, [*row[:right], *[None] * (right - len(row))][left:]

    def blocks(exact: Collection[int]) -> Iterator[Block]:
        return row_blocks(records(), len(header), exact)

    head = [row for row in text[first : first + HEAD_ROWS] if any(row)]
    return Grid(path.name, header, head, blocks, decimal=description.decimal)


def _sheet_of_records(path: Path, grids: dict[str, Grid], id_column: str | None) -> Grid:
    tables = [sheet for sheet, grid in grids.items() if grid.head]
    with_ids = [sheet for sheet in tables if names_an_id(grids[sheet].header, id_column)]
    wide = [sheet for sheet in tables if len(grids[sheet].header) > 1]
    likely = with_ids or wide or tables
    if not likely:
        raise InputError(f"{path.name} has no records.")
    if len(likely) > 1:
        raise InputError(
            f"{path.name} has tables on the sheets {listing(likely)}: set sheet in its description."
        )
    return grids[likely[0]]
