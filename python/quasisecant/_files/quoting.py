"""Lines as rows of cells. RFC 4180 decides; only a row that breaks it is read in another way."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple, TextIO

from quasisecant._files.errors import ReadError
from quasisecant._files.spelling import brief

LONGEST_CELL = 20_000_000
# It stands in for a separator of several characters, which `csv` does not take.
UNIT_SEPARATOR = "\x1f"
_WITHOUT_DOUBLE_QUOTES: list[dict[str, Any]] = [
    {"quoting": csv.QUOTE_NONE},
    {"quotechar": "'"},
    {"quotechar": "'", "escapechar": "\\"},
]


class Row(NamedTuple):
    cells: list[str]
    lines: int
    has_stray_quote: bool = False


class Lines:
    """The lines of a block, which goes on in the stream as far as a quoted cell asks."""

    def __init__(self, block: list[str], stream: TextIO) -> None:
        self.seen, self._stream = block, stream

    def starting(self, first: int) -> Iterator[str]:
        for place in count(first):
            if place == len(self.seen):
                if not (line := self._stream.readline()):
                    return
                self.seen.append(line)
            yield self.seen[place]


def reader(lines: Iterable[str], separator: str, **options: Any) -> Any:
    if len(separator) > 1:
        lines = (line.replace(separator, UNIT_SEPARATOR) for line in lines)
    delimiter = UNIT_SEPARATOR if len(separator) > 1 else separator
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", **options)


def rows(lines: Lines, separator: str, widths: range) -> Iterator[Row]:
    """Rows of these widths, and blank ones. An error's words follow the number of its line."""
    read = 0
    while True:
        standard, start = reader(lines.starting(read), separator, strict=True), read
        try:
            for cells in standard:
                if len(cells) not in widths and "".join(cells).strip():
                    fault = f"has {len(cells):,} cells, where the first has {widths[-1]:,}"
                    may_be_stray = start + standard.line_num > read + 1
                    break
                yield Row(cells, start + standard.line_num - read)
                read = start + standard.line_num
            else:
                return
        except csv.Error as error:
            if "field limit" in str(error):
                limit = f"has a cell of over {LONGEST_CELL:,} characters, the limit"
                raise ReadError(f"{limit}, or an open quote") from error
            fault, may_be_stray = "opens a quote that does not close at the end of a cell", True
        others = _other_readings(lines, read, separator)
        others = (each for each in others if may_be_stray or not each.has_stray_quote)
        if (row := next((each for each in others if len(each.cells) in widths), None)) is None:
            raise ReadError(
                f"{fault}: {brief(lines.seen[read].strip())}",
                "Correct it, or give --skip for the lines of a title above the header, or --sep "
                "for the separator.",
            )
        yield row
        read += row.lines


def _other_readings(lines: Lines, first: int, separator: str) -> Iterator[Row]:
    """As other programs write: padded, with backslashes, with apostrophes, or with no quoting."""
    padding = re.compile(rf'(?<=") +(?={re.escape(separator)}|$)')
    unpadded = (padding.sub("", line) for line in lines.starting(first))
    for source, escape in (unpadded, None), (lines.starting(first), "\\"):
        with suppress(csv.Error):
            other = reader(source, separator, escapechar=escape, strict=True)
            yield Row(next(other), other.line_num)
    # These never join lines, or two apostrophes of ordinary text would swallow the rows between.
    for options in _WITHOUT_DOUBLE_QUOTES:
        with suppress(csv.Error):
            cells = next(reader([lines.seen[first]], separator, **options))
            yield Row(cells, 1, any(cell.startswith('"') for cell in cells))
