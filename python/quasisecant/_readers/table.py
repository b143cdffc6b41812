"""Tables as cells of text, held by DuckDB.

Columns go by position in every query, and all else is a bound parameter, so no text of a user's
is ever SQL.
"""

import glob
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

MISSING = frozenset({"", "?", "na", "n/a", "nan", "null"})
_PADDING = " \t\r\n\u00a0"


@dataclass(frozen=True)
class Levels:
    """The distinct texts of some cells, and each cell's index among them."""

    texts: list[str]
    codes: NDArray[np.intp]

    @classmethod
    def of(cls, cells: Any) -> Self:
        index: dict[str, int] = {}
        codes = np.array([index.setdefault(cell, len(index)) for cell in cells], dtype=np.intp)
        return cls(list(index), codes)

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.texts))

    @property
    def present(self) -> NDArray[np.bool_]:
        """For each text, whether it is more than a mark of a missing value."""
        return np.array([text.lower() not in MISSING for text in self.texts], dtype=bool)


class Table:
    """Named columns of unpadded cells. Messages count rows from 1, below the header."""

    def __init__(self, source: str, parameters: dict[str, Any], frame: Any = None) -> None:
        import duckdb

        self.decimal = "."
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})
        self._database.execute("SET enable_progress_bar = false")
        if frame is not None:
            self._database.register("frame", frame)
        self._database.execute(f"CREATE TABLE cells AS FROM {source}", parameters)
        self.names: list[str] = self._database.table("cells").columns
        aliases = ", ".join(f"c{i}" for i in range(len(self.names)))
        self._from = f"(SELECT rowid, * FROM cells) AS t(position, {aliases})"
        self._kept: NDArray[np.intp] = np.arange(len(self._database.table("cells")))

    @classmethod
    def of_frame(cls, frame: Any) -> Self:
        if not hasattr(frame, "columns"):
            raise ValueError(f"this model reads a data frame, not a {type(frame).__name__}")
        return cls("frame", {}, frame)

    @classmethod
    def of_parquet(cls, path: Path) -> Self:
        return cls("read_parquet($path, hive_partitioning = false)", {"path": _literal(path)})

    @classmethod
    def of_text(cls, path: Path, sep: str | None, skip: int, encoding: str) -> Self:
        """Every line is a row, the header too. DuckDB finds the dialect, but may drop no line."""
        options = {
            "header": False,
            "all_varchar": True,
            "comment": "",
            "skip": skip,
            "encoding": encoding,
            "hive_partitioning": False,
            "sample_size": -1,  # The first quoted cell can come late.
            "compression": "gzip" if path.suffix.lower() == ".gz" else "none",
            **({} if sep is None else {"sep": sep}),
        }
        arguments = ", ".join(f"{name} = ${name}" for name in options)
        table = cls(f"read_csv($path, {arguments})", {"path": _literal(path), **options})
        table.names = [f"column{i + 1}" for i in range(len(table.names))]
        table._drop_blank_rows()
        return table

    def __len__(self) -> int:
        return len(self._kept)

    def take_header(self) -> list[str]:
        """Name the columns by the first row, and give its cells."""
        cells = ", ".join(map(_text, range(len(self.names))))
        query = f"SELECT {cells} FROM {self._from} WHERE position = $1"
        header = list(self._database.execute(query, [int(self._kept[0])]).fetchall()[0])
        self.names = [cell or name for cell, name in zip(header, self.names, strict=True)]
        self._kept = self._kept[1:]
        return header

    def find(self, name: str) -> int | None:
        """The column of this name or, failing that, of this name in another letter case."""
        for same in str, str.casefold:
            found = [
                i for i, own in enumerate(self.names) if same(own.strip()) == same(name.strip())
            ]
            if len(found) > 1:
                raise ValueError(f"{len(found)} columns are named {name!r}; rename all but one")
            if found:
                return found[0]
        return None

    def texts(self, column: int) -> NDArray[np.object_]:
        return self._fetch(_text(column))

    def numbers(self, column: int) -> tuple[NDArray[np.float64], Levels]:
        """Each cell's number or NaN, and the texts of the cells that gave NaN."""
        text = _text(column)
        # Under a decimal comma, a point must fail. The cast would also take 1_000 and inf.
        plain = text if self.decimal == "." else f"translate({text}, ',.', '.,')"
        cast = f"CASE WHEN NOT contains({text}, '_') THEN try_cast({plain} AS DOUBLE) END"
        values = self._fetch(f"coalesce({cast}, 'nan')")
        values[np.isinf(values)] = np.nan
        others = np.isnan(values)
        return values, Levels.of(self.texts(column)[others] if others.any() else ())

    def _fetch(self, expression: str) -> NDArray[Any]:
        query = f"SELECT {expression} AS cell FROM {self._from}"
        return np.asarray(self._database.execute(query).fetchnumpy()["cell"])[self._kept]

    def _drop_blank_rows(self) -> None:
        blank = self._fetch(" AND ".join(f"{_text(i)} = ''" for i in range(len(self.names))))
        if blank.any():
            warnings.warn(f"blank rows, skipped and not counted: {blank.sum():,}", stacklevel=1)
        self._kept = self._kept[~blank]


def _text(column: int) -> str:
    return f"coalesce(trim(c{column}::VARCHAR, '{_PADDING}'), '')"


def _literal(path: Path) -> str:
    """DuckDB would expand a pattern, and fetch a URL."""
    return glob.escape(str(path.absolute()))


def as_number(text: str) -> float | None:
    """The value of a label or a name that is a plain number."""
    plain = re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text, re.ASCII)
    return float(text) if plain else None
