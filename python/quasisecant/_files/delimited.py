"""CSV and TSV, by the rules of RFC 4180. Only the separator is inferred, from the first lines.

Python's `csv` defines what a line means, and knows its number. Arrow parses a block ten times as
fast, and gets those in which every line is one well-formed row, where the two cannot differ.
"""

import csv
import io
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from quasisecant._files import quoting, text
from quasisecant._files.errors import ReadError
from quasisecant._files.quoting import LONGEST_CELL, UNIT_SEPARATOR
from quasisecant._files.table import require_few_columns

# In a tie the earlier wins, being the less likely to stand within a cell.
_SEPARATORS = "\t;|,"
_PROBED_ROWS, _PROBED_CHARACTERS = 50, 1 << 16
# A block has at least this many characters a column, so that wide files come in few batches.
_PER_COLUMN = 4096
# Arrow's threads share a block in pieces of at least so many bytes, and so many typical lines.
_FOR_THREAD, _LINES_FOR_THREAD = 1 << 20, 1000

# An Arrow array of text for each column.
Batch = list[Any]


class Reader:
    """Batches of rows. The header is a row like any other."""

    def __init__(self, stream: TextIO, separator: str | None, skip: int) -> None:
        csv.field_size_limit(LONGEST_CELL)
        self._stream, self._lines_read = stream, sum(1 for _ in islice(stream, skip))
        self._block = text.block(stream)
        self.separator = separator or _separator(self._block)
        self._width, *below = _widths(self._block, self.separator) or [0]
        # Some exports end their header in names that the rows have no cells for.
        usual = max(below, key=below.count, default=0)
        self._usual = usual if 1 < usual < self._width and below.count(usual) > 1 else self._width
        require_few_columns(self._width)
        self._spanning, self._stray = list[int](), list[int]()

    def __iter__(self) -> Iterator[Batch]:
        while block := self._block:
            self._block = ""
            batch = self._by_arrow(block) or self._by_line(block)
            if batch and len(batch[0]):
                yield batch
            self._block += text.block(self._stream, max(text.BLOCK, _PER_COLUMN * self._width))
        if spare := self._width - self._usual:
            last = f"the last {spare:,} of the {self._width:,} columns"
            warnings.warn(f"most rows end before {last}, which are read as empty", stacklevel=1)
        for what, lines in {
            "a quoted cell that spans several lines": self._spanning,
            "a stray quote, which is read as text": self._stray,
        }.items():
            if lines:
                message = f"rows with {what}: {len(lines):,}, the first at line {lines[0]}"
                warnings.warn(message, stacklevel=1)

    def _by_arrow(self, block: str) -> Batch | None:
        if len(self.separator.encode()) > 1 or self._width < 2:
            return None
        if '"' in block and not _is_well_quoted(block, self.separator):
            return None
        names, data = [str(column) for column in range(self._usual)], block.encode()
        lines = block.count("\n")
        for_thread = max(_FOR_THREAD, len(data) // max(1, lines // _LINES_FOR_THREAD) + 1)
        with suppress(pa.ArrowInvalid):  # A ragged line, or one as long as a cell may be.
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=names, block_size=for_thread),
                pyarrow.csv.ParseOptions(delimiter=self.separator),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            if len(data) <= LONGEST_CELL or max(map(len, block.split("\n"))) <= LONGEST_CELL:
                self._lines_read += lines
                return [
                    *table.columns,
                    *[pa.chunked_array([pa.repeat("", len(table))])] * (self._width - self._usual),
                ]
        return None

    def _by_line(self, block: str) -> Batch:
        """The rows that start in the block. Lines that were read beyond them start the next."""
        lines = quoting.Lines(io.StringIO(block, "\n").readlines(), self._stream)
        widths = range(self._usual, self._width + 1)
        found, own = quoting.rows(lines, self.separator, widths), len(lines.seen)
        rows, read = [], 0
        while read < own:
            number = self._lines_read + read + 1
            try:
                row = next(found)
            except ReadError as error:
                raise ReadError(f"line {number} {error.cause}", error.advice) from error
            if row.lines > 1:
                self._spanning.append(number)
            if row.has_stray_quote:
                self._stray.append(number)
            if len(row.cells) in widths:
                rows.append(row.cells + [""] * (self._width - len(row.cells)))
            elif (
                len(row.cells) > 1 or self._width == 1
            ):  # It is blank, and more than an empty line.
                rows.append([""] * self._width)
            read += row.lines
        self._lines_read, self._block = self._lines_read + read, "".join(lines.seen[read:])
        columns = [pa.chunked_array([cells], pa.string()) for cells in zip(*rows, strict=True)]
        if len(self.separator) > 1:
            return [pc.replace_substring(c, UNIT_SEPARATOR, self.separator) for c in columns]
        return columns


def _is_well_quoted(block: str, separator: str) -> bool:
    mark = rf"\x{ord(separator):02x}"
    cell = rf'("([^"\n]|"")*"|[^"\n{mark}]*)'
    pattern = rf"^{cell}([\n{mark}]{cell})*$"
    return bool(pc.match_substring_regex(pa.scalar(block.encode()), pattern).as_py())


def _widths(block: str, separator: str) -> list[int]:
    """The numbers of cells in the first rows."""
    head = block[: block.find("\n", _PROBED_CHARACTERS) + 1 or None]
    widths: list[int] = []
    with suppress(csv.Error):  # The reading proper names the line.
        rows = quoting.reader(io.StringIO(head, "\n"), separator)
        widths.extend(islice((len(row) for row in rows if "".join(row).strip()), _PROBED_ROWS))
    return widths or [1] * bool(block.strip())


def _separator(block: str) -> str:
    """Of those in the first row, the one that gives most rows its width, and then the widest."""

    def merit(separator: str) -> tuple[int, int]:
        widths = _widths(block, separator)
        return (widths.count(widths[0]), widths[0]) if widths and widths[0] > 1 else (0, 0)

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best] > (0, 0) else ","
