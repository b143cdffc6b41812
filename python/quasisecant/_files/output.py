"""Where a command's results go: standard output or a file, as CSV or Parquet."""

import io
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from quasisecant._files import csv_text
from quasisecant._files.atomic import replacing
from quasisecant._files.cells import Cells, is_text
from quasisecant._files.errors import UsageError

# A column is a NumPy or Arrow array, or the cells of an input.
Columns = Mapping[str, Any] | list[tuple[str, Any]]

_BATCH = 65_536
_NOT_WRITTEN = ".gz", ".json", ".jsonl", ".ndjson", ".ods", ".tsv", ".xls", ".xlsx"


def require_apart(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    named = [path.resolve() for path in outputs if path is not None and str(path) != "-"]
    if len(set(named)) < len(named):
        raise UsageError("two outputs name one file")
    existing = [path for path in inputs if path.exists()]
    for output in filter(Path.is_file, named):
        if any(place.samefile(each) for place in (output, *output.parents) for each in existing):
            raise UsageError("the output would overwrite an input")


@contextmanager
def destination(path: Path | None) -> Iterator[BinaryIO]:
    """Nothing arrives unless the block succeeds. Open it first, so a bad path costs no time."""
    if path is not None and str(path) != "-":
        with replacing(path) as stream:
            yield stream
        return
    with TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", write_through=False)
        with io.TextIOWrapper(spool, "utf-8", newline="") as text:
            shutil.copyfileobj(text, sys.stdout)
        sys.stdout.flush()


class Sheet:
    """An output table, which takes its rows in batches."""

    def __init__(self, stream: BinaryIO, parquet: bool, closing: ExitStack) -> None:
        self._stream, self._parquet, self._closing = stream, parquet, closing
        self._writer: Any = None
        self._has_header = False

    def write(self, columns: Columns) -> None:
        names, values = zip(
            *columns.items() if isinstance(columns, Mapping) else columns, strict=True
        )
        if self._parquet:
            return self._write_parquet(pa.table([_typed(each) for each in values], list(names)))
        if not self._has_header:
            self._stream.write(csv_text.lines(pa.array([name]) for name in names))
            self._has_header = True
        arrays = [_spelled(each) for each in values]
        for start in range(0, len(arrays[0]), _BATCH):
            self._stream.write(csv_text.lines(each.slice(start, _BATCH) for each in arrays))

    def _write_parquet(self, table: Any) -> None:
        from pyarrow.parquet import ParquetWriter

        if self._writer is None:
            self._writer = self._closing.enter_context(ParquetWriter(self._stream, table.schema))
        self._writer.write_table(table)


@contextmanager
def sheet(path: Path | None) -> Iterator[Sheet]:
    with ExitStack() as closing:
        suffix = "" if path is None else path.suffix.lower()
        if suffix in _NOT_WRITTEN:
            message = f"{str(path)!r} will hold plain CSV; the only other format is .parquet"
            warnings.warn(message, stacklevel=1)
        yield Sheet(closing.enter_context(destination(path)), suffix == ".parquet", closing)


def labels(classes: NDArray[Any], codes: NDArray[Any]) -> Any:
    """A column of classes, which is empty where the code is negative."""
    indices = pa.array(codes.astype(np.int32), mask=codes < 0)
    return pa.DictionaryArray.from_arrays(indices, pa.array(classes.tolist()))


def after_kept(kept: Mapping[str, Cells], columns: dict[str, Any]) -> dict[str, Any]:
    if shared := [name for name in kept if name in columns]:
        raise ValueError(f"--keep {shared[0]!r} is also a column of the output; rename it")
    return {**kept, **columns}


def _typed(column: Any) -> Any:
    """An input's column keeps its type, unless each of its cells has a type of its own."""
    if isinstance(column, Cells):
        listed = isinstance(column.values, list)
        return _spelled(column).dictionary_decode() if listed else column.values
    if isinstance(column, pa.DictionaryArray):
        return column.dictionary_decode()
    return column if isinstance(column, pa.Array) else pa.array(column, from_pandas=True)


def _spelled(column: Any) -> Any:
    if not isinstance(column, Cells):
        return column if isinstance(column, pa.Array) else pa.array(column, from_pandas=True)
    if not isinstance(column.values, list) and is_text(column.values.type):
        return pa.compute.utf8_trim_whitespace(column.values)
    texts = column.verbatim()
    return pa.DictionaryArray.from_arrays(texts.codes, pa.array(texts.texts, pa.large_string()))
