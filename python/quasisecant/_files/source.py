"""A data file as one table, or as a table for each batch of its rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from quasisecant._data.missing import MISSING_TEXTS
from quasisecant._files import delimited, formats, libsvm, rows, text, workbooks
from quasisecant._files.batches import joined, with_names
from quasisecant._files.cells import Numbering
from quasisecant._files.options import Source
from quasisecant._files.spelling import Dialect, as_number, brief
from quasisecant._files.table import Table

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
                    missing=tuple(source.missing),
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
    source: Source, path: Path, header: bool, keys: list[str], errors: str, keeps_blank: bool
) -> Iterator[Table]:
    header_rows = header * (source.header_rows or 1)
    if source.kind == "parquet":
        yield from formats.parquet(path)
    elif source.kind == "excel":
        sheet = workbooks.columns(path, source.sheet, source.skip or 0)
        yield from rows.tables([sheet] if sheet else [], header_rows, keeps_blank)
    else:
        with text.opened(path, source.encoding, errors) as stream:
            separator, tables = None, formats.json_lines(stream, keys)
            if source.kind == "libsvm":
                tables = map(libsvm.table_of, libsvm.batches(stream, 0))
            elif source.kind != "jsonl":
                separator = (reader := delimited.Reader(stream, source, header)).separator
                tables = rows.tables(reader, header_rows, keeps_blank)
            for batch in tables:
                batch.dialect, batch.progress = Dialect(separator=separator), text.progress(stream)
                yield batch


def require_header(table: Table) -> None:
    """Refuse a first row that was assumed to be the header, if it looks like a title or data."""
    places = range(len(table.names))
    cells = ["" if table.is_nameless(place) else table.names[place] for place in places]
    filled = [place for place in places if cells[place] or (not place and any(cells[1:2]))]
    below = sum(bool(rows.cell_text(table.cells(place).values, 0)) for place in places)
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
