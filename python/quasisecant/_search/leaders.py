"""Which candidate a search chooses, and which one judges the labels."""

from math import isclose

import numpy as np

from quasisecant._search.candidate import Candidate, Record
from quasisecant.losses._loss import compiled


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


def may_not_rank(candidate: Candidate) -> bool:
    """Whether its loss has given up a class, or cannot be told from a constant by its accuracy.

    A loss with a plateau or a kink then leaves the weights near zero, or to chance. A smooth,
    convex one goes on ranking the rows, and a pairwise one aims at nothing else.
    """
    loss = compiled(candidate.loss)
    if (loss.convex and loss.smooth) or loss.pairwise:
        return False
    collapsed = [bool(trial.fit.diagnostics.collapsed) for trial in candidate.trials]
    lead = candidate.accuracy - (1 - candidate.labels.base_error)
    return bool(np.mean(collapsed) > 0.5 or lead <= 2 * candidate.standard_error)


def ranks_better(candidate: Candidate, other: Candidate) -> bool:
    """Whether it has the lower log loss, and is as accurate up to a standard error."""
    is_as_accurate = candidate.accuracy >= other.accuracy - other.standard_error
    return is_as_accurate and candidate.log_loss < other.log_loss
