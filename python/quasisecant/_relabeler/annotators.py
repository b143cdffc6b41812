"""How labels go wrong: the chance of each vote, and of silence, given the true class.

This is Dawid and Skene's (1979) model. y counts as one more annotator.
"""

import copy
from typing import Self

import numpy as np
from scipy import sparse

from quasisecant._data.missing import NO_LABEL
from quasisecant._data.types import Codes, Floats, Indices, Mask
from quasisecant._relabeler.evidence import Ballots, Evidence
from quasisecant._relabeler.rowwise import class_sums

# Before any is seen, each class has this many right labels, and one wrong label in all.
_RIGHT = 5.0
# An annotator's votes for a class are pooled with this many of everyone's.
_POOLED = 10.0
# No silence rules a class out.
_LEAST_SILENCE = 0.02


class Votes:
    """An *outcome* is one annotator voting for one class. Only those that occur are stored."""

    def __init__(self, evidence: Evidence, weights: Floats) -> None:
        # y is the last annotator.
        of_y, last = Ballots.of(evidence.y[:, None]), len(evidence.annotators)
        of_y = of_y._replace(annotators=of_y.annotators + last)
        rows, annotators, codes = np.hstack([np.array(evidence.votes), np.array(of_y)])
        self.ballots = Ballots(rows, annotators, codes)
        """The votes of all annotators, and then y."""
        self.annotator_count = last + 1
        self.annotator_weights = np.ones(last + 1)
        keys = annotators * (classes := len(evidence.classes)) + codes
        outcomes, columns = np.unique(keys, return_inverse=True)
        self._cast = sparse.csr_array(
            (np.ones(len(rows)), (rows, columns)), (len(evidence.y), len(outcomes))
        )
        self._annotator, self._class = np.divmod(outcomes, classes)
        self._by_annotator = _indicators(self._annotator, last + 1).T
        self._by_class = _indicators(self._class, classes).T
        counts = (self._cast @ self._by_class.T).toarray()
        self.labelled: Mask = np.asarray(counts.any(axis=1))
        self.overlap = bool(len(rows) > np.count_nonzero(self.labelled))
        """Whether annotators can correct each other, since some row has several votes."""
        self.shares: Floats = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        """Each row's share of votes for each class. All are zero for a row without a vote."""
        # A tie goes to the class that is more common overall.
        majority = (self.shares + 1e-9 * np.average(self.shares, 0, weights)).argmax(axis=1)
        majority = np.where(self.labelled, majority, NO_LABEL)
        self.given: Codes = np.where(evidence.y == NO_LABEL, majority, evidence.y).astype(np.int32)
        """Each row's y or, failing that, its majority."""

    def weighted(self, annotator_weights: Floats) -> Self:
        """A copy in which each annotator's votes and silences count for its positive weight."""
        votes = copy.copy(self)
        votes.annotator_weights = annotator_weights
        cast = sparse.csr_array(self._cast * annotator_weights[self._annotator])
        counts = (cast @ self._by_class.T).toarray()
        votes.shares = counts / np.where(self.labelled, counts.sum(axis=1), 1)[:, None]
        # If the votes beyond each row's heaviest have lost most of their weight, then each row has
        # in effect one label, and nobody to correct it.
        rows, annotators, _ = self.ballots
        heaviest = np.zeros(len(counts))
        np.maximum.at(heaviest, rows, annotator_weights[annotators])
        further = len(rows) - np.count_nonzero(self.labelled)
        votes.overlap = self.overlap and bool(counts.sum() - heaviest.sum() > further / 2)
        return votes

    def log_likelihood(self, mass: Floats, *, uniform: bool = False) -> Floats:
        """log P(a row's votes | each class), given each row's weight in each true class.

        With `uniform`, an annotator errs as often in every class, and towards all others alike.
        """
        counts, classes = self.by_outcome(mass), mass.shape[1]
        cast = counts.sum(axis=1, keepdims=True) + 1e-3
        if uniform:
            is_right = self._class[:, None] == np.arange(classes)
            right, total = self._by_annotator @ counts[is_right], self._by_annotator @ cast[:, 0]
            accuracy = ((right + _RIGHT) / (total + _RIGHT + 1))[self._annotator, None]
            chance = np.where(is_right, accuracy, (1 - accuracy) / (classes - 1))
            chance *= total[self._annotator, None] / (mass.sum() + 1)
        else:
            # P(true class | a vote for a class), over all annotators, and then for each.
            common = self._by_class @ counts + _RIGHT * np.eye(classes) + 1 / classes
            common /= common.sum(axis=1, keepdims=True)
            precision = (counts + _POOLED * common[self._class]) / (cast + _POOLED)
            # Bayes' rule turns it round.
            chance = precision * cast / (class_sums(mass) + 1)

        # A rule votes for one class only, so what it tells is whether it is silent.
        silence = np.log(np.maximum(1 - self._by_annotator @ chance, _LEAST_SILENCE))
        # A missing y is not the choice of an annotator.
        silence[-1] = 0
        silence *= self.annotator_weights[:, None]
        of_outcomes = self.annotator_weights[self._annotator, None] * np.log(chance)
        of_votes = self._cast @ (of_outcomes - silence[self._annotator])
        return np.asarray(of_votes + silence.sum(axis=0))

    def accuracies(self, mass: Floats) -> Floats:
        """For each column of the votes, the expected share of its votes that is right."""
        counts = self.by_outcome(mass)
        right = self.by_annotator(counts[np.arange(len(counts)), self._class])
        total = self.by_annotator(counts.sum(axis=1))
        shares: Floats = np.divide(right, total, out=np.full(len(total), np.nan), where=total > 0)
        return shares[:-1]

    def by_outcome(self, mass: Floats) -> Floats:
        """The weight of each true class among the rows with each outcome."""
        return np.asarray(self._cast.T @ mass)

    def by_annotator(self, of_outcomes: Floats) -> Floats:
        """The sum over each annotator's outcomes."""
        return np.asarray(self._by_annotator @ of_outcomes)


def suspicion(posterior: Floats, given: Codes) -> Floats:
    """The chance that each given label is wrong, or NaN where there is none."""
    # The sum over the other classes keeps the order of chances that are nearly 0.
    others = np.arange(posterior.shape[1]) != given[:, None]
    return np.where(given == NO_LABEL, np.nan, np.minimum(posterior.sum(axis=1, where=others), 1))


def _indicators(codes: Indices, count: int) -> "sparse.csr_array[np.float64]":
    rows = np.arange(len(codes))
    return sparse.csr_array((np.ones(len(codes)), (rows, codes)), (len(codes), count))
