"""Named columns of cells, from any file or frame."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quasisecant._files.cells import Cells, Numbering
from quasisecant._files.spelling import Dialect, brief, folded, spell

MOST_COLUMNS = 100_000
# Rows of a file: for each column, an Arrow array of texts, or a list of a workbook's values.
Batch = list[Any]
# The days from 1970 to the first and last that Python's dates hold.
_DAYS = -719_162, 2_932_896
# What pandas and Dask call an index without a name, as they save it and as they read it back.
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0(\.\d+)?")


class Table:
    """Messages count rows from 1, below the header and without the blank ones."""

    def __init__(
        self,
        names: Sequence[str],
        rows: int,
        fetch: Callable[[int], Any],
        index: Iterable[Any] = (),
    ) -> None:
        """`fetch` gives the values of a column's `Cells`, so that unused ones cost nothing."""
        require_few_columns(len(names))
        self.dialect, self.offset, self.numbering = Dialect(), 0, Numbering()
        # The share of its source that has been read with this batch, if that is known.
        self.progress: float | None = None
        # Records may leave out a key in place of a missing value.
        self.is_of_records = False
        # Whether a frame's type declares a column to hold categories.
        self.is_categorical: Callable[[int], bool] = lambda _: False
        self._rows, self._fetch, self._index = rows, fetch, set(index)
        self.rename(names)

    @classmethod
    def of_arrow(cls, table: Any) -> Self:
        """From a table or a record batch. Its metadata may name the columns of a pandas index."""
        index = (table.schema.pandas_metadata or {}).get("index_columns", ())
        named = [name for name in index if isinstance(name, str)]
        return cls(table.column_names, len(table), lambda i: decoded(table.column(i)), named)

    @classmethod
    def of_records(cls, records: Sequence[Mapping[Any, Any]], keys: Iterable[Any] = ()) -> Self:
        """A key that a record lacks is a missing value. `keys` are columns even if all lack it."""
        keys = _merged([keys, *dict.fromkeys(map(tuple, records))])
        names = [spell(str(key)) for key in keys]
        table = cls(names, len(records), lambda i: [record.get(keys[i]) for record in records])
        table.is_of_records = True
        return table

    def __len__(self) -> int:
        return self._rows

    def rename(self, names: Sequence[str]) -> None:
        """A column without a name gets that of its place."""
        self._nameless = {place for place, name in enumerate(names) if not name}
        self.names = [name or unnamed(place) for place, name in enumerate(names)]
        self._cells: dict[int, Cells] = {}
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            self._places.setdefault(folded(name.strip()), []).append(place)

    def read_as(self, dialect: Dialect) -> None:
        self.dialect, self._cells = dialect, {}

    def is_nameless(self, column: int) -> bool:
        return column in self._nameless

    def is_index(self, column: int) -> bool:
        """Whether it is the index of the frame that was saved, which CSV leaves without a name."""
        if column in self._nameless:
            return all(place in self._nameless for place in range(column))
        return self.names[column] in self._index or bool(_INDEX.fullmatch(self.names[column]))

    def find(self, name: str) -> int | None:
        """The column of this name or, failing that, of this name in another letter case."""
        alike = self._places.get(folded(name.strip()), [])
        found = [place for place in alike if self.names[place] == name] or alike
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are named {name!r}; rename all but one")
        return found[0] if found else None

    def require(self, name: str) -> int:
        if (column := self.find(name)) is None:
            raise ValueError(f"there is no column {name!r}; the columns are {brief(self.names)}")
        return column

    def cells(self, column: int) -> Cells:
        if column not in self._cells:
            where = self.dialect, self.offset, self.numbering
            self._cells[column] = Cells(self.names[column], self._fetch(column), *where)
        return self._cells[column]

    @property
    def columns(self) -> list[Any]:
        """The values of each column's `Cells`."""
        return [self.cells(place).values for place in range(len(self.names))]

    def holding(self, columns: list[Any], names: Sequence[str] | None = None) -> "Table":
        """Other values, which are read as these are. Unlike this table, it can be pickled."""
        places = range(len(self.names))
        own = ["" if self.is_nameless(place) else self.names[place] for place in places]
        table = Table(names or own, len(columns[0]), columns.__getitem__, self._index)
        table.dialect, table.offset, table.numbering = self.dialect, self.offset, self.numbering
        table.progress, table.is_of_records = self.progress, self.is_of_records
        table.is_categorical = frozenset(filter(self.is_categorical, places)).__contains__
        return table


def _merged(orders: Iterable[Iterable[Any]]) -> list[Any]:
    """All keys. A new one goes before the known key that follows it, so the last stays last."""
    merged: dict[Any, None] = {}
    for keys in orders:
        new, before = [], dict[Any, list[Any]]()
        for key in keys:
            if key not in merged:
                new.append(key)
            elif new:
                before[key], new = new, []
        if before:
            merged = {key: None for known in merged for key in (*before.get(known, ()), known)}
        merged |= dict.fromkeys(new)
        require_few_columns(len(merged))
    return list(merged)


def unnamed(column: int) -> str:
    return f"column{column + 1}"


def require_few_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise ValueError(
            f"the table has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Put a vector "
            "in one list column of a Parquet file, or sparse rows in LIBSVM text."
        )


def decoded(values: Any) -> Any:
    """An Arrow array in one of the plain types that all of Arrow's functions take."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        chunks = [each.dictionary for each in pa.chunked_array(values).chunks]
        indices = [each.indices for each in pa.chunked_array(values).chunks]
        return pa.chunked_array([decoded(d).take(i) for d, i in zip(chunks, indices, strict=True)])
    if pa.types.is_string_view(kind):
        return values.cast(pa.large_string())
    if pa.types.is_binary_view(kind):
        return values.cast(pa.large_binary())
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return values.cast(pa.decimal128(kind.precision, kind.scale))
    if pa.types.is_date32(kind) or pa.types.is_timestamp(kind):  # Databases have endless ones.
        ticks = values.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
        in_day = int(np.timedelta64(1, "D") / np.timedelta64(1, getattr(kind, "unit", "D")))
        low, high = (
            pa.scalar(min(max(d * in_day, -(2**63)), 2**63 - 1), ticks.type) for d in _DAYS
        )
        ticks = pc.max_element_wise(ticks, low, skip_nulls=False)
        return pc.min_element_wise(ticks, high, skip_nulls=False).cast(kind)
    if pa.types.is_float16(kind):
        return values.cast(pa.float32())
    if isinstance(kind, pa.FixedShapeTensorType):
        return values.cast(kind.storage_type)
    return values
