"""Which candidate a search chooses, and which one judges the labels."""

from collections.abc import Callable
from math import isclose

import numpy as np
from sklearn.metrics import roc_auc_score

from quasisecant._search.candidate import Candidate, Record
from quasisecant.losses._loss import compiled

# Classes are unequal if the largest has this many times the weight of another.
_UNEQUAL = 2
# A model ranks poorly if its AUC is this far below that of `logistic`.
_AUC_DEFICIT = 0.03
# The accuracy that each point of AUC may cost, even on rows enough to tell.
_PRICE_OF_AUC = 0.2


class Leaders:
    """The best candidates so far. No other's models and held-out scores are kept."""

    chosen: Candidate
    chosen_line: int
    judge: Candidate

    def __init__(self, by_brier: bool, by_accuracy: bool) -> None:
        self._by_brier, self._by_accuracy = by_brier, by_accuracy
        self._as_choice: tuple[float, ...] = ()
        self._as_judge: tuple[float, ...] = ()

    def offer(self, line: int, candidate: Candidate, record: Record) -> None:
        # A tie in accuracy goes to the lower log loss. Any other goes to the earlier loss, and then
        # to the larger λ.
        score, lam = record.merit
        as_choice = score, -line, lam
        is_tie = (
            self._by_accuracy
            and bool(self._as_choice)
            and isclose(score, self._as_choice[0], rel_tol=1e-12)
        )
        if is_tie and not isclose(candidate.log_loss, self.chosen.log_loss, rel_tol=1e-6):
            wins = candidate.log_loss < self.chosen.log_loss
        else:
            wins = as_choice > self._as_choice
        if wins:
            self.chosen, self.chosen_line, self._as_choice = candidate, line, as_choice
        if not self._by_brier:
            self.judge = self.chosen
        elif (as_judge := (-candidate.brier(), -line, lam)) > self._as_judge:
            self.judge, self._as_judge = candidate, as_judge


def may_not_rank(candidate: Candidate, probe: Callable[[], Candidate]) -> bool:
    """Whether it gives up a class, hardly beats a constant, or ranks worse than the `probe` does.

    A loss with a plateau or a kink ignores the rows far from the boundary, which on unequal classes
    are most. A smooth, convex one goes on ranking them, and a pairwise one aims at nothing else.
    """
    loss, labels = compiled(candidate.loss), candidate.labels
    if (loss.convex and loss.smooth) or loss.pairwise:
        return False
    collapsed = [bool(trial.fit.diagnostics.collapsed) for trial in candidate.trials]
    lead = candidate.accuracy - (1 - labels.base_error)
    if np.mean(collapsed) > 0.5 or lead <= 2 * candidate.standard_error:
        return True
    if labels.codes.ndim > 1:
        return False
    totals = np.bincount(labels.codes, labels.weights)
    is_unequal = totals.max() >= _UNEQUAL * totals[totals > 0].min()
    return bool(is_unequal and _auc(candidate) < _auc(probe()) - _AUC_DEFICIT)


def _auc(candidate: Candidate) -> float:
    """That of its held-out probabilities: the mean over the classes, each against the rest."""
    codes, weights = candidate.labels.codes, candidate.labels.weights
    multilabel = codes.ndim > 1
    chances = candidate.calibration.log_probabilities(candidate.held_out, multilabel)
    is_given = codes == 1 if multilabel else codes[:, None] == np.arange(chances.shape[1])
    counted = is_given if weights is None else is_given[weights > 0]
    if not (varies := counted.any(axis=0) & ~counted.all(axis=0)).any():
        return 0.5
    return float(roc_auc_score(is_given[:, varies], chances[:, varies], sample_weight=weights))


def ranks_better(candidate: Candidate, other: Candidate) -> bool:
    """Whether it has the lower log loss, and is about as accurate."""
    allowed = max(2 * other.standard_error, _PRICE_OF_AUC * (_auc(candidate) - _auc(other)))
    return candidate.accuracy >= other.accuracy - allowed and candidate.log_loss < other.log_loss
