"""How each database turns a cell into a number, an instant or a text. sqlglot does all the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlglot import exp

from quasisecant._files.spelling import as_number
from quasisecant._sql.syntax import Node, formula, literal, real

# All that Python strips from a cell. The last is the ideographic space.
_SPACES = " || ".join(f"CHR({code})" for code in range(0x3001) if chr(code).isspace())
_EPOCH = "EXTRACT(EPOCH FROM cell)"
_MICROSECONDS = "UNIX_MICROS(CAST(cell AS TIMESTAMP)) / 1e6"
# SQLite reads any text as 0, and has no way to raise an error but such a wrong call.
_SQLITE_ERROR = "JSON_TYPE(JSON_OBJECT(), message || cell)"


class Dialect(NamedTuple):
    name: str
    seconds: str
    """The formula, in this dialect, for the seconds from 1970 in UTC to a typed `cell`."""
    is_tested: bool = False
    inlines_steps: bool = False
    """Whether it copies a step's formulas into each of their uses, unless it has an OFFSET."""
    marks: Sequence[str] = ()
    """The texts that are a missing value to the model."""

    def _is_missing(self, cell: Node) -> Node:
        text = formula("LOWER(TRIM(COALESCE(CAST(cell AS TEXT), '')))", cell=cell)
        return exp.In(this=text, expressions=list(map(literal, self.marks)))

    @property
    def has_booleans(self) -> bool:
        return self.name not in ("sqlite", "mysql")

    def number(self, cell: Node, column: str, must_be_typed: bool) -> Node:
        """NULL for a missing value. Any other cell that is no number is an error."""
        if self.name == "sqlite":
            is_number = "TYPEOF(cell) <> 'text'" if must_be_typed else "CAST(cell AS DOUBLE) = cell"
            value = f"CASE WHEN {is_number} THEN CAST(cell AS DOUBLE) ELSE {_SQLITE_ERROR} END"
        else:
            value = "-(-cell)" if must_be_typed else "cell"
            # As in Python, a float32 goes through its text, so that 0.1 stays at its bin's edge.
            value = f"CAST({f'CAST({value} AS TEXT)' if self.is_tested else value} AS DOUBLE)"
        message = literal(f"column {column!r} has a cell that is no number: ")
        text = f"CASE WHEN is_missing THEN NULL ELSE {value} END"
        for mark in map(as_number, self.marks):
            text = text if mark is None else f"NULLIF({text}, {real(mark)})"
        return formula(text, cell=cell, is_missing=self._is_missing(cell), message=message)

    def instant(self, cell: Node, column: str, is_time_of_day: bool) -> Node:
        if self.name == "duckdb" and not is_time_of_day:
            # For a timestamp that is not in microseconds, DuckDB 2.0 takes the range of the epochs
            # to be a thousand times too high, and decides comparisons by it. A sum hides the range.
            cell = formula("cell + INTERVAL '0' SECOND", cell=cell)
        seconds = formula(self.seconds, self.name, cell=cell)
        if self.name != "sqlite":
            return formula("CAST(seconds AS DOUBLE)", seconds=seconds)
        # SQLite has no type for times. It reads ISO texts, and puts a lone time on a day in 2000.
        shape, origin = ("__:__%", 946_684_800) if is_time_of_day else ("____-__-__%", 0)
        text = (
            f"CASE WHEN is_missing THEN NULL WHEN cell LIKE '{shape}' AND seconds IS NOT NULL "
            f"THEN seconds - {origin} ELSE {_SQLITE_ERROR} END"
        )
        message = literal(f"column {column!r} has a cell that is no ISO date or time: ")
        return formula(
            text, cell=cell, is_missing=self._is_missing(cell), seconds=seconds, message=message
        )

    def duration(self, cell: Node, column: str) -> Node:
        """In seconds. Where there is no type for it, the column must count them."""
        if self.seconds == _EPOCH:
            return self.instant(cell, column, is_time_of_day=False)
        return self.number(cell, column, must_be_typed=False)

    def text(self, cell: Node) -> Node:
        """Without its padding, and empty for NULL."""
        padding = f", {_SPACES}" if self.is_tested else ""
        return formula(f"TRIM(COALESCE(CAST(cell AS TEXT), ''){padding})", cell=cell)

    def key(self, text: str) -> str:
        """The formula that a level is looked up by. MySQL would take an é for an e."""
        return f"CAST(LOWER({text}) AS BINARY)" if self.name == "mysql" else f"LOWER({text})"

    def edge(self, point: float) -> str:
        """That of a bin, on which rows may lie. SQLite may misread a number in its last bit."""
        is_exact = self.name != "sqlite" or point.is_integer()
        return real(point if is_exact else point - 2 * abs(np.spacing(point)))


DIALECTS = {
    dialect.name: dialect
    for dialect in [
        Dialect("duckdb", _EPOCH, is_tested=True),
        Dialect("postgres", _EPOCH, is_tested=True, inlines_steps=True),
        Dialect(
            "sqlite",
            "(STRFTIME('%s', cell) + (STRFTIME('%f', cell) - STRFTIME('%S', cell)))",
            is_tested=True,
            inlines_steps=True,
        ),
        Dialect("bigquery", _MICROSECONDS),
        Dialect("databricks", _MICROSECONDS),
        Dialect("mysql", "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', cell) / 1e6"),
        Dialect("redshift", _EPOCH),
        Dialect("snowflake", "DATE_PART(EPOCH_MICROSECOND, cell) / 1e6"),
        Dialect("spark", _MICROSECONDS),
        Dialect("trino", "TO_UNIXTIME(CAST(cell AS TIMESTAMP))"),
    ]
}
