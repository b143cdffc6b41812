"""Tables of cells, held by DuckDB.

Columns go by position in every query, and all else is a bound parameter, so no text of a user's
is ever SQL.
"""

import glob
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from quasisecant._readers.cells import Levels, brief

# Types that give the same number directly as through their text. FLOAT does not.
_EXACT = frozenset({"DOUBLE", "BIGINT", "INTEGER", "SMALLINT", "TINYINT"})
_BLANK = r"[\s\x{a0}]*"
_WHOLE_ROW = "concat(*COLUMNS(*))"


class Table:
    """Named columns. Messages count rows from 1, below the header and without the blank ones."""

    def __init__(self, query: str, parameters: dict[str, Any], frame: Any = None) -> None:
        import duckdb

        self.decimal = "."
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})
        self._database.execute("SET enable_progress_bar = false")
        if frame is not None:
            self._database.register("frame", frame)
        self._database.execute(f"CREATE TABLE cells AS {query}", parameters)
        cells = self._database.table("cells")
        self._types = [str(kind) for kind in cells.types]
        self._kept: NDArray[np.intp] = np.arange(len(cells))
        self.rename(cells.columns)

    @classmethod
    def of_frame(cls, frame: Any) -> Self:
        if not hasattr(frame, "columns"):
            raise ValueError(f"this model reads a data frame, not a {type(frame).__name__}")
        return cls("FROM frame", {}, frame)

    @classmethod
    def of_parquet(cls, path: Path) -> Self:
        """All columns but the unnamed index that pandas adds."""
        query = (
            "SELECT COLUMNS(lambda name: NOT starts_with(name, '__index_level_')) "
            "FROM read_parquet($path, hive_partitioning = false)"
        )
        return cls(query, {"path": _literal(path)})

    @classmethod
    def of_text(cls, path: Path, sep: str | None, skip: int) -> Self:
        """Every line is a row, the header too. DuckDB finds the dialect, but may drop no line."""
        options = {
            "header": False,
            "all_varchar": True,
            "comment": "",
            "skip": skip,
            "hive_partitioning": False,
            "sample_size": -1,  # The first quoted cell can come late.
            "store_rejects": True,  # Else one ragged line makes the whole file a single column.
            **({} if sep is None else {"sep": sep}),
        }
        table = cls._of_csv(path, options)
        if spanning := table._spanning_rows():
            # DuckDB can take the apostrophes of two rows for the quotes of one cell.
            del table
            table = cls._of_csv(path, options | {"quote": '"'})
            spanning = table._spanning_rows()
        table.rename([unnamed(i) for i in range(len(table.names))])
        table._refuse_ragged_lines()
        table._drop_blank_rows()
        if spanning:
            message = f"rows with a quoted cell that spans several lines: {spanning:,}"
            warnings.warn(message, stacklevel=1)
        return table

    @classmethod
    def _of_csv(cls, path: Path, options: dict[str, Any]) -> Self:
        arguments = ", ".join(f"{name} = ${name}" for name in options)
        return cls(f"FROM read_csv($path, {arguments})", {"path": _literal(path), **options})

    def __len__(self) -> int:
        return len(self._kept)

    def rename(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            self._places.setdefault(name.strip().casefold(), []).append(place)

    def first_row(self) -> list[str]:
        query = "FROM cells LIMIT 1 OFFSET $1"
        row = self._database.execute(query, [int(self._kept[0])]).fetchall()[0]
        return [(cell or "").strip() for cell in row]

    def take_header(self) -> list[str]:
        """Name the columns by the first row, and give its cells."""
        header, self._kept = self.first_row(), self._kept[1:]
        self.rename([cell or name for cell, name in zip(header, self.names, strict=True)])
        return header

    def find(self, name: str) -> int | None:
        """The column of this name or, failing that, of this name in another letter case."""
        alike = self._places.get(name.strip().casefold(), [])
        found = [place for place in alike if self.names[place] == name] or alike
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are named {name!r}; rename all but one")
        return found[0] if found else None

    def levels(self, column: int) -> Levels:
        return Levels.of(self._fetch(_text(column)))

    def numbers(self, column: int) -> tuple[NDArray[np.float64], Levels]:
        """Each cell's number or NaN, and the texts of the cells that gave NaN."""
        plain = f"#{column + 1}"
        if self._types[column] not in _EXACT:
            # The cast takes spaces as padding, and must not take 1_000.
            plain = f"replace(replace({_text(column)}, chr(160), ' '), '_', '?')"
        if self.decimal == ",":
            plain = f"replace(replace({plain}, '.', '?'), ',', '.')"
        values = self._fetch(f"coalesce(try_cast({plain} AS DOUBLE), 'nan')")
        others = ~np.isfinite(values)
        values[others] = np.nan
        return values, Levels.of(self._fetch(_text(column))[others] if others.any() else ())

    def _fetch(self, expression: str) -> NDArray[Any]:
        query = f"SELECT {expression} AS cell FROM cells"
        return np.asarray(self._database.execute(query).fetchnumpy()["cell"])[self._kept]

    def _refuse_ragged_lines(self) -> None:
        query = (
            "SELECT line, error_type, csv_line FROM reject_errors "
            "WHERE NOT regexp_full_match(csv_line, $1) ORDER BY line LIMIT 1"
        )
        for line, fault, text in self._database.execute(query, [_BLANK]).fetchall():
            raise ValueError(
                f"line {line} has {fault.lower()}, where the first has {len(self.names)}: "
                f"{brief(text.strip())}. Correct it, or give --skip for the lines of a title above "
                "the header, or --sep for the separator."
            )

    def _drop_blank_rows(self) -> None:
        blank = self._fetch(f"regexp_full_match({_WHOLE_ROW}, '{_BLANK}')")
        if blank.any():
            warnings.warn(f"blank rows, skipped and not counted: {blank.sum():,}", stacklevel=1)
        self._kept = self._kept[~blank]

    def _spanning_rows(self) -> int:
        """The number of rows in which a quote may have swallowed others."""
        return int(self._fetch(f"contains({_WHOLE_ROW}, chr(10))").sum())


def unnamed(column: int) -> str:
    return f"column{column + 1}"


def _text(column: int) -> str:
    return f"coalesce(#{column + 1}::VARCHAR, '')"


def _literal(path: Path) -> str:
    """DuckDB would expand a pattern, and fetch a URL."""
    return glob.escape(str(path.absolute()))
