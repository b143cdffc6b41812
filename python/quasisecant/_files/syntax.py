"""The marks of a delimited file, the pattern of a well-formed row, and the parser's call."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

# A block has at least this many characters a column, so that wide files come in few batches.
PER_COLUMN = 4096
# Arrow's threads share a block in pieces of at least so many bytes.
_THREAD_BYTES = 1 << 20


class Syntax:
    """Each mark is one byte, or empty for none. The patterns suit both Python and Arrow."""

    def __init__(self, separator: str, quote: str, escape: str) -> None:
        self.separator, self.quote, self.escape = separator, quote, escape
        s, q, e = (mark and rf"\x{ord(mark):02x}" for mark in (separator, quote, escape))
        escaped = f"{e}(?s:.)|" if escape else ""
        opened = f"{q}(?:{escaped}{q}{q}|[^{q}{e}])*" if quote else r"[^\s\S]"
        # A later quote in a cell is text, as in 5" pipe. One after leading spaces could be either.
        bare = rf" *(?:(?:{escaped}[^\n{s}{e}{q} ])(?:{escaped}[^\n{s}{e}])*)?"
        cell = f"(?:{opened}{q}|{bare})"
        self.quoted, self.row = rf"(?<![^\n{s}]){opened}{q}", rf"{cell}(?:{s}{cell})*\n"
        self._unfinished_row = f"^(?:{cell}{s})*(?:{opened}|{bare})$"
        self._missing = rf"(?<![^\n{s}])\\N(?=[\n{s}])"
        # What hides a separator in files of other habits: apostrophes, or a backslash.
        self._other_quotings = re.compile(rf"(?<![^{s}])'(?:''|[^'])*'"), re.compile(r"\\.")

    def could_be_row(self, line: str, width: int) -> bool:
        """Whether the line has this many cells in a file whose quotes are plain text."""
        if (cells := line.count(self.separator) + 1) <= width:
            return cells == width
        plain = (quoting.sub("", line) for quoting in self._other_quotings)
        return any(text.count(self.separator) + 1 == width for text in plain)

    def after_rows(self, block: str) -> str:
        """What follows the well-formed rows at its start."""
        has_marks = any(mark and mark in block for mark in (self.quote, self.escape))
        return _without(f"^(?:{self.row})*", block) if has_marks else ""

    def may_go_on(self, row: str) -> bool:
        return not _without(self._unfinished_row, row)

    def widths(self, rows: str) -> list[int]:
        """The number of cells in each row. It is a guess for a row that is not well-formed."""
        if self.may_go_on(last := self.after_rows(rows)):
            rows = rows.removesuffix(last)
        plain = re.sub(
            self.quoted + f"|{re.escape(self.escape)}(?s:.)" * bool(self.escape), "x", rows
        )
        return [line.count(self.separator) + 1 for line in plain.split("\n") if line.strip()]

    def parse(self, block: str, width: int) -> tuple[Any, int]:
        """A table of texts, or else the first row of another width; and the number of lines."""
        if self.escape == "\\":  # Such a file's mark of a missing value would turn into an N.
            block = re.sub(f"({self.quoted})|{self._missing}", lambda cell: cell[1] or " ", block)
        data, names, ragged = pa.py_buffer(block.encode()), list(map(str, range(width))), []
        lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        texts = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        marks = csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=width > 1)
        marks.quote_char, marks.escape_char = self.quote or False, self.escape or False
        marks.newlines_in_values = bool(self.escape or (self.quote and self.quote in block))
        pieces = csv.ReadOptions(
            column_names=names, block_size=max(_THREAD_BYTES, PER_COLUMN * width)
        )

        def note(row: Any) -> str:
            ragged.extend([row] if row.text.strip() else [])
            return "error" if ragged else "skip"

        while not ragged:
            try:
                return csv.read_csv(data, pieces, marks, texts), lines
            except pa.ArrowInvalid:
                if not (pieces.use_threads or ragged):
                    raise
            # Threads need rows shorter than their pieces, and cannot tell which fault is first.
            pieces.use_threads, pieces.block_size = False, len(data) + 1
            marks.invalid_row_handler = note
        return ragged[0], lines


def _without(pattern: str, text: str) -> str:
    left = pc.replace_substring_regex(pa.scalar(text.encode()), pattern, "")
    return str(left.as_py(), "utf-8")
