"""Files in which a person has answered, wherever and however they were saved."""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from quasisecant._files import source as files
from quasisecant._files import text, workbooks
from quasisecant._files.options import Source
from quasisecant._files.table import Table

ROW, VERIFIED = "row", "verified"
# The bytes in which a header is looked for.
_HEAD = 1 << 16
_FINGERPRINT = re.compile("[qr][0-9a-f]{8,}")


def tables(path: Path) -> list[Table]:
    """The file, or each sheet of a workbook that answers may be in.

    Bytes that are not UTF-8 become U+FFFD. A spreadsheet's code page then spoils only its accents.
    """
    kind = Source(path).kind.replace("libsvm", "csv")
    # The warnings are of blank rows.
    with warnings.catch_warnings(action="ignore"):
        if kind != "excel":
            return [
                files.table(
                    Source(path, kind, quote='"' if kind in ("csv", "tsv") else None),
                    True,
                    errors="replace",
                )
            ]
        with workbooks.opened(path) as workbook:
            sheets = [name for name in workbook.sheet_names if _is_about_answers(workbook, name)]
        return [files.table(Source(path, sheet=name), True) for name in sheets]


def _is_about_answers(workbook: Any, sheet: str) -> bool:
    rows = workbooks.rows(workbook, sheet)
    cells = {str(cell).strip().lower() for row in rows for cell in row}
    return len(rows) > 1 and (
        bool({ROW, VERIFIED} & cells) or any(map(_FINGERPRINT.fullmatch, cells))
    )


def may_hold_answers(path: Path) -> bool:
    """Whether it is a check file that is filled in, or one that cannot be read to tell."""
    is_check_file = False
    with suppress(ValueError, OSError, EOFError):
        is_check_file = _names_both_columns(path)
    if not is_check_file:
        return False
    try:
        return any(any(each.cells(each.require(VERIFIED)).levels.texts) for each in tables(path))
    except ValueError:
        return True


def _names_both_columns(path: Path) -> bool:
    with text.binary(path) as stream:
        head = stream.read(_HEAD).replace(b"\0", b"").lower()  # Without its zeros, UTF-16 is ASCII.
    if head.startswith(b"par1"):
        from pyarrow.parquet import read_schema

        return {ROW, VERIFIED} <= set(map(str.lower, read_schema(path).names))
    if Source(path).kind == "excel":
        with suppress(ValueError), workbooks.opened(path) as workbook:
            sheets = (workbooks.rows(workbook, name) for name in workbook.sheet_names)
            rows = (
                {str(cell).strip().lower() for cell in row} for sheet in sheets for row in sheet
            )
            return any({ROW, VERIFIED} <= row for row in rows)
    # A page or a model file has these words too.
    if head.startswith((b"<!doctype", b'{"format"')):
        return False
    lines = (
        re.split(rb"""\s*[,;|\t"':\xbb-\xff]\s*""", line.strip()) for line in head.splitlines()[:10]
    )
    return any({ROW.encode(), VERIFIED.encode()} <= set(cells) for cells in lines)
