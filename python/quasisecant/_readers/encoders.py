"""The preprocessing that a model from the command line carries."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from quasisecant._data import matrix
from quasisecant._readers.cells import brief
from quasisecant._readers.columns import KINDS, Category, Column, Entries
from quasisecant._readers.table import Table

# Features are dense while there are at most this many for each column of the table.
_DENSE = 3


class Encoder(ABC):
    """A pipeline step that was learned from a training file, and is fixed from then on."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Change nothing."""
        return self

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features."""

    @abstractmethod
    def transform(self, X: Any) -> Any:
        """The features of each row."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_json(cls, stored: dict[str, Any]) -> Self: ...


@dataclass(frozen=True, repr=False)
class TableEncoder(Encoder):
    """Scales numbers and expands categories. It finds the columns of a frame by name."""

    columns: list[Column]
    names: list[str]
    """All columns of the training file, in order."""
    target: str
    header: bool
    """Whether the training file named its columns."""

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    def transform(self, X: Any) -> Any:
        table = X if isinstance(X, Table) else Table.of_frame(X)
        if not (self.header or isinstance(X, Table) or set(table.names) <= set(self.names)):
            self.name_by_position(table)
        places = self._places(table)
        rows, count = len(table), len(self.columns)
        if not rows:
            raise ValueError("the table has no rows")
        if self.width <= _DENSE * count:
            X = np.zeros((rows, self.width))
            for values, features in self._entries(table, places):
                X[np.arange(rows), features] = values
            return X
        index = np.int32 if max(rows * count, self.width) < 2**31 else np.int64
        data, indices = np.empty((rows, count)), np.empty((rows, count), index)
        for i, entries in enumerate(self._entries(table, places)):
            data[:, i], indices[:, i] = entries
        starts = count * np.arange(rows + 1, dtype=index)
        return sparse.csr_array((data.ravel(), indices.ravel(), starts), (rows, self.width))

    def _places(self, table: Table) -> list[int]:
        found = {column.name: table.find(column.name) for column in self.columns}
        if absent := [name for name, place in found.items() if place is None]:
            raise ValueError(
                f"the columns {brief(absent)} are absent, and the table has {brief(table.names)}. "
                "If those are not its names, see --no-header, --skip and --sep."
            )
        places = [place for place in found.values() if place is not None]
        if len(set(places)) < len(places):
            raise ValueError("of the columns whose names differ only in letter case, one is absent")
        return places

    def _entries(self, table: Table, places: list[int]) -> Iterator[Entries]:
        first = 0
        for column, place in zip(self.columns, places, strict=True):
            values, offsets = column.entries(table, place)
            yield values, first + offsets
            first += column.width

    def name_by_position(self, table: Table) -> None:
        """Give a table the training file's names. It may lack the target."""
        names = self.names
        if len(table.names) == len(names) - 1:
            names = [name for name in names if name != self.target]
        if len(table.names) != len(names):
            raise ValueError(
                "without a header on both sides, columns match by position; but the training "
                f"file had {len(self.names)} with its target, and this one has {len(table.names)}"
            )
        table.rename(names)

    def to_json(self) -> dict[str, Any]:
        kinds = {kind: name for name, kind in KINDS.items()}
        columns = [{"kind": kinds[type(column)], **asdict(column)} for column in self.columns]
        return {
            "kind": "table",
            "columns": columns,
            "names": self.names,
            "target": self.target,
            "header": self.header,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        columns = [KINDS[fields.pop("kind")](**fields) for fields in stored["columns"]]
        names, target = stored["names"], stored["target"]
        levels = [column.levels for column in columns if isinstance(column, Category)]
        for texts in names, [target], [column.name for column in columns], *levels:
            if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
                raise ValueError(f"names and levels must be text, got {brief(texts)}")
        return cls(columns, names, target, stored["header"])

    def __repr__(self) -> str:
        return f"TableEncoder({[column.name for column in self.columns]})"


@dataclass(frozen=True, repr=False, eq=False)
class SparseEncoder(Encoder):
    """Keeps the columns that training saw, and divides each by its largest size there.

    Column j of a matrix is index j + `index_base` of a LIBSVM file.
    """

    index_base: int
    columns: NDArray[np.int64]
    scales: NDArray[np.float64]

    @classmethod
    def learn(cls, X: Any, index_base: int) -> Self:
        columns, places = np.unique(X.indices, return_inverse=True)
        sizes = np.zeros(len(columns))
        np.maximum.at(sizes, places, np.abs(X.data))
        return cls(index_base, columns.astype(np.int64), np.where(sizes > 0, sizes, 1.0))

    @property
    def width(self) -> int:
        return len(self.columns)

    def transform(self, X: Any) -> Any:
        X = matrix.as_sparse(matrix.checked(X))
        places = np.searchsorted(self.columns, X.indices).clip(max=self.width - 1)
        seen = self.columns[places] == X.indices
        if not seen.all():
            warnings.warn(
                f"{len(np.unique(X.indices[~seen])):,} columns that training never saw are "
                f"ignored; they hold {1 - seen.mean():.2%} of the entries",
                stacklevel=2,
            )
        places, starts = places[seen], np.append(0, np.cumsum(seen))[X.indptr]
        entries = X.data[seen] / self.scales[places], places, starts
        return sparse.csr_array(entries, (X.shape[0], self.width))

    def to_json(self) -> dict[str, Any]:
        arrays = {
            "indices": (self.columns + self.index_base).tolist(),
            "scales": self.scales.tolist(),
        }
        return {"kind": "libsvm", "index_base": self.index_base, **arrays}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        base, scales = stored["index_base"], np.array(stored["scales"], np.float64)
        columns = np.array(stored["indices"], np.int64) - base
        ascending = (np.diff(columns, prepend=-1) > 0).all()
        if not (base in (0, 1) and ascending and scales.shape == columns.shape and all(scales > 0)):
            raise ValueError("its indices do not ascend from the base, each with a positive scale")
        return cls(base, columns, scales)

    def __repr__(self) -> str:
        return f"SparseEncoder({self.width} columns, index_base={self.index_base})"


ENCODERS: dict[str, type[Encoder]] = {"table": TableEncoder, "libsvm": SparseEncoder}
