"""A data file as one table, or as a table for each batch of its rows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from quasisecant._data.missing import MISSING_TEXTS
from quasisecant._files import blank_rows, delimited, formats, libsvm, text, workbooks
from quasisecant._files.batches import joined, with_names
from quasisecant._files.cells import Cells, Numbering
from quasisecant._files.options import Source
from quasisecant._files.spelling import Dialect, as_number, brief, spell
from quasisecant._files.table import Table, unnamed

# Columns and rows enough to tell a header from a row of data.
_PROBED, _PROBED_ROWS = 30, 10_000


def table(source: Source, header: bool, *, errors: str = "strict") -> Table:
    """All rows. `errors` is the decoder's, for bytes that are not text."""
    return joined(list(batches(source, header, errors=errors)))


def batches(
    source: Source, header: bool, *, errors: str = "strict", keeps_blank_rows: bool = False
) -> Iterator[Table]:
    """The rows of all files, under the first one's columns. Records may add more.

    If it `keeps_blank_rows`, a row of empty cells counts unless no filled one follows in its file.
    """
    offset, names, numbering = 0, list[str](), Numbering()
    sizes = [max(path.stat().st_size, 1) if path.is_file() else 1 for path in source.files]
    for number, path in enumerate(source.files):
        if len(source.files) > 1:
            numbering = Numbering(files=(*numbering.files, (offset, str(path))))
        with naming(source, path):
            for batch in filter(len, _read(source, path, header, names, errors, keeps_blank_rows)):
                if names and not batch.is_of_records:
                    batch = _in_order(batch, names)
                batch.dialect = replace(
                    batch.dialect,
                    decimal=source.decimal,
                    day_first=source.day_first,
                    has_options=True,
                )
                batch.offset, batch.numbering, names = offset, numbering, list(batch.names)
                if batch.progress is not None:
                    done = sum(sizes[:number]) + batch.progress * sizes[number]
                    batch.progress = done / sum(sizes)
                offset += len(batch)
                yield batch
    if not offset:
        raise ValueError(f"{str(source.path)!r} has no rows of data")


@contextmanager
def naming(source: Source, path: Path) -> Iterator[None]:
    """Among several files, an error says which one it is of."""
    try:
        yield
    except ValueError as error:
        if len(source.files) == 1 or repr(str(path)) in str(error):
            raise
        raise ValueError(f"in {str(path)!r}, {error}") from error


def _in_order(batch: Table, names: list[str]) -> Table:
    if batch.names == names:
        return batch
    if sorted(batch.names) != sorted(names) or len(set(names)) < len(names):
        raise ValueError(
            f"the columns are {brief(batch.names)}, where the first file has {brief(names)}"
        )
    return with_names(batch, names)


def _read(
    source: Source, path: Path, header: bool, keys: list[str], errors: str, keeps_blank_rows: bool
) -> Iterator[Table]:
    kind, skip = source.kind, source.skip or 0
    if kind == "parquet":
        yield from formats.parquet(path)
    elif kind == "excel":
        sheet = workbooks.columns(path, source.sheet, skip)
        yield from _named(
            blank_rows.handled([sheet] if sheet else [], keeps_blank_rows, header), header
        )
    else:
        with text.opened(path, source.encoding, errors) as stream:
            for batch in _of_text(source, stream, header, keys, keeps_blank_rows):
                batch.progress = text.progress(stream)
                yield batch


def _of_text(
    source: Source, stream: TextIO, header: bool, keys: list[str], keeps_blank_rows: bool
) -> Iterator[Table]:
    if source.kind == "libsvm":
        yield from map(libsvm.table_of, libsvm.batches(stream, 0))
    elif source.kind == "jsonl":
        yield from formats.json_lines(stream, keys)
    else:
        given = source.sep and source.sep.replace(r"\t", "\t")
        separator = given or ("\t" if source.kind == "tsv" else None)
        reader = delimited.Reader(stream, separator, source.skip or 0)
        for batch in _named(blank_rows.handled(reader, keeps_blank_rows, header), header):
            batch.dialect = Dialect(separator=reader.separator)
            yield batch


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
