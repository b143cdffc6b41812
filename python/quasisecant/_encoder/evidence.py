"""How far the labels support some weights: their log Bayes factor against weights of 0.

The weights have a normal prior, and each function gives the factor at several precisions of it.
`derivatives` are rows × scores × 2: the slope of a row's log likelihood, and its curvature.
rust/core/src/terms/evidence.rs has the formula.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from quasisecant import _core
from quasisecant._data.types import Codes, Floats, Indices

# From weights of about 3 to weights of about 0.02.
PRECISIONS = 10 ** np.arange(-1, 4, 0.5)
# A smaller log Bayes factor than this is no evidence.
LEAST = 3.0
# The classes that count as one score each. The rarer ones add little but time.
_MOST_CLASSES = 30


def of_grids(
    codes: NDArray[np.uint32],
    grids: Sequence[tuple[int, int]],
    derivatives: Floats,
    precisions: Floats = PRECISIONS,
    threads: int = 1,
) -> Floats:
    """Grids × precisions, for a weight in each cell. A grid names two rows of `codes`."""
    flat = derivatives.reshape(len(derivatives), -1).astype(np.float32)
    gains = _core.evidence(codes, grids, flat, precisions.tolist(), threads)
    return gains.reshape(len(grids), len(precisions))


def of_interactions(
    codes: NDArray[np.uint32], grids: Sequence[tuple[int, int]], derivatives: Floats, threads: int
) -> Floats:
    """As `of_grids`, less what each axis has by itself. The model holds those effects already.

    The mean over n cells of one row of a grid has n times their precision.
    """
    step, (first, second) = np.log(PRECISIONS[1] / PRECISIONS[0]), np.array(grids).T
    cells = [1 / np.sum(np.square(np.bincount(axis) / len(axis))) for axis in codes]
    shifts = np.log(cells) / step
    wider = PRECISIONS[0] * np.exp(step * np.arange(len(PRECISIONS) + 2 * shifts.max() + 1))
    # A last axis holds all rows in one cell.
    axes = np.vstack([codes, np.zeros_like(codes[0])])
    alone = of_grids(axes, [(axis, axis) for axis in range(len(axes))], derivatives, wider, threads)

    def of_axis(axis: Indices, shift: Floats) -> Floats:
        below = (whole := shift.astype(np.intp))[:, None] + np.arange(len(PRECISIONS))
        lower, upper = alone[axis[:, None], below], alone[axis[:, None], below + 1]
        return np.asarray(lower + (shift - whole)[:, None] * (upper - lower))

    # Both axes hold the mean of all cells, which must be taken off only once.
    shared = of_axis(np.full(len(grids), -1), shifts[first] + shifts[second])
    main_effects = of_axis(first, shifts[second]) + of_axis(second, shifts[first]) - shared
    return of_grids(codes, grids, derivatives, threads=threads) - main_effects


def of_levels(levels: Floats, derivatives: Floats, precisions: Floats = PRECISIONS) -> Floats:
    """For a weight on each of these positions of a category."""
    codes = np.nan_to_num(levels).astype(np.uint32)[None]
    return np.asarray(of_grids(codes, [(0, 0)], derivatives, precisions)[0])


def of_levels_alone(levels: Floats, classes: Codes) -> float:
    """The largest, beside a model that knows only how common the classes are."""
    is_given = classes[:, None] == np.argsort(-np.bincount(classes))[:_MOST_CLASSES]
    is_given = is_given[:, :1] if is_given.shape[1] == 2 else is_given
    shares = np.broadcast_to(is_given.mean(axis=0), is_given.shape)
    return float(of_levels(levels, np.stack([is_given - shares, shares * (1 - shares)], -1)).max())


def unexplained(positions: Floats, classes: Codes) -> float:
    """How often the labels change along a column's order, over how often shuffled ones would.

    It is the error of the nearest neighbour, so it needs no model and no bins. The rows must come
    in a random order. One change is added, so that a few rows cannot look decided by chance.
    """
    changes = np.count_nonzero(np.diff(classes[np.argsort(positions, kind="stable")]))
    shares = np.bincount(classes) / len(classes)
    return float((changes + 1) / max(len(classes) * float(1 - shares @ shares), 1))


def of_features(X: Floats, derivatives: Floats, precisions: Floats) -> Floats:
    """For a weight on each of a few dense features, beside a free intercept.

    Along the axes of their curvature the weights are independent, as those of cells are.
    """
    total = np.zeros(len(precisions))
    for slopes, curvatures in derivatives.transpose(1, 2, 0):
        centred = X - curvatures @ X / max(curvatures.sum(), np.finfo(float).tiny)
        sizes, axes = np.linalg.eigh((centred.T * curvatures) @ centred)
        G, H = (slopes @ centred @ axes)[:, None], np.maximum(sizes, 0)[:, None]
        total += 0.5 * np.sum(G**2 / (H + precisions) - np.log1p(H / precisions), axis=0)
    return total
