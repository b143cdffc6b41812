"""The verified classes, from a column of the data or from files that a person has filled in."""

import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.missing import MISSING_TEXTS, NO_LABEL
from quasisecant._data.types import Codes, Indices
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.errors import ReadError
from quasisecant._files.labels import meaning
from quasisecant._files.spelling import brief
from quasisecant._files.table import Table
from quasisecant._relabeler.review import check_files, fingerprints

_UNKNOWN = -2
_HOW_TO_SAVE = "Save it as CSV in UTF-8 or as a workbook, with the header in its first line."
# What the decoder leaves of a letter that a spreadsheet saved in a code page.
_LOST = "\ufffd"


def read(
    data: Table,
    classes: NDArray[Any],
    column: Levels | None,
    paths: Sequence[Path],
    firsts: Indices,
) -> Codes:
    """Each row's verified class, or `NO_LABEL`. An item's goes to its first row, in `firsts`."""
    verified = np.full(len(data), NO_LABEL, np.int32)

    def record(answers: Iterable[tuple[Any, Any]]) -> None:
        for row, code in answers:
            if (before := verified[firsts[row]]) not in (NO_LABEL, code):
                raise ValueError(
                    f"row {row + 1} is verified as {classes[code]!r}, and before as "
                    f"{classes[before]!r}; keep one of them"
                )
            verified[firsts[row]] = code

    if column is not None:
        codes = _classes(column, np.arange(len(data)), classes)
        record(zip(np.flatnonzero(codes >= 0), codes[codes >= 0], strict=True))
    for path in paths:
        try:
            record(_of_file(path, data, classes))
        except ValueError as error:
            raise ValueError(f"--verified {str(path)!r}: {error}") from error
    return verified


def _of_file(path: Path, data: Table, classes: NDArray[Any]) -> list[tuple[int, int]]:
    """Each row that has an answer, from 0, with that answer."""
    try:
        tables = check_files.tables(path)
    except ValueError as error:
        # The reader's own advice names options that apply to the data only.
        cause = error.cause if isinstance(error, ReadError) else error
        raise ValueError(f"{cause}. {_HOW_TO_SAVE}") from error
    if not tables:
        raise ValueError(f"no sheet has the columns 'row' and 'verified'. {_HOW_TO_SAVE}")
    found, unsure = [], 0
    for table in tables:
        if table.find("row") is None or table.find("verified") is None:
            raise ValueError(
                f"it needs the columns 'row' and 'verified'{' on each sheet' * (len(tables) > 1)}, "
                f"and has {brief(table.names)}. {_HOW_TO_SAVE}"
            )
        answers = table.cells(table.require("verified"))
        filled = np.flatnonzero(answers.levels.cells != "")
        rows = _rows(table.cells(table.require("row")).take(filled), len(data))
        _require_same_data(table, filled, data, rows)
        codes = _classes(answers.take(filled).levels, rows, classes)
        found += [(row, code) for row, code in zip(rows, codes, strict=True) if code >= 0]
        unsure += int(np.count_nonzero(codes < 0))
    if unsure:
        warnings.warn(
            f"answers in {str(path)!r} that are read as none, like ? or NA: {unsure:,}",
            stacklevel=1,
        )
    elif not found:
        warnings.warn(f"{str(path)!r} has no answer in its column 'verified'", stacklevel=1)
    return found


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


def _classes(levels: Levels, rows: Indices, classes: NDArray[Any]) -> Codes:
    """`rows` are the cells' places in the data."""
    index = {meaning(name): code for code, name in enumerate(classes)}
    codes = np.array([_code(text, index) for text in levels.texts], np.int32)[levels.codes]
    if (unknown := codes == _UNKNOWN).any():
        first = unknown.argmax()
        if _LOST in levels.cells[first]:
            raise ValueError(f"the answer for row {rows[first] + 1} is not UTF-8. {_HOW_TO_SAVE}")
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
    return NO_LABEL if text.lower() in MISSING_TEXTS else _UNKNOWN
