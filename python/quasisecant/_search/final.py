"""The final fit of a search, on all rows, and its calibration."""

import numpy as np

from quasisecant._data.types import Floats
from quasisecant._display import progress
from quasisecant._search import likelihood
from quasisecant._search.held_out import HeldOutLabels, scoring_weights
from quasisecant._search.path import accuracy, has_many_rows
from quasisecant._search.search import Search
from quasisecant._trainer.calibration import Calibration, calibrate
from quasisecant._trainer.fit import Fit, fit
from quasisecant._trainer.model import LinearModel
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.losses import _loss

# A model's own scores may calibrate it if, on the folds, that raises the log loss by at most this
# fraction.
_NEGLIGIBLE_OPTIMISM = 0.01
# The tolerance of a fit that is only scored. It is below the sampling error of its mean loss.
SCORED_TOLERANCE = 1e-4


def refit(found: Search, start: LinearModel | None, report: progress.OnIteration | None) -> Fit:
    """The chosen candidate, fitted to all rows."""
    data, settings, chosen = found.data, found.settings, found.chosen
    if _loss.compiled(chosen.loss).convex:
        # With many rows, a fold's minimum lies close to that of all rows.
        is_near = start is None and has_many_rows(data)
        return fit(data, settings, chosen.trials[0].fit.model if is_near else start, report)
    final = fit(data, settings, start, report)
    best = max(chosen.trials, key=lambda trial: trial.train_accuracy)
    least = chosen.accuracy - 2 * chosen.standard_error

    def is_as_scored(each: Fit) -> bool:
        """A strong penalty has minima that drop classes. They did not earn the score."""
        dropped = set(each.diagnostics.collapsed) - set(best.fit.diagnostics.collapsed)
        return not dropped and not accuracy(data, each.model, settings) < least

    if not has_many_rows(data) and is_as_scored(final):
        return final
    # Folds that came along a path may also hold a lower minimum than a fresh start finds.
    fits = final, fit(data, settings, best.fit.model, report)
    if kept := list(filter(is_as_scored, fits)):
        return min(kept, key=lambda each: each.diagnostics.objective)
    return best.fit if is_as_scored(best.fit) else final


def is_constant(final: Fit, settings: Settings) -> bool:
    """Whether a loss without probabilities has left one class only.

    What is left of its scores then depends on the tolerance, so the folds' scores say nothing of
    them. Nor can its own be flattered.
    """
    has_one_class = len(final.diagnostics.collapsed) >= len(final.model.classes) - 1
    names = "logistic", "logistic_difference"
    return has_one_class and not any(_loss.is_built_in(settings.loss, name) for name in names)


def calibrations(
    scores: Floats, labels: HeldOutLabels, loss: _loss.LossLike, is_likelihood: bool, is_tuned: bool
) -> tuple[Calibration, Calibration]:
    """From held-out scores: the calibration with even flips, and that of the labels as given."""
    if not is_likelihood:
        return (calibrate(scores, labels.codes, labels.weights),) * 2
    # Where a fit puts labels down to flips, its scores are not meant to explain them.
    redrawn = likelihood.redrawn_by(loss, 2 if scores.ndim == 1 else scores.shape[1])
    prior = likelihood.TUNED_PRIOR if is_tuned else likelihood.OPEN_PRIOR
    even = likelihood.rescaled(scores, labels, redrawn, prior, or_more=redrawn > 0)
    return even, likelihood.or_uneven(even, scores, labels)


def final_calibration(found: Search, final: Fit) -> Calibration:
    """A bounded loss may end in another minimum than its folds did, with scores of another size.

    So its own scores calibrate it, if that works for the folds' models on their held-out rows.
    """
    data, folds, settings, chosen = found.data, found.folds, found.settings, found.chosen
    if _loss.compiled(chosen.loss).convex:
        return chosen.calibration

    def on_own_rows(model: LinearModel, rows: TrainingSet) -> Calibration:
        weights = scoring_weights(rows, settings.class_weight)
        return calibrate(rows.scores(model, settings.threads), rows.targets.codes, weights)

    logits = [
        on_own_rows(trial.fit.model, data.restricted(fold.train)).logits(
            trial.held_out, data.targets.multilabel
        )
        for trial, fold in zip(chosen.trials, folds, strict=True)
    ]
    if (
        chosen.labels.log_loss(np.concatenate(logits))
        > (1 + _NEGLIGIBLE_OPTIMISM) * chosen.log_loss
    ):
        return chosen.calibration
    return on_own_rows(final.model, data)
