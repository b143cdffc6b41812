"""How small a penalty must be, among columns in mixed units.

A penalty that is too weak for a large column costs little, but one that is too strong for a small
column loses it. So the small columns decide, if they tell of the labels.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import gen_batches

from quasisecant._data.scale import Bulk, quantile
from quasisecant._data.types import Floats

# The penalty may silence the smallest columns, up to this fraction of what all tell of the labels.
_SILENCED = 0.1
# Differences are sought among at most this many columns, the largest, with this many rows for each.
_MOST_COMPARED, _ROWS_FOR_COLUMN = 32, 10
# A column nearly cancels if larger ones leave less of its variance than the first of these. Below
# the second, what they leave is a rounding error.
_CANCELLED, _ROUNDING = 1e-3, 1e-20
# The most sums, for a class and a column each, that are held at once.
_MOST_SUMS = 500_000


def small_variance(usual: Bulk, codes: NDArray[np.uint32], weights: Floats) -> float:
    """The variance of the smallest columns, or differences of columns, that matter.

    `codes` and `weights` are those of the rows from which the bulk was taken. A column must vary.
    """
    codes, fractions = codes[usual.rows], weights[usual.rows] / weights[usual.rows].sum()
    parts = usual, _differences(usual, fractions)
    variances = np.concatenate([part.variances for part in parts])
    relevance = np.concatenate([_relevance(part, codes, fractions) for part in parts])
    return quantile(variances[variances > 0], relevance[variances > 0], _SILENCED)


def _differences(usual: Bulk, fractions: Floats) -> Bulk:
    """What is left of each column that larger ones nearly cancel, as of an end beside its start."""
    count = min(
        _MOST_COMPARED, len(fractions) // _ROWS_FOR_COLUMN, np.count_nonzero(usual.variances)
    )
    columns = np.argpartition(-usual.variances, count - 1)[:count]
    columns = columns[np.argsort(-usual.variances[columns])]
    X = usual.X[:, columns]
    X, roots = X.toarray() if sparse.issparse(X) else X, np.sqrt(fractions)[:, None]
    Q, R = np.linalg.qr(roots * (X - usual.means[columns]))
    variances = np.square(R.diagonal())
    left = variances / usual.variances[columns]
    is_small = (left > _ROUNDING) & (left < _CANCELLED)
    residuals = Q[:, is_small] * R.diagonal()[is_small] / roots
    return Bulk(residuals, np.zeros(residuals.shape[1]), variances[is_small], usual.rows)


def _relevance(part: Bulk, codes: NDArray[np.uint32], fractions: Floats) -> Floats:
    """The fraction of each column's variance that lies between the classes, beyond chance.

    It is never quite zero, so where no column shows any, all count alike.
    """
    between = np.zeros(len(part.means))
    if not len(between):
        return between
    if codes.ndim == 1:
        places = np.unique(codes, return_inverse=True)[1], np.arange(len(codes))
        members: Any = sparse.csr_array((fractions, places))
    else:
        members = sparse.csr_array(codes.T[codes.any(axis=0)] * fractions)
    totals = members.sum(axis=1)
    for some in gen_batches(max(1, len(totals)), max(1, _MOST_SUMS // len(between))):
        sums = members[some] @ part.X
        means = (sums.toarray() if sparse.issparse(sums) else sums) / totals[some, None]
        between += np.einsum("k,kj->j", totals[some], np.square(means - part.means))
    chance = max(1, len(totals)) * np.square(fractions).sum()
    return np.asarray(np.maximum(between / part.variances - chance, 1e-3 * chance))
