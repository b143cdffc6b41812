"""A model as a query. The modules below this one need sqlglot."""

from collections.abc import Sequence
from typing import Any

from quasisecant._data import extras


def to_sql(
    model: Any,
    table: str | Sequence[str],
    *,
    dialect: str = "duckdb",
    keep: str | Sequence[str] = (),
) -> str:
    """One SELECT that scores a table, with the columns that the command ``predict`` writes.

    It needs the extra "sql". A text or vector column is refused, and so is a model that is too
    large for a query.

    Parameters
    ----------
    model : Pipeline
        An `Encoder` and a classifier of this package, as `train` gives them.
    table : str or list of str
        Such as "orders" or "sales.orders". If a name holds a point itself, list the parts.
    dialect : str, default="duckdb"
        "duckdb", "postgres" or "sqlite", which are tested on those databases. Or "bigquery",
        "databricks", "mysql", "redshift", "snowflake", "spark" or "trino", which are not.
    keep : str or list of str, default=()
        Columns to copy to the result, such as a key.
    """
    extras.require("to_sql", "sql", "sqlglot")
    from quasisecant._sql.export import query_of

    parts = table.split(".") if isinstance(table, str) else list(table)
    return query_of(model, parts, dialect, [keep] if isinstance(keep, str) else list(keep))
