"""λ by one held-out part of large data, and then the fit to all of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from quasisecant._data.targets import Targets
from quasisecant._data.types import Floats, Indices, Weights
from quasisecant._display import progress
from quasisecant._display.messages import say, shows_progress
from quasisecant._search.estimator import Choice, TrainerCV, set_choice
from quasisecant._search.inputs import Inputs
from quasisecant._search.scoring import accepts_weights, score, scorer_of
from quasisecant._trainer import advice, calibration, metrics
from quasisecant._trainer.fit import Fit, fit
from quasisecant._trainer.linear import set_fit, set_model
from quasisecant._trainer.model import LinearModel, winners
from quasisecant._trainer.partitions.partition import Partition
from quasisecant._trainer.partitions.rows import PartitionedRows
from quasisecant._trainer.partitions.runner import Runner
from quasisecant._trainer.penalty import Penalty
from quasisecant._trainer.settings import Settings
from quasisecant._workflows import reports
from quasisecant._workflows.large import encoded
from quasisecant._workflows.large.survey import Survey, rates
from quasisecant._workflows.options import Method
from quasisecant.losses._loss import compiled, is_built_in

# λ moves by this factor, at most so many times, while that gains this share of the score.
_STEP, _MOST_STEPS, _GAIN = 3.0, 10, 1e-4
# Those fits are solved to this tolerance, which is about the sampling error of their mean loss.
_TOL = 1e-4
# The most held-out scores, over all classes.
_MOST_SCORES = 1_000_000


class _Trial(NamedTuple):
    lam: float
    fit: Fit
    logits: Floats
    temperature: float
    score: float


def tune(
    runner: Runner, parts: list[Any], survey: Survey, method: Method, loss: Any, guess: float | None
) -> TrainerCV:
    """`guess` is where the search begins. None is the automatic λ."""
    ratio, classes = method.l1_ratio or 0.0, survey.target.classes
    model = TrainerCV(
        loss, scoring=method.scoring, class_weight=method.class_weight, l1_ratio=ratio
    )
    weights = method.class_weight
    if isinstance(weights, dict):
        weights = {code: weights.get(name, 1.0) for code, name in enumerate(classes)}
    base = replace(Settings.of(model, loss, 1.0), class_weight=weights, penalty=Penalty(ratio))
    training, everything = (
        PartitionedRows(
            [runner.task(view, part) for part in parts], survey.sample.X.shape[1], weights, runner
        )
        for view in (encoded.training_rows, encoded.all_rows)
    )
    held_out = _HeldOut(runner, parts, survey, everything, method, loss)
    with progress.meter(shows_progress()) as show:
        passes = 0.0

        def fitted(rows: PartitionedRows, settings: Settings, start: Fit | None) -> Fit:
            def report(stage: str, iteration: int, own: float, objective: float) -> None:
                show(f"fitting lam {settings.lam:g}: {passes + own:.0f} passes", None)

            nonlocal passes
            found = fit(rows, settings, start and start.model, report)
            passes += found.diagnostics.passes
            return found

        def trial(lam: float, near: _Trial | None) -> _Trial:
            # A bounded loss would stay in the minimum of a stronger penalty.
            follows = near is not None and (compiled(loss).convex or near.lam < lam)
            start = near.fit if near and follows else None
            return held_out.judge(lam, fitted(training, replace(base, lam=lam, tol=_TOL), start))

        if method.lam is None:
            best, how = _walk(trial, guess or everything.automatic_lam(ratio)), "chosen"
        elif method.lam == "auto":
            best, how = trial(everything.automatic_lam(ratio), None), "set from the data, scored"
        else:
            best, how = trial(method.lam, None), "as given, scored"
        final = fitted(everything, replace(base, lam=best.lam), best.fit)

    collapsed = tuple(classes[list(final.diagnostics.collapsed)])
    final = Fit(
        replace(final.model, classes=classes), replace(final.diagnostics, collapsed=collapsed)
    )
    model.lams = [best.lam]
    set_fit(model, final, None)
    set_choice(model, Choice(loss, best.lam, best.temperature, ratio))
    advice.warn(advice.on_fit(final))
    say(f"Loss {loss}, lam {best.lam:g}, {how} on one held-out part, in {passes:.0f} passes.")
    reports.kept(survey.sample, method, model.coef_)
    found = metrics.of_held_out(best.logits, held_out.codes, held_out.weights)
    reports.scores("Held-out", found, classes, held_out.codes, held_out.weights)
    return model


def _walk(trial: Callable[[float, _Trial | None], _Trial], lam: float) -> _Trial:
    """Downwards while the score rises, or else upwards. A constant model tells nothing."""
    first = best = trial(float(f"{lam:.3g}"), None)
    for factor in 1 / _STEP, _STEP:
        last = first
        for _ in range(_MOST_STEPS):
            last = trial(float(f"{factor * last.lam:.3g}"), last)
            if last.score > best.score + _GAIN * abs(best.score):
                best = last
            elif factor > 1 or last.fit.model.coef.any():
                break
        if best is not first:
            break
    return best


class _HeldOut:
    """The rows that judge a model. Of a common class it takes a part, with weights to match."""

    def __init__(
        self,
        runner: Runner,
        parts: list[Any],
        survey: Survey,
        everything: PartitionedRows,
        method: Method,
        loss: Any,
    ) -> None:
        self._runner, self._method, self._loss = runner, method, loss
        self._classes = survey.target.classes
        views = [runner.task(encoded.held_out_rows, part) for part in parts]
        count = len(self._classes)
        counts = runner.total([runner.task(_class_counts, view) for view in views])
        if not counts.any():
            raise ValueError("no row can be held out, since hardly any class has five rows")
        shares = rates(counts, _MOST_SCORES // count)
        self._views = [
            runner.task(partial(_thinned, shares=shares, seed=i), view)
            for i, view in enumerate(views)
        ]
        codes, weights = zip(
            *runner.gather([runner.task(_labels, v) for v in self._views]), strict=True
        )
        self.codes, factors = np.concatenate(codes), everything.labelling.factors / shares
        self.weights = None if weights[0] is None else np.concatenate(weights)
        if np.ptp(factors):
            self.weights = factors[self.codes] * (1 if self.weights is None else self.weights)

    def judge(self, lam: float, fitted: Fit) -> _Trial:
        of_part = partial(_scores, model=fitted.model)
        parts = self._runner.gather([self._runner.task(of_part, view) for view in self._views])
        scores = np.concatenate(list(parts))
        temperature = calibration.temperature(scores, self.codes, self.weights)
        logits = scores / temperature
        return _Trial(lam, fitted, logits, temperature, self._score(logits))

    def _score(self, logits: Floats) -> float:
        """By the measures of a search in memory."""
        if self._method.scoring is not None:
            return self._by_scorer(logits.reshape(len(logits), -1))
        if self._method.loss is None or is_built_in(self._loss, "logistic"):
            errors = calibration.squared_errors(logits, self.codes)
        else:
            errors = (winners(logits) != self.codes).astype(np.float64)
        return -float(np.average(errors, weights=self.weights))

    def _by_scorer(self, logits: Floats) -> float:
        """A scorer takes a model and rows, so it gets the logits, and a model that hands them on."""
        count, view, scorer = logits.shape[1], TrainerCV(), scorer_of(self._method.scoring)
        set_model(view, LinearModel(np.eye(count), np.zeros(count), self._classes, False), None)
        set_choice(view, Choice(self._loss, 1.0, 1.0, 0.0))
        is_weighted = self.weights is not None and accepts_weights(scorer)
        given = {"sample_weight": self.weights} if is_weighted else {}
        y, targets = self._classes[self.codes], Targets(self._classes, self.codes)
        return score(scorer, view, Inputs(logits, y, targets, None, {}, given))


def _class_counts(rows: Partition) -> Indices:
    return np.bincount(rows.codes, minlength=len(rows.classes))


def _thinned(rows: Partition, shares: Floats, seed: int) -> Partition:
    if shares.min() == 1:
        return rows
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(rows.codes)) < shares[rows.codes])
    weights = None if rows.weights is None else rows.weights[kept]
    return Partition(rows.X[kept], rows.classes, rows.codes[kept], weights)


def _labels(rows: Partition) -> tuple[Any, Weights]:
    """Copies, which do not keep the partition in memory."""
    return rows.codes.copy(), None if rows.weights is None else rows.weights.copy()


def _scores(rows: Partition, model: LinearModel) -> Floats:
    return model.scores(rows.X, threads=1)
