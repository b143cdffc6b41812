"""A file in batches of rows, read as a model's training file was."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from quasisecant._encoder import sparse
from quasisecant._encoder.column import Notes
from quasisecant._encoder.encoding import Encoding
from quasisecant._encoder.estimator import Encoder, encoding_of
from quasisecant._files import labels, libsvm, text
from quasisecant._files import source as files
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.options import Source
from quasisecant._files.table import Table


class Batch(NamedTuple):
    X: Any
    labels: Levels | None
    kept: dict[str, Cells]
    table: Table | None = None


class Wanted(NamedTuple):
    keep: Sequence[str] = ()
    labelled: bool = False
    target: str | None = None
    """The column of labels, if not that of training."""


def batches(
    source: Source, encoder: Encoder | sparse.SparseEncoder, wanted: Wanted
) -> Iterator[Batch]:
    if isinstance(encoder, Encoder) == (source.kind == "libsvm"):
        trained = "a table" if isinstance(encoder, Encoder) else "LIBSVM text"
        raise ValueError(
            f"the model was trained on {trained}, and the file is read as {source.kind}; "
            "see --format"
        )
    notes = Notes()
    if isinstance(encoder, Encoder):
        yield from _of_table(source, encoding_of(encoder), wanted, notes)
    else:
        source.refuse_names(wanted.keep, wanted.target)
        for path in source.files:
            with files.naming(source, path), text.opened(path, source.encoding) as stream:
                for X, spellings in libsvm.batches(stream, encoder.index_base):
                    X = sparse.transform(encoder, libsvm.from_base(X, encoder.index_base), notes)
                    yield Batch(X, Levels.of(spellings), {})
    notes.warn()


def _of_table(source: Source, encoding: Encoding, wanted: Wanted, notes: Notes) -> Iterator[Batch]:
    if wanted.labelled and not (wanted.target or encoding.target):
        raise ValueError("the model does not know the column of its labels; give --target")
    header = source.has_header(otherwise=encoding.header)
    for table in files.batches(source, header, keeps_blank_rows=not wanted.labelled):
        if not header:
            encoding.name_by_position(table)
        # The user's options speak of the file's own header, where it has one.
        kept = {name: table.cells(table.require(name)) for name in wanted.keep}
        target = None if wanted.target is None else table.require(wanted.target)
        if header and not encoding.header:
            encoding.name_by_position(table)
        if wanted.labelled and target is None:
            target = table.require(encoding.target)
        X = encoding.transform(table, notes, reads_unused=False)
        if not (header or table.offset) and source.header is None and not abs(X[[0]]).sum():
            notes.say(
                "training saw nothing of the first row; if it names the columns, give --header"
            )
        yield Batch(
            X,
            None if target is None else labels.of(table.cells(target), encoding.missing_label),
            kept,
            table,
        )
