"""From a finished fit to an estimator, with its probabilities, its decision and its report."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.folds import Fold
from quasisecant._data.types import Floats
from quasisecant._data.weights import class_factors
from quasisecant._display.messages import say
from quasisecant._search import final, likelihood
from quasisecant._search.estimator import Choice, TrainerCV, set_choice
from quasisecant._search.held_out import HeldOutLabels, all_labels
from quasisecant._search.overlap import variance_factor
from quasisecant._search.search import Search
from quasisecant._trainer import advice
from quasisecant._trainer.calibration import Calibration
from quasisecant._trainer.decision import Decision, best_thresholds
from quasisecant._trainer.intervals import Sample
from quasisecant._trainer.linear import calibration_of, decision_of, set_decision, set_fit
from quasisecant._trainer.metrics import Metrics, of_held_out
from quasisecant._workflows import fitting, periods, reports
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.fitting import Finished
from quasisecant._workflows.folds import Folds
from quasisecant._workflows.options import Method
from quasisecant.losses._loss import LossLike, is_built_in

# A penalty has shrunk the scores well below the log odds if their temperature is below the first
# figure, or if their log loss is above the second as a fraction of the base rate's.
_SHRUNK, _FLAT = 0.7, 0.99


def conclude(
    data: Training, method: Method, finished: Finished, tells_flips: bool = False
) -> TrainerCV:
    settings, fitted, labels = finished.settings, finished.fit, finished.labels
    classes, scores = data.known.classes, finished.scores
    if finished.final_scores is not None:
        # The final fit has followed the drift up to the latest rows, so no offset may repeat it.
        scores = likelihood.aligned(scores, finished.final_scores, labels.weights, keeps_slope=True)
    judges = labels.stratified(finished.totals)
    even, as_given = _calibrations(scores, judges, settings.loss, method)
    stored = replace(even, floors=()) if method.denoise else as_given
    model = fitting.estimator(method).set_params(loss=settings.loss, signs=method.monotone or None)
    model.set_params(lams=None if method.lam is None else [settings.lam])
    set_fit(model, fitted, None)
    ratio = settings.penalty.l1_ratio
    set_choice(model, Choice(settings.loss, settings.lam, finished.calibration or stored, ratio))

    totals, chances = data.targets.totals(data.weights), None
    as_they_come = labels.without(class_factors(method.class_weight, classes, totals))
    if len(classes) == 2:
        chances = stored.probabilities(scores, False)
    set_decision(model, decision := decided(method, classes, chances, as_they_come))
    scorer, scored = _Scorer(as_given, stored, decision, totals), finished.all_labels or labels
    sample = scored.sample(finished.units, finished.variance_factor)
    found = scorer.metrics(finished.scores, scored.codes, sample)

    is_shrunk = even.temperature < _SHRUNK or found["log_loss"] > _FLAT * labels.entropy
    # Sound probabilities may never favour a rare class. The remedy for that is a threshold.
    if is_built_in(method.loss_or_logistic, "logistic") and (method.lam is None or not is_shrunk):
        fitted = fitted._replace(diagnostics=replace(fitted.diagnostics, collapsed=()))
    advice.warn(advice.on_fit(fitted))
    reports.choice(method, settings, finished.where)
    if tells_flips and method.loss is None:
        reports.flips(sum(sorted(even.floors)[:-1]), method.denoise)
    reports.kept(data, method, model.coef_)
    title = finished.title + reports.weighted(data, method.class_weight)
    reports.scores(title, found, classes, np.bincount(scored.codes, scored.weights))
    reports.warn_unless_clear(found)
    model.scores_ = reports.records(found, finished.where, classes)
    if chances is not None:
        reports.best_f1(decision.reported(totals), chances, as_they_come, classes)
    if decision.threshold is not None:
        unaligned = stored.probabilities(finished.scores, False)
        reports.threshold(decision, classes, unaligned, as_they_come)
    return model


def decided(
    method: Method, classes: NDArray[Any], chances: Floats | None, labels: HeldOutLabels
) -> Decision:
    """As the options ask. A threshold is chosen on these rows, from their probabilities."""
    named = None if method.positive is None else list(classes).index(method.positive)
    if not isinstance(method.threshold, str):
        return Decision(named, method.threshold)
    assert chances is not None
    assert named is not None
    best = best_thresholds(labels.codes == named, chances[:, named], labels.sample().weights)
    return Decision(named, best[method.threshold].threshold)


class _Scorer(NamedTuple):
    as_given: Calibration
    """It gives the log loss."""
    stored: Calibration
    """It gives the probabilities that a threshold applies to, and so the accuracy."""
    decision: Decision
    totals: Floats
    """Of each class, without the class weights. They tell which one is the rarer."""

    def metrics(self, scores: Floats, codes: NDArray[Any], sample: Sample) -> Metrics:
        logits, predicted = self.as_given.logits(scores, False), None
        if self.decision.threshold is not None:
            predicted = self.decision.codes(scores, self.stored.probabilities(scores, False))
        reported = self.decision.reported(self.totals)
        return of_held_out(logits, codes, sample, reported, predicted)


def _calibrations(
    scores: Floats, labels: HeldOutLabels, loss: LossLike, method: Method
) -> tuple[Calibration, Calibration]:
    is_likelihood = is_built_in(method.loss_or_logistic, "logistic")
    # Only a λ that the likelihood chose gives scores of about the size of log odds.
    is_tuned = method.lam is None and method.scoring is None
    return final.calibrations(scores, labels, loss, is_likelihood, is_tuned)


def add_latest(
    model: TrainerCV, folds: Folds, search: Search, method: Method, is_sample: bool
) -> None:
    """Shuffled folds hide a drift, so a table with dates also gets scores on its latest rows."""
    data, chosen = folds.data, search.chosen
    # The groups of a table of counts are its folds.
    if not (dated := periods.of_dates(data if data.counts is None else replace(data, groups=None))):
        return
    as_given = _calibrations(chosen.held_out, chosen.labels, chosen.loss, method)[1]
    stored = calibration_of(model) if method.denoise else as_given
    scorer = _Scorer(as_given, stored, decision_of(model), data.targets.totals(data.weights))

    def report(where: str, scores: Floats, held_out: list[Fold], factor: float = 1.0) -> Metrics:
        labels = all_labels(search.data, held_out, method.class_weight, data.counts)
        units = folds.units[np.concatenate([fold.test for fold in held_out])]
        title = f"On {where},{reports.weighted(data, method.class_weight)}"
        found = scorer.metrics(scores, labels.codes, labels.sample(units, factor))
        reports.scores(title, found, data.known.classes, np.bincount(labels.codes, labels.weights))
        return found

    if is_sample:  # It has fewer rows to learn from, so the drift shows only beside its own score.
        report(
            "shuffled rows of the sample", chosen.held_out, search.folds, variance_factor(search)
        )
    for period in dated:
        where = f"{period}{', in the sample' * is_sample}"
        found = report(where, periods.scores_in(period, search), [period.fold])
        model.scores_ += reports.records(found, f"on {where}", data.known.classes)
    say("If the model is for later rows, give --time COLUMN, so that it is tuned for them.")
