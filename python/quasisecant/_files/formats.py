"""Parquet, JSON Lines and workbooks. A library reads each."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from quasisecant._files import delimited, text
from quasisecant._files.errors import ReadError
from quasisecant._files.spelling import brief, spell
from quasisecant._files.table import Table

_PARQUET_ROWS = 16_384


def parquet(path: Path, whole: bool) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    try:
        if path.is_dir():
            yield from map(Table.of_arrow, _parts(path, whole))
            return
        with _seekable(path) as stream, ParquetFile(stream, pre_buffer=False) as file:
            batches = [file.read()] if whole else file.iter_batches(_PARQUET_ROWS)
            yield from map(Table.of_arrow, batches)
    except (pa.ArrowException, OSError) as error:
        raise ReadError(
            f"cannot read {str(path)!r} as parquet", f"See --format. {error}"
        ) from error


def _parts(folder: Path, whole: bool) -> Iterator[Any]:
    """The files in the order of their numbers, with the columns that subfolders name."""
    from pyarrow import dataset

    root = str(folder.absolute())
    found = dataset.dataset(root, format="parquet", partitioning="hive")
    parts = sorted(found.get_fragments(), key=lambda part: _natural(part.path))
    schemas = [found.schema, *(part.physical_schema for part in parts)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    tables = (part.to_table(schema=schema) for part in parts)
    return iter([pa.concat_tables(tables)]) if whole and parts else tables


def _natural(name: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def _seekable(path: Path) -> Any:
    if path.is_file() and path.suffix.lower() != ".gz":
        return path.open("rb")
    with text.binary(path) as stream:
        return io.BytesIO(stream.read())


def json_lines(stream: TextIO, whole: bool) -> Iterator[Table]:
    number, keys = 0, list[str]()
    while block := text.block(stream, -1 if whole else None):
        records = []
        for line in io.StringIO(block, "\n"):
            number += 1
            if line.strip():
                records.append(_record(line, number))
        table = Table.of_records(records, keys)
        keys = table.names
        yield table


def _record(line: str, number: int) -> dict[str, Any]:
    """Python's `json` also reads the NaN that it writes."""
    try:
        if isinstance(record := json.loads(line), dict):
            return record
        cause = "each line holds one"
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", str(error))
    raise ValueError(f"line {number} is not a JSON object ({cause}): {brief(line.strip())}")


@contextmanager
def opened_workbook(path: Path) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with _seekable(path) as stream:
            yield CalamineWorkbook.from_filelike(stream)
    except CalamineError as error:
        raise ReadError(
            f"cannot read {str(path)!r} as a workbook", f"See --format. {error}"
        ) from error


def worksheet(path: Path, sheet: str | None, skip: int) -> delimited.Batch:
    """The texts of its cells, as a CSV file would hold them."""
    with opened_workbook(path) as workbook:
        found = workbook.get_sheet_by_name(_sheet(workbook.sheet_names, sheet))
    above = found.start[0] if found.start else 0
    rows = found.to_python()[max(skip - above, 0) :]
    columns = [
        pa.chunked_array([[_shown(cell) for cell in cells]], pa.string())
        for cells in zip(*rows, strict=True)
    ]
    batch, blank = delimited.without_blank_rows(columns)
    delimited.warn_of_blank_rows(blank)
    return batch


def _sheet(names: list[str], wanted: str | None) -> str:
    if wanted is None and len(names) > 1:
        message = f"of the sheets {brief(names)}, the first is read; --sheet picks another"
        warnings.warn(message, stacklevel=1)
    if not names or wanted not in (None, *names):
        raise ValueError(f"there is no sheet {wanted!r}; the sheets are {brief(names)}")
    return wanted or names[0]


def _shown(cell: Any) -> str:
    """A workbook stores every number as a float."""
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return spell(int(cell) if whole else cell)
