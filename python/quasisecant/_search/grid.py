"""The losses and the values of λ that a search tries."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quasisecant import _core
from quasisecant._data.matrix import buffers, is_sparse
from quasisecant._data.scale import bulk
from quasisecant._data.types import Indices, Weights
from quasisecant._trainer import auto_lam
from quasisecant._trainer.mixed_units import small_variance
from quasisecant._trainer.penalty import RIDGE, Penalty, checked_ratio
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.losses._loss import LossLike, compiled

# Rows enough to tell a column's scale.
_SAMPLE = 5000
# The weakest default penalty, as a share of a typical column's variance.
_WEAKEST = 1e-5
# A column's variance counts as typical if it is at most this many times that of the small columns
# that matter. The weakest penalty then frees those too.
_REACH = 100
# A search goes on at least until its penalty is this multiple of that of ``lam="auto"``.
_ABOVE_AUTO = 10
# Half decades on standardised columns. Columns of unlike scale get more values, a decade apart.
_FEWEST, _MOST = 11, 21
# The same under an L1 penalty, where the share is of the λ at which a typical column could enter.
_WEAKEST_SPARSE, _SPARSE_PER_DECADE, _MOST_SPARSE = 1e-3, 8, 60
# The values for a search by likelihood, as multiples of the automatic λ.
_LIKELIHOOD_MULTIPLES = 10 ** np.arange(1.5, -3.5, -0.5)
# The entries that are hashed at a time. It bounds the temporaries.
_STEP = 2**18


class Grid(NamedTuple):
    """Every loss is tried with every λ, under one shape of the penalty."""

    losses: list[LossLike]
    lams: list[float]
    typical: float | None = None
    """For the default values, on which a search may save work: the λ above which columns that
    matter may have had no say."""
    penalty: Penalty = RIDGE

    @property
    def is_default(self) -> bool:
        return self.typical is not None

    @property
    def patience(self) -> int:
        """The default values that span about a decade."""
        return _SPARSE_PER_DECADE if self.penalty.l1_ratio else 2


def ratio_list(l1_ratio: Any) -> list[float]:
    ratios = (
        list(l1_ratio) if np.iterable(l1_ratio) and not isinstance(l1_ratio, str) else [l1_ratio]
    )
    if not ratios:
        raise ValueError("the list of values for l1_ratio is empty")
    return list(dict.fromkeys(map(checked_ratio, ratios)))


def grid_of(
    losses: list[LossLike], lams: ArrayLike | None, data: TrainingSet, base: Settings
) -> Grid:
    """With the given values of λ, checked, or with ones that suit the data and `base.penalty`."""
    ridge = lam_list(lams, data)
    if lams is not None:
        return Grid(losses, ridge, None, base.penalty)
    typical, first = ridge[-1] / _WEAKEST, 0.0
    if base.penalty.l1_ratio:
        first = max(data.first_lam(replace(base, loss=loss)) for loss in losses)
    if not first:
        # Useless large columns can make the score peak before the small ones have had a say.
        typical = min(typical, _ABOVE_AUTO * auto_lam.in_memory(data, base.class_weight))
        return Grid(losses, ridge, typical, base.penalty)
    # A column's slope grows with its deviation, so a typical one enters later than the widest.
    # Nor can a slope exceed that deviation, whatever outliers or small factors do to the first.
    factors = base.penalty.factors
    factor = 1.0 if factors is None else np.median(factors[factors > 0])
    typical = np.sqrt(typical) * min(first / np.sqrt(ridge[0]), 1 / factor)
    count = round(_SPARSE_PER_DECADE * np.log10(first / typical / _WEAKEST_SPARSE)) + 1
    # The first is rounded up, so that no weight has entered there. At a kink its slope is
    # only approached.
    above = 1.005 if all(compiled(loss).smooth for loss in losses) else 1.05
    values = np.geomspace(above * first, _WEAKEST_SPARSE * typical, min(count, _MOST_SPARSE))
    return Grid(losses, [float(f"{lam:.3g}") for lam in values], typical, base.penalty)


def likelihood_grid(loss: LossLike, data: TrainingSet, base: Settings) -> Grid:
    """The default values for columns on one scale, as an encoder or a `Relabeler` leaves them."""
    if not base.penalty.is_ridge:
        return grid_of([loss], None, data, base)
    automatic = auto_lam.in_memory(data, base.class_weight)
    lams = [float(f"{lam:.3g}") for lam in automatic * _LIKELIHOOD_MULTIPLES]
    return Grid([loss], lams, float(f"{automatic:.3g}"))


def lam_list(lams: ArrayLike | None, data: TrainingSet) -> list[float]:
    """The given values of λ, checked, or ones that suit the data under the penalty ‖w‖²."""
    if lams is None:
        return _fitted_lams(data)
    values = np.asarray(lams)
    if values.dtype.kind not in "iuf" or values.ndim != 1 or not values.size:
        raise ValueError(f"lams must be None or a list of numbers, got {lams!r}")
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"lams must be finite and not negative, got {values.tolist()}")
    return [float(lam) for lam in values]


def _fitted_lams(data: TrainingSet) -> list[float]:
    """From the largest column variance downwards. Scaling X by c scales these by c²."""
    rows = _by_content(data.solved, data.weights)
    stride = 1 + len(rows) // _SAMPLE
    rows = rows[stride // 2 :: stride]  # The two ends of the order are the outliers.
    variances = np.zeros(0)
    if len(rows):
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        with np.errstate(all="ignore"):  # The fit itself names a value that is too large.
            usual = bulk(data.solved[rows], weights, standardised=True)
        sample, variances = usual.X, usual.variances
    varying = np.flatnonzero(variances)
    top = typical = 1.0
    if len(varying):
        ranked = varying[np.argsort(variances[varying])]
        # The median over non-zero entries, or the many rare words of a text would set the scale.
        entries = np.cumsum(np.asarray((sample != 0).sum(axis=0)).ravel()[ranked])
        top, typical = variances[ranked[[-1, np.searchsorted(entries, entries[-1] / 2)]]]
        with np.errstate(all="ignore"):
            # The search itself will find what the noise of the large columns costs.
            small = small_variance(usual, data.targets.codes[rows], weights, load=0)
        typical = min(typical, _REACH * small)
    count = np.clip(round(np.log10(top / typical / _WEAKEST)) + 1, _FEWEST, _MOST)
    return [float(f"{lam:.3g}") for lam in np.geomspace(top, _WEAKEST * typical, count)]


def _by_content(X: Any, weights: Weights) -> Indices:
    """The finite rows of positive weight, in an order that does not depend on where they stand.

    They are sorted by a fixed projection, so scaling X keeps the order. The core adds up every
    row in the same way, which BLAS does not.
    """
    count, columns = X.shape
    direction = np.random.default_rng(0).uniform(-1, 1, (1, columns)) / columns  # No overflow.
    keys = np.empty(count)
    _core.scores(buffers(X), direction, np.zeros(1), keys, 1)
    usable = np.isfinite(keys)  # The fit itself names a value that is not finite.
    rows = np.flatnonzero(usable if weights is None else usable & (weights > 0))
    rows = rows[np.argsort(keys[rows])]
    # Equal keys are duplicates, or rows in which a huge column has rounded the others away.
    repeats, tied = keys[rows[1:]] == keys[rows[:-1]], np.zeros(len(rows), bool)
    tied[1:] = repeats
    tied[:-1] |= repeats
    if len(ties := np.sort(rows[tied])):
        last = [] if weights is None else [weights[ties]]
        rows[tied] = ties[np.lexsort([*last, _hashes(X, ties), keys[ties]])]
    return rows


def _hashes(X: Any, rows: Indices) -> NDArray[np.uint64]:
    """A hash of each row's values. Integer sums wrap around, so they lose no column."""

    def bits(values: NDArray[Any]) -> NDArray[np.uint64]:
        # Adding 0 turns −0 into 0.
        words: NDArray[np.uint64] = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
        words ^= words >> np.uint64(32)  # A round number has only high bits.
        return words

    factors = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64)
    step, hashes = max(1, _STEP * X.shape[0] // max(1, X.size)), np.empty(len(rows), np.uint64)
    for start in range(0, len(rows), step):
        block = X[rows[start : start + step]]
        if is_sparse(block):
            block.data = bits(block.data)
        else:
            block = bits(block)
        hashes[start : start + step] = block @ factors
    return hashes
