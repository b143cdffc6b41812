"""How small a penalty must be, among columns in mixed units.

A penalty that is too weak for a large column costs little, but one that is too strong for a small
column loses it. So the small columns decide, if they tell of the labels.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import chdtri
from sklearn.utils import gen_batches

from quasisecant._data.matrix import is_sparse
from quasisecant._data.scale import Bulk, quantile
from quasisecant._data.types import Floats

# The penalty may silence the smallest columns, up to a fraction of what all tell of the labels. To
# free them frees the large ones too, whose noise costs about as much as there are weights for each
# row. So the fraction is that ratio, within these limits.
_LEAST_SILENCED, _MOST_SILENCED = 0.1, 0.5
# Differences are sought among at most this many columns, the largest, with this many rows for each.
_MOST_COMPARED, _ROWS_FOR_COLUMN = 32, 10
# A column nearly cancels if larger ones leave less than this fraction of its variance.
_CANCELLED = 1e-3
# What they leave may be a rounding error, and so may a column with this fraction of the median
# variance. Either counts only if chance would match its tie to the labels at most this often.
_ROUNDING, _SIGNIFICANCE = 1e-12, 1e-5
# The most sums, for a class and a column each, that are held at once.
_MOST_SUMS = 500_000


def small_variance(usual: Bulk, codes: NDArray[np.uint32], weights: Floats, load: float) -> float:
    """The variance of the smallest columns, or differences of columns, that matter.

    `codes` and `weights` are those of the rows from which the bulk was taken. A column must vary.
    `load` is the ratio of the model's weights to all training rows.
    """
    codes, fractions = codes[usual.rows], weights[usual.rows] / weights[usual.rows].sum()
    parts = usual, _differences(usual, fractions)
    variances = np.concatenate([part.variances for part in parts])
    between = np.concatenate([_between_classes(part, codes, fractions) for part in parts])
    # By chance alone, `between` times the effective number of rows is about χ² distributed.
    statistics = between / np.square(fractions).sum()
    classes = len(np.unique(codes)) if codes.ndim == 1 else codes.shape[1] + 1
    is_doubtful = variances < _ROUNDING * np.median(usual.variances[usual.variances > 0])
    is_doubtful[len(usual.variances) :] = True
    counts = (variances > 0) & (~is_doubtful | (statistics > chdtri(classes, _SIGNIFICANCE)))
    # It is never quite zero, so where no column tells of the labels, all count alike.
    relevance = np.maximum(statistics - classes, 1e-3)
    silenced = min(max(load, _LEAST_SILENCED), _MOST_SILENCED)
    return quantile(variances[counts], relevance[counts], silenced)


def _differences(usual: Bulk, fractions: Floats) -> Bulk:
    """What is left of each column that larger ones nearly cancel, as of an end beside its start."""
    count = min(
        _MOST_COMPARED, len(fractions) // _ROWS_FOR_COLUMN, int(np.count_nonzero(usual.variances))
    )
    columns = np.argpartition(-usual.variances, count - 1)[:count]
    columns = columns[np.argsort(-usual.variances[columns])]
    X = usual.X[:, columns]
    X, roots = X.toarray() if is_sparse(X) else X, np.sqrt(fractions)[:, None]
    Q, R = np.linalg.qr(roots * (X - usual.means[columns]))
    variances = np.square(R.diagonal())
    is_small = variances < _CANCELLED * usual.variances[columns]
    # Columns that cancel exactly leave only the errors of the factorisation.
    is_small &= (
        variances > np.square(count * len(X) * np.finfo(float).eps) * usual.variances[columns]
    )
    residuals = Q[:, is_small] * R.diagonal()[is_small] / roots
    return Bulk(residuals, np.zeros(residuals.shape[1]), variances[is_small], usual.rows)


def _between_classes(part: Bulk, codes: NDArray[np.uint32], fractions: Floats) -> Floats:
    """The fraction of each column's variance that lies between the classes."""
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
        means = (sums.toarray() if is_sparse(sums) else sums) / totals[some, None]
        between += np.einsum("k,kj->j", totals[some], np.square(means - part.means))
    return np.asarray(between / part.variances)
