"""LIBSVM text: on each line a label, and index:value pairs in any order."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from quasisecant._data.types import Floats
from quasisecant._files import text
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.spelling import Dialect, brief
from quasisecant._files.table import Table

LARGEST_INDEX = 100_000_000
_FOREIGN = "the file is not LIBSVM text ({}). If it is a table, give --format."


class Rows(NamedTuple):
    X: Any
    """Column j is index j of the file."""
    labels: NDArray[np.object_]


def batches(stream: TextIO, lowest_index: int) -> Iterator[Rows]:
    lines = rows = 0
    while block := text.block(stream):
        if len((batch := _parse(block, lines, rows, lowest_index)).labels):
            yield batch
        lines, rows = lines + block.count("\n"), rows + len(batch.labels)
    if not rows:
        raise ValueError(_FOREIGN.format("it has no index:value pairs"))


def table_of(rows: Rows) -> Table:
    """A column of labels, and two of lists, so that these rows can go where a table's can."""
    lists = (
        pa.ListArray.from_arrays(rows.X.indptr, each) for each in (rows.X.indices, rows.X.data)
    )
    columns = [pa.array(rows.labels, pa.string()), *lists]
    return Table(["label", "indices", "values"], len(rows.labels), columns.__getitem__)


def matrix_of(table: Table) -> Any:
    """The X that `table_of` was given."""
    indices, values = (table.cells(place).values for place in (1, 2))
    starts = np.append(0, np.cumsum(pc.list_value_length(indices)))
    entries = np.asarray(pc.list_flatten(values)), np.asarray(pc.list_flatten(indices)), starts
    return sparse.csr_array(entries, (len(table), LARGEST_INDEX + 1))


def base_of(indices: NDArray[Any]) -> Literal[0, 1]:
    """Indices count from 0 only if 0 occurs."""
    if not len(indices):
        raise ValueError(_FOREIGN.format("it has no index:value pairs"))
    return 1 if indices.min() else 0


def from_base(X: Any, base: int) -> Any:
    return sparse.csr_array((X.data, X.indices - base, X.indptr), X.shape)


def spelled(levels: Levels) -> Levels:
    """Labels of one value, such as +1 and 1, take the spelling of the first."""
    first = dict[float, str]()
    merged = Levels.of(first.setdefault(float(label or "inf"), label) for label in levels.texts)
    return replace(levels, texts=merged.texts, codes=merged.codes[levels.codes])


def _parse(block: str, lines_before: int, rows_before: int, lowest_index: int) -> Rows:
    lines = pa.array(block.split("\n"), pa.large_string())
    if "#" in block or "qid:" in block:
        lines = pc.replace_substring_regex(lines, r"#.*|\sqid:\S*", "")
    lines = pc.utf8_trim_whitespace(lines)
    filled = np.flatnonzero(np.asarray(pc.not_equal(lines, "")))
    words = pc.utf8_split_whitespace(lines.take(filled))
    labels, pairs = pc.list_element(words, 0), pc.list_slice(words, 1)
    row_of, starts = np.asarray(pairs.value_parent_indices()), np.asarray(pairs.offsets)
    pairs = pairs.flatten()

    def require(good: Any, rows: Any, cause: Callable[[int], str]) -> None:
        if not (good := np.asarray(good, bool)).all():
            row = rows[first := int(good.argmin())]
            where = f"line {lines_before + filled[row] + 1}, row {rows_before + row + 1}"
            raise ValueError(f"{where}, {cause(first)}")

    def malformed(word: Any, what: str) -> str:
        advice = " If the file is a table, give --format." * (not rows_before)
        return f"{brief(word.as_py())} is not {what}, which LIBSVM text needs there.{advice}"

    numeric = ~np.isnan(_numbers(labels))
    require(numeric, range(len(filled)), lambda i: malformed(labels[i], "a numeric label"))
    halves = pc.split_pattern(pairs, ":")
    two = pc.equal(pc.list_value_length(halves), 2)
    require(two, row_of, lambda i: malformed(pairs[i], "an index:value pair"))
    names, texts = pc.list_element(halves, 0), pc.list_element(halves, 1)
    require(pc.ascii_is_decimal(names), row_of, lambda i: malformed(names[i], "an index"))
    indices, values = _numbers(names), _numbers(texts)

    def entry(cause: Callable[[int], str]) -> Callable[[int], str]:
        return lambda i: f"index {names[i].as_py()[:30]}: {cause(i)}"

    too_large = f"it is above the limit of {LARGEST_INDEX:,}"
    require(indices <= LARGEST_INDEX, row_of, entry(lambda _: too_large))
    require(indices >= lowest_index, row_of, entry(lambda _: "the training file counted from 1"))
    finite = ~np.isnan(values)
    require(finite, row_of, entry(lambda i: f"{brief(texts[i].as_py())} is not a finite number"))
    shape = len(filled), LARGEST_INDEX + 1
    X = sparse.csr_array((values.copy(), indices.astype(np.int32), starts.astype(np.int32)), shape)
    X.sort_indices()
    once = (np.diff(X.indices) != 0) | (np.diff(row_of) != 0)
    require(once, row_of, lambda i: f"index {X.indices[i]}: it occurs twice")
    return Rows(X, np.asarray(labels, dtype=object))


def _numbers(texts: Any) -> Floats:
    return Cells("", texts, Dialect(), 0).numbers.values
