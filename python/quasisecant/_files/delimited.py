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
# A cell is no text if over this many of its lines, and over this share, are as wide as a row.
_LINES_BY_CHANCE, _MOSTLY = 10, 0.9


class Reader:
    """Batches of rows. The header is a row like any other."""

    def __init__(self, stream: TextIO, source: Source, has_header: bool) -> None:
        self._stream, self._source, self._has_header = stream, source, has_header
        skipped, block = len(list(islice(stream, source.skip or 0))), text.block(stream)
        self._first = re.sub(r"\A\s*\n", "", block)
        self._lines_read = skipped + block.count("\n") - self._first.count("\n")
        self.separator = source.separator or max(",", *_SEPARATORS, key=self._merit)
        self._syntax = self._syntax_of(self.separator)
        self._joining_line, self._has_texts_of_lines = 0, False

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

    def _layout(self) -> tuple[int, int]:
        """The cells of the first row, and of the others. A header may have more, or one less."""
        names, *below = self._widths(self.separator)
        width, count = Counter(below).most_common(1)[0] if below else (names, 0)
        require_few_columns(names)
        return names, width if self._has_header and count > 1 and 1 < width <= names + 1 else names

    def __iter__(self) -> Iterator[Batch]:
        names, width = self._layout()
        has_odd_header = names != width
        for block in self._blocks(max(text.BLOCK, syntax.PER_COLUMN * width)):
            if has_odd_header and (row := re.match(self._syntax.row, block)):
                (header, lines), block = self._parsed(row[0], names), block[row.end() :] or "\n"
                self._lines_read, has_odd_header = self._lines_read + lines, False
                yield _widened(header, self._parsed(block, width)[0], self._lines_read + 1)
            batch, lines = self._parsed(block, width)
            if lines > (rows := len(batch[0])) and self._source.quote is None:
                self._note_joined_lines(block, width)
            self._lines_read += lines
            yield batch + [pa.chunked_array([pa.repeat("", rows)])] * (names - width)
        if self._joining_line and not self._has_texts_of_lines:
            raise _in_doubt(self._joining_line)

    def _note_joined_lines(self, block: str, width: int) -> None:
        """Two stray quotes are well-formed. They show by the rows between, each of full width.

        A text of a few lines may look so by chance, but not every such text of a file.
        """
        for cell in re.finditer(self._syntax.quoted, block) if '"' in block else ():
            if "\n" not in cell[0]:
                continue
            first, *lines, last = filter(None, cell[0].split("\n"))
            are_rows = [self._syntax.could_be_row(line, width) for line in (first + last, *lines)]
            if width > 1 and sum(are_rows) > max(_LINES_BY_CHANCE, _MOSTLY * len(are_rows)):
                raise _in_doubt(self._line_of(block, cell.start()))
            if not all(are_rows):
                self._has_texts_of_lines = True
            else:
                self._joining_line = self._joining_line or self._line_of(block, cell.start())

    def _blocks(self, size: int) -> Iterator[str]:
        """The text in blocks of whole, well-formed rows."""
        rest, more = "", self._first
        while more:
            block = rest + more.replace(self.separator, self._syntax.separator)
            block += "" if block.endswith("\n") else "\n"
            if len(rest := self._syntax.after_rows(block)) < len(block):
                yield block[: len(block) - len(rest)]
            more = text.block(self._stream, size)
            if rest and not (more and len(rest) < LONGEST_ROW and self._syntax.may_go_on(rest)):
                self._refuse(rest, 0, "opens a quote that does not close at the end of a cell")

    def _parsed(self, block: str, width: int) -> tuple[Batch, int]:
        """Its rows, and the number of its lines."""
        table, lines = self._syntax.parse(block, width)
        if not isinstance(row := table, pa.Table):
            fault = f"has {row.actual_columns:,} cells, where the first has {width:,}"
            self._refuse(block, f"\n{block}".find(f"\n{row.text}\n"), fault)
        if (mark := self._syntax.separator) == self.separator:
            return list(table.columns), lines
        return [
            pc.replace_substring(column, mark, self.separator) for column in table.columns
        ], lines

    def _line_of(self, block: str, place: int) -> int:
        return self._lines_read + block.count("\n", 0, place) + 1

    def _refuse(self, block: str, place: int, fault: str) -> NoReturn:
        mark = self.separator
        line = block[place:].partition("\n")[0].replace(self._syntax.separator, mark)
        remedies = {
            "\\": "--escape '\\' if backslashes escape",
            f"{mark}'": '--quote "\'" if apostrophes quote',
            f'{mark} "': f"--sep '{mark} ' if a space follows each separator",
            '" "': "--sep ' ' if spaces part the cells",
            '"': "--quote none if quotes are plain text",
        }
        advice = ", or ".join(remedy for sign, remedy in remedies.items() if sign in mark + line)
        advice = advice or "--skip for a title, or --sep for the separator"
        raise ReadError(
            f"line {self._line_of(block, place)} {fault}: {brief(line.strip())}",
            f"Correct or remove it, or give {advice}.",
        )


def _in_doubt(line: int) -> ReadError:
    return ReadError(
        f"line {line} opens a quote that joins lines, each of which could be a row",
        "If quotes are plain text in this file, give --quote none; if not, --quote '\"'.",
    )


def _widened(header: Batch, rows: Batch, line: int) -> Batch:
    """With an empty name for a closing separator, or for the names of rows that R writes."""
    nameless = [pa.chunked_array([[""]])]
    if (spare := len(header) - len(rows)) > 0:
        warnings.warn(f"the rows end before the last {spare:,} of the columns", stacklevel=1)
        return header
    if pc.all(pc.equal(pc.utf8_trim_whitespace(rows[-1]), "")).as_py():
        return header + nameless
    are_measured = pc.any(pc.match_substring_regex(rows[0], r"^-?\d*\.\d+$")).as_py()
    if are_measured or len(rows[0].unique()) < len(rows[0]):
        raise ReadError(
            f"line {line} and others have one cell more than the header",
            "Add the missing name, or put cells that hold the separator in quotes.",
        )
    warnings.warn("the header is one name short, so the first cells name the rows", stacklevel=1)
    return nameless + header
