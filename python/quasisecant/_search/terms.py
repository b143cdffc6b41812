"""The search for terms: what each column is worth as levels, and which pairs interact.

It goes on from the best model without terms, in rounds. In each, the core counts the slope and the
curvature of the likelihood in the cells of every candidate grid. That gives the grid's Bayes factor
as a random effect, and the prior precision at which that is largest. The best candidates join the
model, scaled so that λ gives them that prior.

Each fold finds its own terms on its own training rows, so the held-out scores are not flattered by
the choice. Those scores accept or reject each round, and the terms of the first fold are kept.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from quasisecant._data.folds import Fold
from quasisecant._data.types import Floats
from quasisecant._encoder.column import Column
from quasisecant._encoder.terms import Term
from quasisecant._search import likelihood
from quasisecant._search.candidate import Candidate
from quasisecant._search.held_out import HeldOutLabels
from quasisecant._search.screen import NEGLIGIBLE, Columns, Grown, Screen, Wanted, settings_of
from quasisecant._search.search import Search

# The most rounds that set the scales of columns, and the factor by which each may lower λ.
_SCALING_ROUNDS, _LAM_STEP = 3, 3
# The pairs that each round may add, and that all may unless the user gives a number.
_ROUNDS, _MOST_PAIRS = (16, 32, 32, 64), 48
# A round must gain this many standard errors on the held-out rows.
_CLEARLY = 1.0
# Folds take part until they hold out this many rows, with this many outside the largest class.
_JUDGING_ROWS, _JUDGING_RARE_ROWS = 8000, 800


class Found(NamedTuple):
    search: Search
    """On the new features."""
    columns: Sequence[Column]
    terms: Sequence[Term]


def with_terms(search: Search, sources: Columns, wanted: Wanted) -> Found | None:
    """From a search of `logistic`. None if the held-out rows accept no round."""
    folds = _judging_folds(search)
    labels = search.chosen.labels.first(sum(len(fold.test) for fold in folds))
    screen = Screen(search, sources, wanted)
    pairs = zip(folds, search.chosen.trials, strict=False)
    best = first = [Grown(fold, trial, search.data, sources.columns) for fold, trial in pairs]

    def accepts(step: Callable[..., Grown], *arguments: Any, is_forced: bool = False) -> bool:
        nonlocal best
        if (leading := step(best[0], *arguments)) is best[0]:
            return False
        tried = [leading, *(step(grown, *arguments) for grown in best[1:])]
        if not (is_forced or _gains(tried, best, labels)):
            return False
        best = tried
        return True

    # λ was a compromise between the columns. Once some have their own scales, it may be another.
    for _ in range(_SCALING_ROUNDS):
        if not (accepts(screen.with_levels) and accepts(screen.with_lam, 1 / _LAM_STEP)):
            break
    if wanted.named:
        accepts(screen.with_named, wanted.named, is_forced=True)
    most = _MOST_PAIRS if wanted.most_pairs is None else wanted.most_pairs
    for size in _ROUNDS:
        left = most - sum(len(term.columns) == 2 for term in best[0].terms)
        if left <= 0 or not accepts(screen.with_pairs, min(size, left)):
            break
    if best is first:
        return None
    kept = best[0]
    chosen = Candidate(kept.trial.loss, kept.trial.lam, [grown.trial for grown in best], labels)
    search = replace(search, data=kept.data, chosen=chosen, judge=chosen, folds=folds)
    settings = settings_of(search, kept.trial, kept.data)
    return Found(
        replace(search, settings=settings, by_fold=[grown.data for grown in best]),
        kept.columns,
        kept.terms,
    )


def _judging_folds(search: Search) -> list[Fold]:
    codes = search.chosen.labels.codes
    ends = np.cumsum([len(fold.test) for fold in search.folds])
    rare = np.cumsum(codes != np.bincount(codes).argmax())[ends - 1]
    too_few = (ends < _JUDGING_ROWS) | (rare < _JUDGING_RARE_ROWS)
    return search.folds[: np.count_nonzero(too_few) + 1]


def _gains(tried: list[Grown], best: list[Grown], labels: HeldOutLabels) -> bool:
    """Whether the held-out likelihood is clearly higher, and by enough to matter."""

    def by_row(folds: list[Grown]) -> Floats:
        scores = np.concatenate([each.trial.held_out for each in folds])
        return likelihood.of_rows(likelihood.rescaled(scores, labels, 0.0), scores, labels)

    gains = by_row(tried) - by_row(best)
    gain = np.average(gains, weights=labels.weights)
    error = np.sqrt(np.average((gains - gain) ** 2, weights=labels.weights) / labels.effective_rows)
    return bool(gain > max(_CLEARLY * error, NEGLIGIBLE * labels.entropy))
