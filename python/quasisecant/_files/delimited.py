"""CSV and TSV, by the rules of RFC 4180. Only the separator is inferred, from the first lines.

Arrow parses the text, a block at a time. It would let an open quote swallow the rows below, so it
is given only well-formed rows.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NoReturn, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from quasisecant._files import syntax, text
from quasisecant._files.errors import ReadError
from quasisecant._files.options import Source
from quasisecant._files.spelling import brief
from quasisecant._files.syntax import Syntax
from quasisecant._files.table import Batch, require_few_columns

# An open quote is an error once this many characters have followed it.
LONGEST_ROW = 20_000_000
# In a tie the earlier wins, being the less likely to stand within a cell.
_SEPARATORS = "\t;|,"
# It stands in for a separator of several bytes, which Arrow does not take.
_UNIT_SEPARATOR = "\x1f"
_PROBED_ROWS, _PROBED_CHARACTERS = 50, 1 << 16


class Reader:
    """Batches of rows. The header is a row like any other."""

    def __init__(self, stream: TextIO, source: Source, has_header: bool) -> None:
        self._stream, self._source, self._has_header = stream, source, has_header
        skipped, block = len(list(islice(stream, source.skip or 0))), text.block(stream)
        self._first = re.sub(r"\A\s*\n", "", block)
        self._lines_read = skipped + block.count("\n") - self._first.count("\n")
        self.separator = source.separator or max(",", *_SEPARATORS, key=self._merit)
        self._syntax = self._syntax_of(self.separator)

    def _syntax_of(self, separator: str) -> Syntax:
        quote = "" if self._source.quote == "none" else self._source.quote or '"'
        mark = separator if len(separator.encode()) == 1 else _UNIT_SEPARATOR
        return Syntax(mark, quote, self._source.escape or "")

    def _widths(self, separator: str) -> list[int]:
        marks = self._syntax_of(separator)
        head = self._first[: self._first.find("\n", _PROBED_CHARACTERS) + 1 or None]
        return marks.widths(head.replace(separator, marks.separator))[:_PROBED_ROWS] or [1]

    def _merit(self, separator: str) -> tuple[int, int]:
        """How many rows it makes as wide as the first, or one cell wider; and that width."""
        first = (widths := self._widths(separator))[0]
        alike = widths.count(first) + self._has_header * widths.count(first + 1)
        return (alike, first) if first > 1 else (0, 0)

    def __iter__(self) -> Iterator[Batch]:
        names, *below = self._widths(self.separator)
        width, count = Counter(below).most_common(1)[0] if below else (names, 0)
        # A header may end in names that no row has cells for, or lack the name of one column.
        has_odd_header = (
            self._has_header and count > 1 and 1 < width <= names + 1 and width != names
        )
        require_few_columns(width := width if has_odd_header else names)
        # Two stray quotes can be well-formed. So a table that needs no quotes is suspect.
        unquoted = Syntax(self._syntax.separator, "", self._syntax.escape)
        is_suspect, joining_line = self._source.quote is None, None
        for block in self._blocks(max(text.BLOCK, syntax.PER_COLUMN * width)):
            if has_odd_header and (row := re.match(self._syntax.row, block)):
                header, block, has_odd_header = (
                    self._parsed(row[0], names),
                    block[row.end() :],
                    False,
                )
                self._lines_read += row[0].count("\n")
                yield _widened(header, self._parsed(block or "\n", width), self._lines_read + 1)
            batch = self._parsed(block or "\n", width)
            rows, has_quotes = len(batch[0]), is_suspect and '"' in block
            if has_quotes and (width == 1 or block.count(unquoted.separator) != (width - 1) * rows):
                is_suspect = (other := unquoted.parse(block, width)[0]) is not None
                if is_suspect and len(other) > rows and not joining_line:
                    cells = (m for m in re.finditer(self._syntax.quoted, block) if "\n" in m[0])
                    joining_line = self._line_of(block, next(cells).start())
            self._lines_read += block.count("\n")
            yield batch + [pa.chunked_array([pa.repeat("", rows)])] * (names - width)
        if joining_line and is_suspect:
            raise ReadError(
                f"line {joining_line} opens a quote that joins lines, each of which could be a row",
                "If quotes are plain text in this file, give --quote none; if not, --quote '\"'.",
            )

    def _blocks(self, size: int) -> Iterator[str]:
        """Each ends where a row does."""
        rest, more = "", self._first
        while more:
            block = rest + more.replace(self.separator, self._syntax.separator)
            block += "" if block.endswith("\n") else "\n"
            if len(rest := self._syntax.after_rows(block)) < len(block):
                yield block[: len(block) - len(rest)]
            more = text.block(self._stream, size)
            if rest and not (more and len(rest) < LONGEST_ROW and self._syntax.may_go_on(rest)):
                self._refuse(rest, 0, "opens a quote that does not close at the end of a cell")

    def _parsed(self, block: str, width: int) -> Batch:
        table, row = self._syntax.parse(block, width)
        if table is None:
            fault = f"has {row.actual_columns:,} cells, where the first has {width:,}"
            self._refuse(block, f"\n{block}".find(f"\n{row.text}\n"), fault)
        if (mark := self._syntax.separator) == self.separator:
            return list(table.columns)
        return [pc.replace_substring(column, mark, self.separator) for column in table.columns]

    def _line_of(self, block: str, place: int) -> int:
        return self._lines_read + block.count("\n", 0, place) + 1

    def _refuse(self, block: str, place: int, fault: str) -> NoReturn:
        mark = self.separator
        line = block[place:].partition("\n")[0].replace(self._syntax.separator, mark)
        remedies = {
            "\\": "--escape '\\' if backslashes escape",
            f"{mark}'": '--quote "\'" if apostrophes quote',
            f'{mark} "': f"--sep '{mark} ' if a space follows each separator",
            '"': "--quote none if quotes are plain text",
        }
        advice = ", or ".join(remedy for sign, remedy in remedies.items() if sign in mark + line)
        raise ReadError(
            f"line {self._line_of(block, place)} {fault}: {brief(line.strip())}",
            f"Correct it, or give {advice or '--skip for a title, or --sep for the separator'}.",
        )


def _widened(header: Batch, rows: Batch, line: int) -> Batch:
    """With an empty name for a closing separator, or for the names of rows that R writes."""
    nameless = [pa.chunked_array([[""]])]
    if (spare := len(header) - len(rows)) > 0:
        warnings.warn(f"the rows end before the last {spare:,} of the columns", stacklevel=1)
        return header
    if pc.all(pc.equal(pc.utf8_trim_whitespace(rows[-1]), "")).as_py():
        return header + nameless
    if len(rows[0].unique()) < len(rows[0]):
        raise ReadError(f"line {line} and others have one cell more than the header")
    warnings.warn("the header is one name short, so the first cells name the rows", stacklevel=1)
    return nameless + header
