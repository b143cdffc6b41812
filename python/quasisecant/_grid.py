"""The losses and the values of λ that a search tries."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.preprocessing import StandardScaler

from quasisecant import losses
from quasisecant._targets import TrainingSet

LossLike = str | losses.Loss

# Rows enough to tell a column's scale.
_SAMPLE = 5000
# The weakest default penalty, as a share of a typical column's variance.
_WEAKEST = 1e-5
# Half decades on standardised columns. Columns of unlike scale get more values, a decade apart.
_FEWEST, _MOST = 11, 21


def loss_list(loss: Any) -> list[LossLike]:
    """One loss or several, as a checked list."""
    several = isinstance(loss, Iterable) and not isinstance(loss, str)
    listed = list(loss) if several else [loss]
    if not listed:
        raise ValueError("the list of losses is empty")
    for each in listed:
        losses.get(each)
    return listed


def lam_list(lams: ArrayLike | None, data: TrainingSet) -> list[float]:
    """The given values of λ, checked, or ones that suit the data."""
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
    rows = np.arange(data.X.shape[0]) if data.weights is None else np.flatnonzero(data.weights)
    rows = rows[:: 1 + len(rows) // _SAMPLE]
    sample = data.X[rows].astype(np.float64)
    weights = None if data.weights is None else data.weights[rows]
    with np.errstate(all="ignore"):  # The fit itself names a value that is not finite.
        scaler = StandardScaler(with_mean=False).fit(sample, sample_weight=weights)
    # A column that is constant up to rounding is left with a scale of 1.
    varying = np.flatnonzero((scaler.var_ > 0) & (scaler.scale_ == np.sqrt(scaler.var_)))
    top = typical = 1.0
    if len(varying):
        ranked = varying[np.argsort(scaler.var_[varying])]
        # The median over non-zero entries, or the many rare words of a text would set the scale.
        entries = np.cumsum(np.asarray((sample != 0).sum(axis=0)).ravel()[ranked])
        top, typical = scaler.var_[ranked[[-1, np.searchsorted(entries, entries[-1] / 2)]]]
    count = np.clip(round(np.log10(top / typical / _WEAKEST)) + 1, _FEWEST, _MOST)
    return [float(f"{lam:.3g}") for lam in np.geomspace(top, _WEAKEST * typical, count)]
