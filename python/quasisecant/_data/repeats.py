"""Rows with equal features: copies of one row, or rows that are alike by nature?

A copy in the training folds would confirm its original's label and flatter the score, so copies
share a fold. Rows that are alike by nature, such as two visits with the same categories, must not:
new rows will resemble them too, and a model that never saw their kind scores far too low. The
labels tell the two apart: a copy has its original's label, and independent rows often do not. So do
the columns: if they have few values, rows repeat just as often once each column is shuffled.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from quasisecant import _core
from quasisecant._data.matrix import buffers, is_sparse
from quasisecant._data.types import Floats, Indices, Mask

Keys = NDArray[np.uint64]

# A row is common if it makes up more than the first fraction of all rows, or the second of its
# class. No fold could stand in for it, so its repeats are spread over all.
COMMON, _COMMON_IN_CLASS = 0.05, 0.5
# Repeats are independent if their labels differ at least this often, as a fraction of how often
# those of any two rows do.
_LEAST_DISAGREEMENT = 0.2
# Rows that agree in this many measured values, such as a text's or a vector's, are one item.
_MEASURED_VALUES = 5
_PROBED_ROWS = 100
# Chance explains the repeats if shuffling takes away at most this fraction of them.
_UNEXPLAINED = 0.2
# Rows that have this many copies on average are the cells of a few categories. To hold out all of
# a cell's rows would hide its level.
_ROWS_IN_CELL = 20
# The repeats of a large matrix are judged on a sample of about this many entries.
_SAMPLE_ENTRIES = 5_000_000


def column_sizes(X: Any) -> Floats:
    """Each column's largest absolute value on a sample of the rows, or 1 if all are 0."""
    sample = X[:: X.size // _SAMPLE_ENTRIES + 1]
    ends = [sample.min(axis=0), sample.max(axis=0)]
    ends = [np.ravel(end.toarray() if is_sparse(end) else end) for end in ends]
    sizes = np.abs(ends, dtype=float).max(axis=0)
    return np.where(sizes >= np.finfo(np.float32).tiny, sizes, 1.0)


def row_keys(X: Any, threads: int, sizes: Floats | float = 1.0) -> Keys:
    """A number that equal rows share, for a checked and finite X.

    Unless its columns are scaled, give their `sizes`. A timestamp would swamp all the others.
    """
    direction = np.random.default_rng(0).standard_normal((1, X.shape[1])) / sizes
    _core.scores(buffers(X), direction, np.zeros(1), projection := np.empty(X.shape[0]), threads)
    # The last bits of a projection depend on the order of the sums.
    return projection.view(np.uint64) >> np.uint64(12)


def _repeat_by_chance(X: Any, widths: Sequence[int], distinct: int) -> bool:
    """Whether shuffling each column leaves about as few rows as the `distinct` ones of X.

    The features of one value, such as a category's, move together. `widths` gives their numbers.
    """
    rng, features = np.random.default_rng(0), np.arange(X.shape[1])
    places = features, np.repeat(np.arange(len(widths)), widths)
    blocks = X @ sparse.csr_array((rng.standard_normal(len(features)) / column_sizes(X), places))
    entries, rows = sparse.csc_array(blocks).tocoo(), X.shape[0]
    # Each column is turned by its own step through one random order, which keeps it sparse.
    moved = rng.permutation(rows)[entries.row] + rng.integers(rows, size=len(widths))[entries.col]
    shuffled = len(np.unique(np.bincount(moved % rows, entries.data, rows)))
    explained = min(distinct, rows - distinct)
    return bool(shuffled - distinct <= _UNEXPLAINED * explained + np.sqrt(explained))


def are_measured(X: Any, rows: Indices) -> bool:
    """Whether these rows are described too finely for two of them to be equal by chance."""
    probed = X[rows[:: len(rows) // _PROBED_ROWS + 1]]
    if is_sparse(probed):
        row_of = np.repeat(np.arange(probed.shape[0]), np.diff(probed.indptr))
        fractions = np.bincount(row_of, probed.data % 1 != 0, probed.shape[0])
    else:
        fractions = np.count_nonzero(probed % 1, axis=1)
    return bool(np.median(fractions) >= _MEASURED_VALUES)


class Repeats(NamedTuple):
    """Which repeated rows are independent of each other. It also holds for rows beyond a sample."""

    are_natural: bool
    common: Keys
    """The keys of the rows that are independent in any case."""

    @classmethod
    def of(
        cls,
        X: Any,
        keys: Keys,
        codes: NDArray[Any],
        counted: Mask,
        few: float,
        widths: Sequence[int] = (),
    ) -> Self:
        """From the `counted` rows. If at most `few` are distinct, the columns allow no more.

        `widths` are the numbers of features of a row's values. By default each has one.
        """
        rows = np.flatnonzero(counted)
        distinct, first, kind, sizes = np.unique(keys[rows], True, True, True)
        totals = np.bincount(codes[rows])
        cells, cell_sizes = np.unique(kind * len(totals) + codes[rows], return_counts=True)
        cell_kinds, cell_classes = np.divmod(cells, len(totals))
        is_common = sizes > COMMON * len(rows)
        is_common[cell_kinds[cell_sizes > _COMMON_IN_CLASS * totals[cell_classes]]] = True
        common, repeated = distinct[is_common], np.flatnonzero((sizes > 1) & ~is_common)
        if not len(repeated):
            return cls(False, common)
        others = rows[~is_common[kind]]
        widths, kinds = widths or [1] * X.shape[1], len(distinct) - len(common)
        if len(distinct) <= few or _repeat_by_chance(X[others], widths, kinds):
            return cls(True, common)
        # A large group may join natural repeats with their copies, so the smaller half decides.
        repeated = repeated[sizes[repeated] <= np.median(sizes[repeated])]
        agreeing = np.bincount(cell_kinds, cell_sizes * (cell_sizes - 1.0))[repeated]
        disagreement = 1 - np.mean(agreeing / (sizes * (sizes - 1.0))[repeated])
        by_chance = 1 - np.square(totals / len(rows)).sum()
        # Labels that disagree far more than by chance are one item's rows, one for each class.
        is_as_independent = _LEAST_DISAGREEMENT * by_chance < disagreement < (1 + by_chance) / 2
        return cls(bool(is_as_independent) and not are_measured(X, rows[first[repeated]]), common)

    def are_independent(self, keys: Keys) -> Mask:
        return np.ones(len(keys), bool) if self.are_natural else np.isin(keys, self.common)

    def originals(self, keys: Keys) -> Indices:
        """A number for each row, which only its copies share."""
        kinds = np.unique(keys, return_inverse=True)[1]
        apart = np.where(self.are_independent(keys), len(keys) + np.arange(len(keys)), kinds)
        return np.unique(apart, return_inverse=True)[1]


def originals_in(X: Any, keys: Keys, codes: NDArray[Any], counted: Mask) -> Indices:
    """A number for each row of a matrix, which only its copies share."""
    rows = np.flatnonzero(counted)
    if (size := int(_SAMPLE_ENTRIES * X.shape[0] / max(X.size, 1))) < len(rows):
        rows = np.random.default_rng(0).choice(rows, size + 1, replace=False)
    is_judged = np.isin(np.arange(len(keys)), rows)
    return Repeats.of(X, keys, codes, is_judged, few=len(rows) / _ROWS_IN_CELL).originals(keys)
