"""Training on rows of which some have no label.

A fit on the labelled rows is the start. The unlabelled rows' weight then rises in steps, so that
the first, poor guesses of their classes can still be revised.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from quasisecant import _core, _loss
from quasisecant._data import matrix
from quasisecant._fitting import shares
from quasisecant._fitting.diagnostics import Diagnostics, History, Stop
from quasisecant._fitting.fit import COLLAPSE, Fit, fit
from quasisecant._fitting.model import LinearModel, winners
from quasisecant._fitting.progress import Report
from quasisecant._fitting.settings import Settings
from quasisecant._fitting.training_set import TrainingSet
from quasisecant._labels.weights import with_class_weights

Floats = NDArray[np.float64]

# The shares of the final weight. More steps revise more, and take longer.
_STEPS = 0.01, 0.03, 0.1, 0.3, 1.0
# The tolerance of a step that only leads to the next, and the least of the last one. Its minimum is
# one of many, which differ by more than this.
_ROUGH, _CLOSEST = 1e-3, 1e-4


@dataclass(frozen=True)
class PartlyLabelled:
    labelled: TrainingSet
    """All rows, with weight 0 on those without a label."""
    unlabelled: Floats
    """The weight of each row without a label, and 0 for the others."""

    @cached_property
    def shares(self) -> Floats:
        """The share of each class among the labelled rows."""
        totals = self.labelled.targets.totals(self.labelled.weights)
        return np.asarray(totals / totals.sum())

    def scores(self, model: LinearModel, threads: int) -> tuple[Floats, Floats]:
        """The scores of the unlabelled rows, and their weights, which sum to 1."""
        rows = np.flatnonzero(self.unlabelled)
        weights = self.unlabelled[rows]
        return self.labelled.scores(model, threads)[rows], weights / weights.sum()

    def collapsed(self, model: LinearModel, threads: int) -> tuple[Any, ...]:
        """The classes that these many unlabelled rows should show, and hardly do."""
        scores, weights = self.scores(model, threads)
        predicted = np.bincount(winners(scores), weights, len(self.shares))
        expected = COLLAPSE * self.shares
        return tuple(
            model.classes[(predicted < expected) & (len(weights) * expected >= 1)].tolist()
        )


def fit_transductive(
    data: PartlyLabelled,
    settings: Settings,
    weight: float,
    start: LinearModel | None,
    report: Report | None,
) -> tuple[Fit, bool]:
    """The fit, and whether it had to end short of `weight`, to keep all classes in use."""
    if start is not None:
        fits, steps, model = [], _STEPS[-1:], start
    else:
        fits, steps = [fit(data.labelled, settings, None, report)], _STEPS
        if data.collapsed(fits[0].model, settings.threads):
            # A bounded loss or a hinge may have left no weights at all. This loss never does.
            fits.append(fit(data.labelled, replace(settings, loss="logistic"), None, report))
        model = fits[-1].model

    covariance, cut_short = _core.Covariance(), False
    for share in steps:
        left = settings.max_iter - sum(each.diagnostics.iterations for each in fits)
        if left <= 0:
            break
        tol = max(settings.tol, _CLOSEST if share == steps[-1] else _ROUGH)
        step = replace(settings, tol=tol, max_iter=left)
        fits.append(_descend(data, step, share * weight, model, covariance, report))
        if cut_short := bool(data.collapsed(fits[-1].model, settings.threads)):
            break
        model = fits[-1].model
    if cut_short:
        model = _shifted(model, shares.by_count(*data.scores(model, settings.threads), data.shares))

    diagnostics = Diagnostics(
        objective=_objective(data, model, settings, weight),
        stop=fits[-1].diagnostics.stop if left > 0 else Stop.ITERATION_LIMIT,
        passes=sum(each.diagnostics.passes for each in fits),
        history=History.chained(
            [(each.diagnostics.history, each.diagnostics.passes) for each in fits]
        ),
        collapsed=data.collapsed(model, settings.threads),
    )
    return Fit(model, diagnostics), cut_short


def _descend(
    data: PartlyLabelled,
    settings: Settings,
    weight: float,
    model: LinearModel,
    covariance: _core.Covariance,
    report: Report | None,
) -> Fit:
    """One step. The model is first shifted to the labelled rows' shares, and Rust holds it there."""
    rows = data.labelled
    start = _shifted(model, shares.by_mean(*data.scores(model, settings.threads), data.shares))
    start = start.narrow(rows.kept)
    weights = _labelled_weights(rows, settings) + weight * data.unlabelled / data.unlabelled.sum()
    end = settings.trainer.fit_transductive(
        (matrix.buffers(rows.solved), rows.targets.codes, len(model.classes), weights),
        data.unlabelled > 0,
        (start.coef, start.intercept),
        settings.threads,
        report,
        covariance,
    )
    history = History.of(end).within(f"unlabeled_weight {weight:.3g}")
    diagnostics = Diagnostics(end.objective, Stop(end.stop), end.passes, history, ())
    return Fit(LinearModel(end.coef, end.intercept, model.classes, False, rows.kept), diagnostics)


def _shifted(model: LinearModel, shift: Floats) -> LinearModel:
    return replace(model, intercept=model.intercept + shift)


def _labelled_weights(rows: TrainingSet, settings: Settings) -> Floats:
    """With the classes' weights. They sum to 1."""
    weights = with_class_weights(rows.weights, settings.class_weight, rows.targets)
    assert weights is not None
    return np.asarray(weights / weights.sum())


def _objective(
    data: PartlyLabelled, model: LinearModel, settings: Settings, weight: float
) -> float:
    """At the full weight, for a model that need not be the end of a descent at that weight."""
    scores = data.labelled.scores(model, settings.threads)
    codes = np.where(data.unlabelled > 0, winners(scores), data.labelled.targets.codes)
    if scores.ndim == 1:
        margins = np.where(codes == 1, scores, -scores)
    else:
        own = scores[np.arange(len(codes)), codes]
        scores[np.arange(len(codes)), codes] = -np.inf
        margins = own - logsumexp(scores, axis=1)
    weights = _labelled_weights(data.labelled, settings)
    labelled = weights[weights > 0] @ _loss.get(settings.loss).value(margins[weights > 0])
    costs = _loss.get("symmetric_ramp").value(np.maximum(margins, 0))
    unlabelled = np.average(costs, weights=data.unlabelled)
    return float(labelled + weight * unlabelled + settings.lam * np.square(model.coef).sum())
