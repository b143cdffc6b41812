"""Training on rows of which some have no label.

A fit on the labelled rows is the start. The unlabelled rows' weight then rises in steps, so that
the first, poor guesses of their classes can still be revised.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from quasisecant import _core
from quasisecant._data import matrix
from quasisecant._data.types import Floats
from quasisecant._data.weights import with_class_weights
from quasisecant._display.progress import OnIteration
from quasisecant._trainer import advice, shares
from quasisecant._trainer.advice import Advice
from quasisecant._trainer.diagnostics import Diagnostics, History, Stop
from quasisecant._trainer.fit import COLLAPSE, Fit, fit
from quasisecant._trainer.model import LinearModel, winners
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.losses import _loss

# The shares of the final weight. More steps revise more, and take longer.
STEPS = 0.01, 0.03, 0.1, 0.3, 1.0
# The tolerance of a step that only leads to the next, and the least of the last one. Its minimum is
# one of many, which differ by more than this.
ROUGH, _CLOSEST = 1e-3, 1e-4
# A model has collapsed if the classes that it drops have more than this share of the labels.
_MOST_LOST = 0.25
_FEWEST_A_CLASS = 5


@dataclass(frozen=True)
class PartlyLabelled:
    labelled: TrainingSet
    """All rows, with weight 0 on those without a label."""
    unlabelled: Floats
    """The weight of each row without a label, and 0 for the others."""

    @property
    def weights(self) -> Floats:
        """The weight of each row with a label, and 0 for the others."""
        assert self.labelled.weights is not None
        return self.labelled.weights

    @cached_property
    def shares(self) -> Floats:
        """The share of each class among the labelled rows."""
        totals = self.labelled.targets.totals(self.labelled.weights)
        return np.asarray(totals / totals.sum())

    @property
    def has_few_unlabelled(self) -> bool:
        """Whether chance decides their shares of the classes."""
        return bool(np.count_nonzero(self.unlabelled) < _FEWEST_A_CLASS * len(self.shares))

    def scores(self, model: LinearModel, threads: int) -> tuple[Floats, Floats]:
        """The scores of the unlabelled rows, and their weights, which sum to 1."""
        rows = np.flatnonzero(self.unlabelled)
        weights = self.unlabelled[rows]
        return self.labelled.scores(model, threads)[rows], weights / weights.sum()

    def predicted_shares(self, model: LinearModel, threads: int) -> Floats:
        scores, weights = self.scores(model, threads)
        return np.bincount(winners(scores), weights, len(self.shares)).astype(np.float64)

    def accuracy(self, model: LinearModel, threads: int) -> float:
        """On the labelled rows."""
        right = winners(self.labelled.scores(model, threads)) == self.labelled.targets.codes
        return float(np.average(right, weights=self.labelled.weights))

    def has_collapsed(self, predicted: Floats) -> bool:
        """Whether one class has nearly all unlabelled rows, or many classes have nearly none."""
        lost = self.shares[predicted < COLLAPSE * self.shares].sum()
        return self.is_one_class(predicted) or (lost > _MOST_LOST and not self.has_few_unlabelled)

    def is_one_class(self, predicted: Floats) -> bool:
        top = predicted.argmax()
        return bool(self.is_scarce(1 - predicted[top], 1 - self.shares[top]))

    def is_scarce(self, predicted: Any, expected: Any) -> Any:
        """Whether a share is far below the expected one, on rows enough to tell."""
        least = COLLAPSE * expected
        return (predicted < least) & (least * np.count_nonzero(self.unlabelled) >= 1)


def fit_transductive(
    data: PartlyLabelled,
    settings: Settings,
    weight: float,
    start: LinearModel | None,
    report: OnIteration | None,
) -> tuple[Fit, Advice | None]:
    """The fit, and what was done about it if the minimum had collapsed."""
    fits = labelled_fits(data, settings, report) if start is None else []
    model, steps = (fits[-1].model, STEPS) if start is None else (start, STEPS[-1:])
    first, covariance, stop = model, _core.Covariance(), Stop.ITERATION_LIMIT
    for share in steps:
        if (left := _iterations_left(settings, fits)) <= 0:
            stop = Stop.ITERATION_LIMIT
            break
        tol = max(settings.tol, _CLOSEST if share == steps[-1] else ROUGH)
        step = replace(settings, tol=tol, max_iter=left)
        fits.append(descend(data, step, share * weight, model, covariance, report))
        model, stop = fits[-1].model, fits[-1].diagnostics.stop

    predicted, remark = data.predicted_shares(model, settings.threads), None
    if data.has_collapsed(predicted):
        model, remark = _rescued(data, model, predicted, first, settings.threads)
        predicted = data.predicted_shares(model, settings.threads)

    parts = [(each.diagnostics.history, each.diagnostics.passes) for each in fits]
    diagnostics = Diagnostics(
        objective=_objective(data, model, settings, weight),
        stop=stop,
        passes=sum(passes for _, passes in parts),
        history=History.chained(parts),
        collapsed=tuple(model.classes[data.is_scarce(predicted, data.shares)].tolist()),
    )
    return Fit(model, diagnostics), remark


def _rescued(
    data: PartlyLabelled, end: LinearModel, predicted: Floats, start: LinearModel, threads: int
) -> tuple[LinearModel, Advice]:
    """The end or the start, shifted to the labelled shares: whichever gets more labels right.

    A mean score holds the shares only if the scores spread, and a strong penalty keeps them
    together. It can also take all weights from a class, and then no shift brings that class back.
    """
    shifted = advice.ONE_CLASS if data.is_one_class(predicted) else advice.DROPPED_CLASSES
    candidates = [
        (_shifted(model, shares.by_count(*data.scores(model, threads), data.shares)), remark)
        for model, remark in ((end, shifted), (start, advice.KEPT_START))
    ]
    return max(candidates, key=lambda candidate: data.accuracy(candidate[0], threads))


def labelled_fits(
    data: PartlyLabelled, settings: Settings, report: OnIteration | None
) -> list[Fit]:
    """The last of them is the start."""
    fits = [fit(data.labelled, settings, None, report)]
    if fits[0].diagnostics.collapsed and (left := _iterations_left(settings, fits)) > 0:
        # A bounded loss or a hinge can leave a class no weights at all. This loss never does.
        logistic = replace(settings, loss="logistic", solver="auto", max_iter=left)
        fits.append(fit(data.labelled, logistic, None, report))
    return fits


def _iterations_left(settings: Settings, fits: list[Fit]) -> int:
    return settings.max_iter - sum(each.diagnostics.iterations for each in fits)


def descend(
    data: PartlyLabelled,
    settings: Settings,
    weight: float,
    model: LinearModel,
    covariance: _core.Covariance,
    report: OnIteration | None,
) -> Fit:
    """One step. The model is shifted to the labelled rows' shares, and Rust holds it there."""
    rows, held = data.labelled, data.unlabelled.copy()
    scores, of_scores = data.scores(model, settings.threads)
    # Far rows cost nothing, and holding their scores would push all other rows to one side.
    near = ~shares.are_far(scores, of_scores)
    held[held > 0] *= near
    of_near = held[held > 0]
    shift = shares.by_mean(scores[near], of_near / of_near.sum(), data.shares)
    start = _shifted(model, shift).narrow(rows.kept)
    weights = labelled_weights(rows, settings) + weight * held / data.unlabelled.sum()
    end = settings.trainer.fit_transductive(
        (matrix.buffers(rows.solved), rows.targets.codes, len(model.classes), weights),
        held > 0,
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


def labelled_weights(rows: TrainingSet, settings: Settings) -> Floats:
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
    weights = labelled_weights(data.labelled, settings)
    loss = _loss.compiled(settings.loss).for_classes(len(model.classes))
    labelled = weights[weights > 0] @ loss.values(margins[weights > 0])
    costs = _loss.get("symmetric_ramp").value(np.maximum(margins, 0))
    unlabelled = np.average(costs, weights=data.unlabelled)
    return float(labelled + weight * unlabelled + settings.lam * np.square(model.coef).sum())
