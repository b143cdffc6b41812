"""SQLite, DuckDB and PostgreSQL, each given an Arrow table and a query."""

import os
import sqlite3
from contextlib import closing
from datetime import date, time, timedelta

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

# The connection string of a server on which the tests may make temporary tables.
POSTGRES = os.environ.get("QUASISECANT_TEST_POSTGRES")
DATABASES = [
    "sqlite",
    "duckdb",
    pytest.param(
        "postgres",
        marks=pytest.mark.skipif(
            POSTGRES is None, reason="needs a PostgreSQL server, named by QUASISECANT_TEST_POSTGRES"
        ),
    ),
]
_POSTGRES_TYPES = {
    "double": "DOUBLE PRECISION",
    "float": "REAL",
    "int64": "BIGINT",
    "bool": "BOOLEAN",
    "date32": "DATE",
    "time64": "TIME",
    "duration": "INTERVAL",
    "decimal128": "NUMERIC",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def result_of(query, database, name, rows):
    """With the rows in a table of that name, and in a time zone that is not UTC."""
    run = {"sqlite": _sqlite, "duckdb": _duckdb, "postgres": _postgres}[database]
    description, found = run(query, quoted(name), rows)
    return pd.DataFrame(found, columns=[column[0] for column in description])


def _tuples(rows):
    return zip(*(column.to_pylist() for column in rows.columns), strict=True)


def _sqlite(query, name, rows):
    def stored(value):
        if isinstance(value, timedelta):
            return value.total_seconds()
        return value.isoformat() if isinstance(value, date | time) else value

    # It has no float32, so such a column arrives as it would from a CSV file.
    for place, field in enumerate(rows.schema):
        if field.type == pa.float32() or pa.types.is_decimal(field.type):
            rows = rows.set_column(place, field.name, rows[place].cast("string").cast("double"))
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE {name} ({', '.join(map(quoted, rows.column_names))})")
        marks = ", ".join("?" * rows.num_columns)
        values = ([stored(value) for value in row] for row in _tuples(rows))
        connection.executemany(f"INSERT INTO {name} VALUES ({marks})", values)
        cursor = connection.execute(query)
        return cursor.description, cursor.fetchall()


def _duckdb(query, name, rows):
    with duckdb.connect(config={"threads": 2}) as connection:
        connection.execute("SET TimeZone = 'Asia/Kolkata'")
        connection.register("arriving", rows)
        connection.execute(f"CREATE TABLE {name} AS SELECT * FROM arriving")
        cursor = connection.execute(query)
        return cursor.description, cursor.fetchall()


def _postgres(query, name, rows):
    import psycopg

    def type_of(kind):
        if pa.types.is_timestamp(kind):
            return "TIMESTAMPTZ" if kind.tz else "TIMESTAMP"
        return _POSTGRES_TYPES.get(str(kind).partition("[")[0].partition("(")[0], "TEXT")

    columns = ", ".join(f"{quoted(field.name)} {type_of(field.type)}" for field in rows.schema)
    with psycopg.connect(POSTGRES, client_encoding="utf8") as connection:
        connection.execute("SET TimeZone = 'Asia/Kolkata'")
        connection.execute(f"CREATE TEMPORARY TABLE {name} ({columns})")
        with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in _tuples(rows):
                copy.write_row(row)
        cursor = connection.execute(query)
        return cursor.description, cursor.fetchall()
