"""The regularisation path: one loss on one fold, each λ started from the last."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np

from quasisecant import _core
from quasisecant._data.folds import Fold
from quasisecant._data.targets import Targets
from quasisecant._data.types import Floats, Indices, Mask, Weights
from quasisecant._display.progress import OnIteration
from quasisecant._search.grid import Grid
from quasisecant._search.held_out import scoring_weights
from quasisecant._search.tolerance import Gain, rough_tolerance
from quasisecant._trainer.fit import Fit, fit
from quasisecant._trainer.model import LinearModel, winners
from quasisecant._trainer.penalty import Penalty
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.losses import _loss

# Two fits are alike if one is right and the other wrong on at most this share of the training rows.
# A larger share saves more searches from all starts, and scores less as the final fit would.
_ALIKE = 0.02
# A descent has spoilt its start if it loses this much training accuracy.
_SPOILT = 0.05
# A start is extrapolated from this many models.
MODELS_KEPT = 2


@dataclass(frozen=True)
class Trial:
    """One loss and one λ, fitted on one fold."""

    loss: _loss.LossLike
    lam: float
    fit: Fit
    fit_time: float
    rows: Indices
    held_out: Floats
    """The fold's test rows, and the model's scores on them."""
    train_accuracy: float
    test_accuracy: float
    penalty: Penalty


class Route(NamedTuple):
    """How one loss goes through the values of λ, on every fold."""

    lams: list[float]
    """Distinct, and in the order of their fits."""
    guide: _loss.LossLike | None
    """The loss whose path gives the starts. None is a fresh search at each λ."""
    rough: bool
    """Whether a fold is solved only as far as a score can tell."""


def has_many_rows(data: TrainingSet) -> bool:
    """Whether the minimum found at one λ leads to the next, and a rough fit scores as an exact."""
    return data.weighted_rows >= _core.rows_to_rank(data.layout.unknowns)


def plan(data: TrainingSet, folds: Sequence[Fold], base: Settings, grid: Grid) -> Route:
    many = all(has_many_rows(data.restricted(fold.train)) for fold in folds)
    falling, rough = sorted(set(grid.lams), reverse=True), many or grid.is_default
    if _loss.compiled(base.loss).convex or not base.penalty.is_ridge:
        return Route(falling, base.loss, rough)
    if many:
        # A bounded loss follows itself from weak penalties to strong ones. The other way it would
        # begin at the constant classifier, which is a local minimum for every λ.
        return Route(falling[::-1], base.loss, rough)
    # On few rows it cannot follow itself: it stays in the basin where it began, and would score
    # unlike the final fit. With many classes or wide rows all starts are dear, and `logistic` may
    # do instead.
    dear = len(data.layout.classes) > 2 or data.layout.unknowns > data.weighted_rows
    guided = rough and dear and base.is_joint(data.layout) and base.init == base.solver == "auto"
    return Route(falling, "logistic" if guided else None, rough)


class Path:
    """No model of another fold is used: it has seen the test rows."""

    def __init__(
        self,
        data: TrainingSet,
        fold: Fold,
        base: Settings,
        route: Route,
        is_alone: bool = False,
        start: LinearModel | None = None,
    ) -> None:
        """The first fit goes on from `start`, if there is one."""
        self._start = start
        self._data, self._fold, self._base, self._route = data, fold, base, route
        self._lams = iter(route.lams)
        self._earlier: deque[tuple[float, LinearModel]] = deque(maxlen=MODELS_KEPT)
        self._trusts_guide = False
        self._gain = Gain()
        self._sparse: defaultdict[int, _core.Path] = defaultdict(
            partial(_core.Path, is_one_of_many=not is_alone)
        )

    def step(self, threads: int, report: OnIteration) -> Trial:
        """The trial of the route's next λ."""
        data, fold, base = self._data, self._fold, self._base
        lam, training, began = next(self._lams), data.restricted(fold.train), perf_counter()
        settings = replace(base, lam=lam, tol=self._tolerance(training), threads=threads)
        fitted = self._fit(training, settings, report)
        seconds = perf_counter() - began
        self._gain.update(fitted, settings)
        scores = data.scores_as_new(fitted.model, threads)
        correct, weights = _correct(scores, data.targets), scoring_weights(data, base.class_weight)
        train, test = (_mean(correct, weights, rows) for rows in fold)
        return Trial(
            base.loss, lam, fitted, seconds, fold.test, scores[fold.test], train, test, base.penalty
        )

    def _tolerance(self, training: TrainingSet) -> float:
        if not self._route.rough:
            return self._base.tol
        # A rising path begins where the gain is greatest, and has rows enough to do without it.
        rising = self._route.lams[0] < self._route.lams[-1]
        gain = 1.0 if rising else self._gain.share
        return max(self._base.tol, rough_tolerance(training, _loss.compiled(self._base.loss), gain))

    def _fit(self, training: TrainingSet, settings: Settings, report: OnIteration) -> Fit:
        if (start := self._start) is not None:
            self._start = None
            return fit(training, settings, start, report)
        if not settings.penalty.is_ridge:  # The core keeps such a path's models, and its starts.
            return fit(replace(training, paths=self._sparse), settings, None, report)
        if (guide := self._route.guide) is None:
            return fit(training, settings, None, report)
        start = _extrapolated(self._earlier, settings.lam)
        guiding = fit(training, replace(settings, loss=guide), start, report)
        self._earlier.append((settings.lam, guiding.model))
        if guide == settings.loss:
            return guiding
        guided = fit(training, settings, guiding.model, report)
        if self._trusts_guide:
            return guided
        weights = scoring_weights(self._data, settings.class_weight)

        def correct(each: Fit) -> Mask:
            return _correct(training.scores(each.model, settings.threads), training.targets)

        def share(rows: Mask) -> float:
            return _mean(rows, weights, self._fold.train)

        # A penalty that drops classes and spoils the guide's model is too strong to be chosen.
        right = correct(guided)
        if guided.diagnostics.collapsed and share(correct(guiding)) - share(right) > _SPOILT:
            return guided
        # Outliers mislead another loss, and a strong penalty has lower minima that drop classes.
        # So all starts are tried, until the guide has once led to the same end.
        fresh = fit(training, settings, None, report)
        alike = share(right != correct(fresh)) <= _ALIKE
        self._trusts_guide = alike and not fresh.diagnostics.collapsed
        return fresh


