"""Excel and OpenDocument workbooks."""

from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from clearradius_shared.errors import InputError

from .description import Description
from .grid import HEAD_ROWS, Grid, cell_text, find_header, names_an_id, row_blocks
from .names import Names, listing


def open_workbook(path: Path, description: Description, *, is_list: bool = False) -> Grid:
    try:
        with (
            path.open("rb") as file,  # opened here so that its content decides, not its extension
            CalamineWorkbook.from_filelike(file) as workbook,
        ):
            grids = {
                sheet: _open_sheet(path, workbook, sheet, description, is_list)
                for sheet in _sheets(path, workbook, description.sheet)
            }
    except CalamineError as error:
        raise InputError(
            f"{path.name} cannot be opened as a workbook: it is damaged, has a password, "
            "or is some other archive."
        ) from error
    tables = [sheet for sheet, grid in grids.items() if grid.head]
    with_ids = [sheet for sheet in tables if names_an_id(grids[sheet].header, description.id)]
    wide = [sheet for sheet in tables if len(grids[sheet].header) > 1]
    likely = with_ids or wide or tables
    if not likely:
        raise InputError(f"{path.name} has no records.")
    if len(likely) > 1:
        raise InputError(
            f"{path.name} has tables on the sheets {listing(likely)}: set sheet in its description."
        )
    return grids[likely[0]]


def _sheets(path: Path, workbook: CalamineWorkbook, wanted: str | None) -> list[str]:
    if wanted is None:
        return [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    position = Names(workbook.sheet_names).find(wanted)
    if position is None:
        raise InputError(
            f"{path.name} has no sheet {wanted!r}, only {listing(workbook.sheet_names)}."
        )
    return [workbook.sheet_names[position]]


def _open_sheet(
    path: Path, workbook: CalamineWorkbook, name: str, description: Description, is_list: bool
) -> Grid:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    rows, above = sheet.to_python() or [[""]], (sheet.start or (0, 0))[0]
    given = description.header_row and min(max(description.header_row - above, 1), len(rows))
    head = [[cell_text(cell).strip() for cell in row] for row in rows[: HEAD_ROWS + (given or 0)]]
    first = given or find_header(head, description.id) + 1
    header = head[first - 1]
    if is_list and len(header) == 1:
        header, first = [""], 0
    return Grid(
        path.name,
        header,
        [row for row in head[first:] if any(row)],
        lambda exact: row_blocks(rows[first:], len(header), above + first + 1, exact),
        decimal=description.decimal,
    )
