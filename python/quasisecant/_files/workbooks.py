"""Workbooks, as a person sees them. A cell keeps the type that it has there."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from quasisecant._files import text
from quasisecant._files.errors import ReadError
from quasisecant._files.spelling import brief

# The row and the column of a first cell, and of a last.
_Range = tuple[tuple[int, int], tuple[int, int]]


@contextmanager
def opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        with text.seekable(path) as stream:
            yield CalamineWorkbook.from_filelike(stream)
    except CalamineError as error:
        raise ReadError(
            f"cannot read {str(path)!r} as a workbook", f"See --format. {error}"
        ) from error


def rows(workbook: CalamineWorkbook, sheet: str) -> list[list[Any]]:
    """A sheet's cells as they are stored: a merged cell fills only its first place."""
    return workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python()


def columns(path: Path, sheet: str | None, skip: int) -> list[list[Any]]:
    """The cells, by column."""
    with opened(path) as workbook:
        found, merged = _sheet(workbook, _name(workbook, sheet))
    top, left = found.start or (0, 0)
    rows, first = found.to_python(), max(skip - top, 0)
    for (row, column), (last_row, last_column) in merged:
        row, column = row - top, column - left
        if 0 <= row < len(rows) and 0 <= column < len(rows[0]):
            # A title or a heading across several columns names none of the others.
            end = column + 1 if row <= first else min(last_column - left + 1, len(rows[0]))
            for covered in rows[row : last_row - top + 1]:
                covered[column:end] = [rows[row][column]] * (end - column)
    return [[_plain(cell) for cell in cells] for cells in zip(*rows[first:], strict=True)]


def _sheet(workbook: CalamineWorkbook, name: str) -> tuple[CalamineSheet, list[_Range]]:
    """A sheet and its merged cells. Those of an OpenDocument file cannot be read."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _name(workbook: CalamineWorkbook, wanted: str | None) -> str:
    if wanted in (names := workbook.sheet_names):
        return str(wanted)
    visible = [
        each.name
        for each in workbook.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    ]
    if wanted is not None or not visible:
        what = "visible sheet" if wanted is None else f"sheet {wanted!r}"
        raise ValueError(f"there is no {what}; the sheets are {brief(names)}")
    if len(visible) > 1:
        message = f"of the sheets {brief(visible)}, the first is read; --sheet picks another"
        warnings.warn(message, stacklevel=1)
    return visible[0]


def _plain(cell: Any) -> Any:
    """A workbook stores every number as a float, and an empty cell as an empty text."""
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell
