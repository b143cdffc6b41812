"""Output tables, which take their rows in batches. In each format, a text stays a text."""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from math import isfinite
from tempfile import TemporaryDirectory
from traceback import clear_frames
from typing import Any, BinaryIO

import pyarrow as pa

from quasisecant._files import csv_text
from quasisecant._files.cells import Cells, comparable, is_text
from quasisecant._files.spelling import spell

# A column is a NumPy or Arrow array, or the cells of an input.
Columns = Mapping[str, Any] | list[tuple[str, Any]]
_BATCH = 65_536


class Sheet:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._is_new = stream, True

    def write(self, columns: Columns) -> None:
        pairs = list(columns.items() if isinstance(columns, Mapping) else columns)
        self._write([name for name, _ in pairs], [values for _, values in pairs])
        self._is_new = False

    def _write(self, names: list[str], columns: list[Any]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass


class Csv(Sheet):
    def _write(self, names: list[str], columns: list[Any]) -> None:
        if self._is_new:
            self._stream.write(csv_text.lines(pa.array([name]) for name in names))
        arrays = [_spelled(each) for each in columns]
        for start in range(0, len(arrays[0]), _BATCH):
            self._stream.write(csv_text.lines(each.slice(start, _BATCH) for each in arrays))


class JsonLines(Sheet):
    def _write(self, names: list[str], columns: list[Any]) -> None:
        if len(set(names)) < len(names):
            raise ValueError("JSON cannot hold two columns of one name; write another format")
        for row in zip(*map(_objects, columns), strict=True):
            record = dict(zip(names, row, strict=True))
            self._stream.write(json.dumps(record, default=spell).encode() + b"\n")


class Parquet(Sheet):
    def _write(self, names: list[str], columns: list[Any]) -> None:
        from pyarrow.parquet import ParquetWriter

        table = pa.table([_typed(each) for each in columns], names)
        if self._is_new:
            self._writer = ParquetWriter(self._stream, table.schema)
        self._writer.write_table(table)

    def close(self) -> None:
        if not self._is_new:
            self._writer.close()


class Workbook(Sheet):
    """Its columns of texts have the format Text, so what a person types there stays as typed."""

    def _write(self, names: list[str], columns: list[Any]) -> None:
        import xlsxwriter

        if self._is_new:
            self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
            self._archive, options = (
                io.BytesIO(),
                {"constant_memory": True, "tmpdir": self._scratch.name},
            )
            self._book = xlsxwriter.Workbook(self._archive, options)
            self._sheet, self._rows = self._book.add_worksheet(), 0
            self._sheet.set_column(
                0, len(names) - 1, 16, self._book.add_format({"num_format": "@"})
            )
            self._sheet.freeze_panes(1, 0)
            self._general, self._is_new = self._book.add_format(), False
            self._append(names)
        for row in zip(*map(_objects, columns), strict=True):
            self._append(row)

    def _append(self, cells: Any) -> None:
        failed: int
        for column, cell in enumerate(cells):
            if type(cell) in (int, float) and isfinite(cell) and abs(cell) < 1e15:
                failed = self._sheet.write_number(self._rows, column, cell, self._general)
            else:
                failed = cell is not None and self._sheet.write_string(
                    self._rows, column, spell(cell)
                )
            if failed:
                raise ValueError(
                    f"row {self._rows:,} does not fit a workbook, which holds 1,048,576 rows, "
                    "16,384 columns and 32,767 characters a cell; write CSV or Parquet"
                )
        self._rows += 1

    def close(self) -> None:
        from xlsxwriter.exceptions import FileCreateError

        if not self._is_new:
            try:
                with self._scratch:
                    self._book.close()
            except FileCreateError as error:
                clear_frames(error.args[0].__traceback__)  # They hold an archive that is open.
                raise OSError(f"the workbook cannot be written: {error}") from error
            self._stream.write(self._archive.getbuffer())


BY_SUFFIX: dict[str, type[Sheet]] = {
    ".parquet": Parquet,
    ".xlsx": Workbook,
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
}


def with_one_type(cells: Cells) -> Cells:
    """A whole column of Python objects as an Arrow array, if one type holds them as they are."""
    if isinstance(values := cells.values, list):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            if (array := pa.array(values)).to_pylist() == values:
                return replace(cells, values=array)
    return cells


def _objects(column: Any) -> list[Any]:
    if isinstance(column, Cells) and isinstance(column.values, list):
        return column.values
    array = _typed(column)
    return list((comparable(array) if pa.types.is_float32(array.type) else array).to_pylist())


def _typed(column: Any) -> Any:
    """An input's column keeps its type, unless each of its cells has a type of its own."""
    if not isinstance(column, Cells):
        array = _spelled(column)
        return array.dictionary_decode() if isinstance(array, pa.DictionaryArray) else array
    return (
        _spelled(column).dictionary_decode() if isinstance(column.values, list) else column.values
    )


def _spelled(column: Any) -> Any:
    if not isinstance(column, Cells):
        return column if isinstance(column, pa.Array) else pa.array(column, from_pandas=True)
    if not isinstance(column.values, list) and is_text(column.values.type):
        # The guards that a delimited file already has must not be guarded again.
        return csv_text.unguarded(column.values) if column.dialect.separator else column.values
    levels = column.verbatim()
    return pa.DictionaryArray.from_arrays(levels.codes, pa.array(levels.texts, pa.large_string()))
