"""A data file as one table, or as a table for each batch of its rows."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from quasisecant._data.missing import MISSING_TEXTS
from quasisecant._files import delimited, formats, text, workbooks
from quasisecant._files.cells import Cells
from quasisecant._files.options import Source
from quasisecant._files.spelling import Dialect, as_number, brief, spell
from quasisecant._files.table import Table, unnamed

# Columns and rows enough to tell a header from a row of data.
_PROBED, _PROBED_ROWS = 30, 10_000


def table(source: Source, header: bool, *, errors: str = "strict") -> Table:
    """All rows. `errors` is the decoder's, for bytes that are not text."""
    (whole,) = batches(source, header, whole=True, errors=errors)
    return whole


def batches(
    source: Source, header: bool, *, whole: bool = False, errors: str = "strict"
) -> Iterator[Table]:
    offset = 0
    for batch, separator in _read(source, header, whole, errors):
        batch.dialect = Dialect(source.decimal, source.day_first, separator, has_options=True)
        batch.offset = offset
        if len(batch):
            yield batch
        offset += len(batch)
    if not offset:
        raise ValueError(f"{str(source.path)!r} has no rows of data")


def _read(
    source: Source, header: bool, whole: bool, errors: str
) -> Iterator[tuple[Table, str | None]]:
    """Tables, each with the separator of its file."""
    path, kind, skip = source.path, source.kind, source.skip or 0
    if kind == "parquet":
        yield from ((each, None) for each in formats.parquet(path, whole))
    elif kind == "excel":
        sheet = workbooks.columns(path, source.sheet, skip)
        yield from ((each, None) for each in _named([sheet] if sheet else [], header))
    elif kind == "jsonl":
        with text.opened(path, source.encoding, errors) as stream:
            yield from ((each, None) for each in formats.json_lines(stream, whole))
    else:
        given = source.sep and source.sep.replace(r"\t", "\t")
        with text.opened(path, source.encoding, errors) as stream:
            reader = delimited.Reader(stream, given or ("\t" if kind == "tsv" else None), skip)
            tables = _named(_joined(reader) if whole else reader, header)
            yield from ((each, reader.separator) for each in tables)


def _joined(parts: Iterable[delimited.Batch]) -> list[delimited.Batch]:
    columns = [
        pa.chunked_array([chunk for part in column for chunk in part.chunks])
        for column in zip(*parts, strict=True)
    ]
    return [columns] if columns else []


def _named(parts: Iterable[delimited.Batch], header: bool) -> Iterator[Table]:
    names = None
    for columns in parts:
        if names is None and header:
            first = [_first(column) for column in columns]
            names = Cells("", first, Dialect(separator=","), 0).levels.cells.tolist()
            columns = [column[1:] for column in columns]
        names = names or [unnamed(place) for place in range(len(columns))]
        yield Table(names, len(columns[0]), columns.__getitem__)


def _first(column: Any) -> str:
    return spell(column[0] if isinstance(column, list) else column[0].as_py())


def require_header(table: Table) -> None:
    """Refuse a first row that was assumed to be the header, if it looks like a title or data."""
    places = range(len(table.names))
    cells = ["" if table.is_nameless(place) else table.names[place] for place in places]
    filled = [place for place in places if cells[place] or (not place and any(cells[1:2]))]
    below = sum(bool(_first(table.cells(place).values).strip()) for place in places)
    if 2 * len(filled) <= below:
        raise ValueError(
            f"the first row, {brief(cells[:6])}, is half empty or more. If it is a title, give "
            "--skip and the number of lines above the header; else give --header or --no-header."
        )

    def recurs(place: int) -> bool:
        texts = table.cells(place).take(np.arange(min(len(table), _PROBED_ROWS))).levels.texts
        return as_number(cells[place]) is None and cells[place] in texts

    def could_be_data(place: int) -> bool:
        cell = cells[place].replace(table.dialect.decimal or ".", ".")
        return cell.lower() in MISSING_TEXTS or as_number(cell) is not None or recurs(place)

    probed = [place for place in filled if cells[place]][-_PROBED:]
    if recurs(probed[-1]) or 2 * sum(map(could_be_data, probed)) >= len(probed):
        raise ValueError(
            f"the first row, {brief(cells[:6])}, looks like data or recurs below. If it is data, "
            "give --no-header; if it names the columns, give --header."
        )
