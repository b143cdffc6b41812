"""The verified classes, from a column of the data or from files that a person has filled in."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.missing import MISSING_TEXTS
from quasisecant._data.types import Codes, Indices
from quasisecant._files import source as files
from quasisecant._files.cells import Cells
from quasisecant._files.errors import ReadError
from quasisecant._files.labels import meaning
from quasisecant._files.options import Source
from quasisecant._files.spelling import brief
from quasisecant._files.table import Table
from quasisecant._relabeler.review import fingerprints
from quasisecant._workflows.options import ExtraLabels

_UNKNOWN = -2
_HOW_TO_SAVE = "Save it as CSV in UTF-8 or as a workbook, with the header in its first line."
# What the decoder leaves of a letter that a spreadsheet saved in a code page.
_LOST = "\ufffd"


def read(data: Table, classes: NDArray[Any], extra: ExtraLabels) -> Codes:
    """Each row's verified class, or −1."""
    verified, rows = np.full(len(data), -1, np.int32), np.arange(len(data))
    if extra.verified_column is not None:
        verified = _classes(data.cells(data.require(extra.verified_column)), rows, classes)
    for path in extra.verified:
        try:
            for row, code in zip(*_of_file(path, data, classes), strict=True):
                if verified[row] not in (-1, code):
                    raise ValueError(
                        f"row {row + 1} is verified as {classes[code]!r}, and before as "
                        f"{classes[verified[row]]!r}; keep one of them"
                    )
                verified[row] = code
        except ValueError as error:
            raise ValueError(f"--verified {str(path)!r}: {error}") from error
    return verified


def _of_file(path: Path, data: Table, classes: NDArray[Any]) -> tuple[Indices, Codes]:
    """The rows that have an answer, from 0, and the answers."""
    source = Source(path, "csv" if Source(path).kind == "libsvm" else None)
    try:
        with warnings.catch_warnings(action="ignore"):  # Of blank rows and the texts' line breaks.
            table = files.table(source, header=True, errors="replace")
    except ValueError as error:
        # The reader's own advice names options that apply to the data only.
        cause = error.cause if isinstance(error, ReadError) else error
        raise ValueError(f"{cause}. {_HOW_TO_SAVE}") from error
    if table.find("row") is None or table.find("verified") is None:
        raise ValueError(
            f"it needs the columns 'row' and 'verified', and has {brief(table.names)}. "
            + _HOW_TO_SAVE
        )
    answers = table.cells(table.require("verified"))
    filled = np.flatnonzero(answers.levels.cells != "")
    rows = _rows(table.cells(table.require("row")).take(filled), len(data))
    _require_same_data(table, filled, data, rows)
    codes = _classes(answers.take(filled), rows, classes)
    if not (answered := codes >= 0).any():
        warnings.warn(f"{str(path)!r} has no answer in its column 'verified'", stacklevel=1)
    return rows[answered], codes[answered]


def _rows(cells: Cells, count: int) -> Indices:
    """A spreadsheet may show a row number as 1,234, 1.234 or 1234.00."""
    rows = []
    for text in cells.levels.cells:
        digits = re.sub(r"[.,'’\s](?=\d{3}\b)|[.,]0{1,2}$", "", text)
        if not digits.isdecimal():
            raise ValueError(f"an answer stands beside {brief(text)}, which is no row number")
        if not 1 <= int(digits) <= count:
            raise ValueError(f"it belongs to other data: it has row {text}, of {count:,} rows")
        rows.append(int(digits) - 1)
    return np.array(rows, np.intp)


def _require_same_data(table: Table, filled: Any, data: Table, rows: Indices) -> None:
    if (column := table.find(fingerprints.COLUMN)) is None:
        return
    marks = table.cells(column).take(filled).levels.cells
    if not (same := fingerprints.match(marks, data, rows)).all():
        raise ValueError(
            f"it belongs to other data: {np.count_nonzero(~same):,} of its {len(rows):,} answers, "
            f"such as that for row {rows[same.argmin()] + 1}, are about rows with other content. "
            "Give the data that was audited, with its rows in the same order."
        )


def _classes(cells: Cells, rows: Indices, classes: NDArray[Any]) -> Codes:
    """`rows` are the cells' places in the data."""
    levels, index = cells.levels, {meaning(name): code for code, name in enumerate(classes)}
    codes = np.array([_code(text, index) for text in levels.texts], np.int32)[levels.codes]
    if (unknown := codes == _UNKNOWN).any():
        first = unknown.argmax()
        raise ValueError(
            f"row {rows[first] + 1} is verified as {brief(levels.cells[first])}, which is none of "
            f"the classes {brief(classes.tolist())}. Correct it, or give --class for a new class."
        )
    return codes


def _code(text: str, index: dict[Any, int]) -> int:
    """Allowing for what typing and spreadsheets do to a label."""
    for spelling in text, text.removeprefix("'"), text.replace(",", "."):
        if (code := index.get(meaning(spelling))) is not None:
            return code
    if text.lower() in MISSING_TEXTS:
        return -1
    pattern = re.escape(text.casefold()).replace(_LOST, "[^ -~]")
    alike = [code for name, code in index.items() if re.fullmatch(pattern, str(name))]
    return alike[0] if len(alike) == 1 else _UNKNOWN
