"""Parquet and JSON. A library reads each."""

import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from quasisecant._files import text
from quasisecant._files.errors import ReadError
from quasisecant._files.frames import table_of
from quasisecant._files.options import natural_order
from quasisecant._files.spelling import Dialect, brief
from quasisecant._files.table import Table

_PARQUET_ROWS = 32_768
# Arrow's scanners would otherwise read far ahead of a slower consumer.
_SCAN = {"batch_size": _PARQUET_ROWS, "batch_readahead": 1, "fragment_readahead": 1}
_CHECK = {"page_checksum_verification": True}
# Formats that keep Parquet files under a log, and what gives each away.
_LOGS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


def parquet(path: Path) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    try:
        if path.is_dir():
            yield from _of_folder(path)
            return
        with text.seekable(path) as stream, ParquetFile(stream, pre_buffer=False, **_CHECK) as file:
            yield from _tables(file.iter_batches(_PARQUET_ROWS), file.metadata.num_rows)
    except (pa.ArrowException, OSError) as error:
        raise ReadError(
            f"cannot read {str(path)!r} as parquet", f"See --format. {error}"
        ) from error


def _tables(batches: Iterable[Any], rows: int) -> Iterator[Table]:
    read = 0
    for table in map(Table.of_arrow, batches):
        read += len(table)
        table.progress = read / max(rows, 1)
        yield table


def of_dataset(dataset: Any, dialect: Dialect) -> Iterator[Table]:
    """An Arrow dataset. As in a frame, the type of a column may declare categories."""
    offset = 0
    for table in filter(len, map(table_of, dataset.to_batches(**_SCAN))):
        table.dialect, table.offset = dialect, offset
        offset += len(table)
        yield table
    if not offset:
        raise ValueError("the table has no rows")


def _of_folder(folder: Path) -> Iterator[Table]:
    """The files in the order of their numbers, with the columns that subfolders name."""
    from pyarrow import dataset

    for name, pattern in _LOGS.items():
        if any(folder.glob(pattern)):
            raise ValueError(
                f"{str(folder)!r} is a table in the format {name}, whose files also hold removed "
                "rows. Export its current version as plain Parquet."
            )
    root, options = str(folder.absolute()), dataset.ParquetFragmentScanOptions(**_CHECK)
    found = dataset.dataset(root, format="parquet", partitioning="hive")
    # A folder's name is a text, even if it is 007.
    own: list[str] = next((part.physical_schema.names for part in found.get_fragments()), [])
    keys = [k if k.name in own else k.with_type(pa.string()) for k in found.partitioning.schema]
    by_folder = dataset.partitioning(pa.schema(keys), flavor="hive")
    found = dataset.dataset(root, format="parquet", partitioning=by_folder)
    parts = sorted(found.get_fragments(), key=lambda part: natural_order(part.path))
    fields = defaultdict(list)
    for schema in found.schema, *(part.physical_schema for part in parts):
        for field in schema:
            fields[field.name].append(field)
    schema = pa.schema(map(_common_field, fields.values()), found.schema.metadata)
    scan = _SCAN | {"schema": schema, "fragment_scan_options": options}
    batches = (batch for part in parts for batch in part.to_batches(**scan))
    return _tables(batches, sum(part.metadata.num_rows for part in parts))


def _common_field(fields: list[Any]) -> Any:
    """Where the files' types of a column have none in common, its cells are read as texts."""
    schemas = [pa.schema([field]) for field in dict.fromkeys(fields)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")[0]
    except pa.ArrowException:
        return pa.field(fields[0].name, pa.large_string())


def json_lines(stream: TextIO, keys: Sequence[str]) -> Iterator[Table]:
    """Each table has the keys of those before it, and these."""
    number = 0
    while block := text.block(stream):
        if not number and block.lstrip().startswith("["):
            yield Table.of_records(_array(block + stream.read()), keys)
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
