"""Tables as batches of one source: joined, thinned and measured."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from quasisecant._data.types import Floats, Indices
from quasisecant._files.cells import comparable
from quasisecant._files.table import Table

# The size of Python's objects is judged by so many, and each takes a pointer besides.
_PROBED, _PER_OBJECT = 100, 8


def joined(tables: Sequence[Table]) -> Table:
    """Their rows in turn, under the columns of the last, which has all keys of records."""
    if len(tables) == 1:
        return tables[0]
    last = tables[-1]
    parts = [with_names(table, last.names).columns for table in tables]
    whole = last.holding([_chained(column) for column in zip(*parts, strict=True)])
    whole.offset = tables[0].offset
    if last.numbering.rows is not None:
        rows = np.concatenate([table.numbering.rows for table in tables])
        whole.numbering = last.numbering._replace(rows=rows)
    return whole


def _chained(parts: Sequence[Any]) -> Any:
    """Files may differ in a column's type. Each cell then keeps its own."""
    types = {list if isinstance(part, list) else part.type for part in parts}
    if len(types) == 1 and list not in types:
        chunks = [chunk for part in parts for chunk in pa.chunked_array(part).chunks]
        return pa.chunked_array(chunks, *types)
    lists = (part if isinstance(part, list) else comparable(part).to_pylist() for part in parts)
    return [value for values in lists for value in values]


def with_names(table: Table, names: list[str]) -> Table:
    """With these columns in this order. One that it lacks is empty."""
    if table.names == names:
        return table
    own = dict(zip(table.names, table.columns, strict=True))
    return table.holding([own.get(name, [None] * len(table)) for name in names], names)


def sample(table: Table, rows: Indices) -> Table:
    """A copy of these rows of a batch. Messages still give their numbers in the source."""
    taken = table.holding([table.cells(i).take(rows).values for i in range(len(table.names))])
    numbers = table.offset + rows if table.numbering.rows is None else table.numbering.rows[rows]
    taken.offset, taken.numbering = 0, table.numbering._replace(rows=numbers)
    return taken


def tosses(table: Table, seed: int) -> Floats:
    """A random number from 0 to 1 for each row, which depends on its place in the source alone."""
    return np.random.Generator(np.random.PCG64(seed).advance(table.offset)).random(len(table))


def sliced(table: Table, start: int, stop: int) -> Table:
    part = table.holding([column[start:stop] for column in table.columns])
    part.offset = table.offset + start
    return part


def size(table: Table) -> int:
    """About the bytes that its cells take."""
    return sum(map(_size, table.columns))


def _size(values: Any) -> int:
    if not isinstance(values, list):
        return int(values.nbytes)
    probed = values[:: len(values) // _PROBED + 1]
    return len(values) * (_PER_OBJECT + sum(map(sys.getsizeof, probed)) // max(len(probed), 1))
