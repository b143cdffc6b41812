"""Whether unpenalised columns separate the classes. Their weights then have no optimum."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from quasisecant._data import matrix
from quasisecant._data.types import Floats, Mask
from quasisecant._data.weights import with_class_weights
from quasisecant._trainer.advice import Advice, Remedy
from quasisecant._trainer.fit import Fit
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.losses._loss import compiled

# An objective this near the loss's least value shows that every row is far on its own side.
_VANISHED = 1e-7
# Only the columns with so many of the largest weights are tried alone.
_TRIED = 20


def advice_on(data: Any, settings: Settings, fit: Fit) -> Iterator[Advice]:
    """Of rows on a cluster, only the objective is known, and it shows only a full separation."""
    factors = settings.penalty.factors
    if factors is None or factors.all() or not settings.lam:
        return
    free, coef = np.flatnonzero(factors == 0), fit.model.new_coef()
    found = "The unpenalised columns separate"
    if fit.diagnostics.objective - compiled(settings.loss).bounds[0] > _VANISHED:
        found = _search(data, settings, free, coef) if isinstance(data, TrainingSet) else ""
    if found and coef[:, free].any():
        finding = f"{found} the classes, so the size of the weights is arbitrary."
        yield Advice(UserWarning, finding, Remedy.SEPARATED)


def _search(data: TrainingSet, settings: Settings, free: Any, coef: Floats) -> str:
    """It tries those columns together as they were fitted, and one at a time."""
    targets = data.targets
    if targets.shares is not None:
        return ""
    weights = data.weights
    if not targets.multilabel:
        weights = with_class_weights(weights, settings.class_weight, targets)
    rows = slice(None) if weights is None else weights > 0
    X, codes = data.X[:, free][rows], targets.codes[rows]
    for k, own in enumerate(coef[:, free]):
        members = codes[:, k] == 1 if targets.multilabel else codes == (k if len(coef) > 1 else 1)
        for j in np.argsort(-np.abs(own))[: min(_TRIED, np.count_nonzero(own))]:
            column = X[:, [j]].toarray() if matrix.is_sparse(X) else X[:, j]
            if _separates(np.sign(own[j]) * column.ravel(), members, settings.fit_intercept):
                return f"The unpenalised column {free[j]} separates"
        if _separates(X @ own, members, settings.fit_intercept):
            return "The unpenalised columns separate"
    return ""


def _separates(scores: Floats, members: Mask, has_intercept: bool) -> bool:
    """Rows on the boundary count for either side, as where a level occurs in one class only."""
    if members.all() or not members.any() or not np.ptp(scores):
        return False
    highest, lowest = scores[~members].max(), scores[members].min()
    return bool(highest <= lowest if has_intercept else highest <= 0 <= lowest)
