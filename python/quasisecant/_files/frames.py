"""pandas, polars and Arrow frames, and lists of dicts, as tables."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from quasisecant._files.table import Table, decoded

# Up to this many rows, Python objects cost less than a call into Arrow for each column.
_FEW_ROWS = 16
_OF_CATEGORIES = "Categorical", "Enum"  # In polars.


def table_of(X: Any) -> Table:
    if isinstance(X, Table):
        return X
    if isinstance(X, list | tuple) and all(isinstance(record, Mapping) for record in X):
        return Table.of_records(X)
    if isinstance(X, pa.Table | pa.RecordBatch):
        table = Table.of_arrow(X)
        table.is_categorical = lambda i: pa.types.is_dictionary(X.schema.types[i])
    elif hasattr(type(X), "get_column"):
        table = Table(X.columns, len(X), lambda i: _of_polars(X.to_series(i)))
        table.is_categorical = lambda i: type(X.to_series(i).dtype).__name__ in _OF_CATEGORIES
    elif hasattr(type(X), "iat") and X.ndim == 2:
        table = _of_pandas(X)
        table.is_categorical = lambda i: X.iloc[:, i].dtype.name == "category"
    else:
        raise ValueError(
            "this model reads a pandas, polars or Arrow data frame, or a list of dicts, "
            f"not a {type(X).__name__}{_advice(X)}"
        )
    return table


def _advice(X: Any) -> str:
    if isinstance(X, Mapping):
        return "; put one record in a list"
    if isinstance(X, list | tuple):
        return " of other values; give each a column's name, as in [{'text': value}]"
    for method in "compute", "collect", "to_frame":
        if hasattr(type(X), method):
            return f" of {type(X).__module__.partition('.')[0]}; call its {method}() first"
    return ""


def _of_polars(series: Any) -> Any:
    return series.to_list() if series.dtype.is_object() else decoded(series.to_arrow())


def _of_pandas(frame: Any) -> Table:
    names = [str(name) for name in frame.columns.tolist()]
    if len(frame) <= _FEW_ROWS and all(map(_survives_as_object, frame.dtypes.tolist())):
        columns = frame.to_numpy(object).T.tolist()
        return Table(names, len(frame), columns.__getitem__)
    return Table(names, len(frame), lambda i: _of_series(frame.iloc[:, i]))


def _survives_as_object(dtype: Any) -> bool:
    """A narrow float, for one, would gain digits that it does not have."""
    if isinstance(dtype, np.dtype):
        return dtype.kind in "iubO" or dtype == np.float64
    return dtype.name in ("str", "string")


def _of_series(series: Any) -> Any:
    """Objects stay objects, since Arrow would force one type on them."""
    series = series.sparse.to_dense() if hasattr(series, "sparse") else series
    if series.dtype != np.dtype(object):
        with suppress(pa.ArrowException, TypeError):
            values = decoded(pa.array(series))
            if not isinstance(values.type, pa.BaseExtensionType):
                return values
    return series.tolist()
