"""Parquet and JSON. A library reads each."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from quasisecant._files import text
from quasisecant._files.errors import ReadError
from quasisecant._files.spelling import brief
from quasisecant._files.table import Table

_PARQUET_ROWS = 16_384
# Formats that keep Parquet files under a log, and what gives each away.
_LOGS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


def parquet(path: Path, whole: bool) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    try:
        if path.is_dir():
            yield from map(Table.of_arrow, _parts(path, whole))
            return
        with text.seekable(path) as stream, ParquetFile(stream, pre_buffer=False) as file:
            batches = [file.read()] if whole else file.iter_batches(_PARQUET_ROWS)
            yield from map(Table.of_arrow, batches)
    except (pa.ArrowException, OSError) as error:
        raise ReadError(
            f"cannot read {str(path)!r} as parquet", f"See --format. {error}"
        ) from error


def _parts(folder: Path, whole: bool) -> Iterator[Any]:
    """The files in the order of their numbers, with the columns that subfolders name."""
    from pyarrow import dataset

    for name, pattern in _LOGS.items():
        if any(folder.glob(pattern)):
            raise ValueError(
                f"{str(folder)!r} is a table in the format {name}, whose files also hold removed "
                "rows. Export its current version as plain Parquet."
            )
    root = str(folder.absolute())
    found = dataset.dataset(root, format="parquet", partitioning="hive")
    if (first := next(found.get_fragments(), None)) is not None:
        # A folder's name is a text, even if it is 007.
        own = first.physical_schema.names
        named = [
            each if each.name in own else each.with_type(pa.string())
            for each in found.partitioning.schema
        ]
        found = dataset.dataset(
            root,
            format="parquet",
            partitioning=dataset.partitioning(pa.schema(named), flavor="hive"),
        )
    parts = sorted(found.get_fragments(), key=lambda part: _natural(part.path))
    schemas = [found.schema, *(part.physical_schema for part in parts)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    tables = (part.to_table(schema=schema) for part in parts)
    return iter([pa.concat_tables(tables)]) if whole and parts else tables


def _natural(name: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def json_lines(stream: TextIO, whole: bool) -> Iterator[Table]:
    number, keys = 0, list[str]()
    while block := text.block(stream, -1 if whole else None):
        if not number and block.lstrip().startswith("["):
            yield Table.of_records(_array(block + stream.read()))
            return
        records = []
        for line in io.StringIO(block, "\n"):
            number += 1
            if line.strip():
                records.append(_record(line, number))
        table = Table.of_records(records, keys)
        keys = table.names
        yield table


def _array(content: str) -> list[dict[str, Any]]:
    try:
        records = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the file starts as a JSON array, and is none: {error}") from error
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise ValueError(f"item {number} of the array is not a JSON object: {brief(record)}")
    return list(records)


def _record(line: str, number: int) -> dict[str, Any]:
    """Python's `json` also reads the NaN that it writes."""
    try:
        if isinstance(record := json.loads(line), dict):
            return record
        cause = "each line holds one"
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", str(error))
    raise ValueError(f"line {number} is not a JSON object ({cause}): {brief(line.strip())}")