def _extrapolated(path: Sequence[tuple[float, LinearModel]], lam: float) -> LinearModel | None:
    """A start for the next λ: the last model, turned and scaled further as the last step did."""
    if len(path) < 2:
        return path[0][1] if path else None
    (lam_before, before), (lam_last, last) = path
    norm_before, norm_last = (float(np.linalg.norm(model.coef)) for model in (before, last))
    if not min(norm_before, norm_last, lam_before, lam_last, lam) > 0:
        return last
    step, ratio = lam_last / lam_before, norm_last / norm_before
    # The line is followed no farther than it was measured, and no norm changes faster than λ.
    distance = min(1.0, np.log(lam / lam_last) / np.log(step))
    growth = np.clip(ratio, min(step, 1 / step), max(step, 1 / step))

    def extend(old: Floats, new: Floats) -> Floats:
        return np.asarray((new + distance * (new - old * ratio)) * growth**distance)

    return replace(
        last,
        coef=extend(before.coef, last.coef),
        intercept=extend(before.intercept, last.intercept),
    )


def accuracy(data: TrainingSet, model: LinearModel, settings: Settings) -> float:
    correct = _correct(data.scores(model, settings.threads), data.targets)
    return _mean(correct, scoring_weights(data, settings.class_weight), np.arange(len(correct)))


def _correct(scores: Floats, targets: Targets) -> Mask:
    if targets.multilabel:
        return np.asarray(((scores > 0) == targets.codes).all(axis=1))
    return np.asarray(winners(scores) == targets.codes)


def _mean(correct: Mask, weights: Weights, rows: Indices) -> float:
    """NaN if the rows have no weight."""
    own = None if weights is None else weights[rows]
    return float(np.average(correct[rows], weights=own)) if own is None or own.any() else np.nan
