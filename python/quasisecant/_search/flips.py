"""The rate of flipped labels, fitted along with λ.

`logistic_difference` is the likelihood of logistic regression when a fraction r of the labels is
redrawn evenly from the K classes, with e^μ = 1 + K (1 − r) / r. At r = 0 it is `logistic`.

The search goes on from the best `logistic` model, in rounds. The held-out scores say which r
explains their labels best, and the folds are refitted under it. So clean labels cost one look at
the scores, and no fit.
"""

from dataclasses import replace

import numpy as np

from quasisecant import losses
from quasisecant._data.types import Floats, Weights
from quasisecant._search.likelihood import of_rescaled_scores, rescaled
from quasisecant._search.search import Search, refitted
from quasisecant._trainer.probabilities import probabilities

_MOST_ROUNDS = 3
# A refit under flips has larger scores, so the prior on their temperature is wider than usual.
_GROWTH_PRIOR = 1.0
# The rounds end once r would move by less than this.
_SETTLED = 0.015
# Scores that lead the base rate by less log likelihood than this, summed over the held-out rows,
# may be chance. Any r would explain them.
_LEAST_SIGNAL = 10.0
# Fewer redrawn labels than this are not worth a bounded loss.
_FEWEST_REDRAWN = 3
# A round is dropped if it loses more than this much log likelihood, summed over the held-out rows.
# Less is chance: where classes overlap, the likelihood hardly depends on r.
_CHANCE_LOSS = 1.0
# Flips leave the labels at least this fraction of their information.
_LEAST_INFORMATION = 1e-2


def with_flips(found: Search, keeps_lam: bool) -> Search:
    """From a search with `logistic`. The held-out likelihood decides, whatever chose its λ."""
    labels, classes, lam = found.chosen.labels, len(found.data.layout.classes), found.chosen.lam
    chances = probabilities(found.chosen.held_out, multilabel=False)
    rows, best = labels.effective_rows, float(np.mean(of_rescaled_scores(found.chosen)))
    redrawn, information = 0.0, 1.0
    if (labels.entropy + best) * rows < _LEAST_SIGNAL:
        return found
    for _ in range(_MOST_ROUNDS):
        floors = rescaled(found.chosen.held_out, labels, 0, _GROWTH_PRIOR, or_more=True).floors
        proposed = classes * max(floors, default=0.0)
        if proposed * rows < _FEWEST_REDRAWN or (redrawn and abs(proposed - redrawn) < _SETTLED):
            break
        mu = np.log1p(classes * (1 - proposed) / proposed)
        loss = losses.LogisticDifference(mu=float(f"{mu:.4g}"))
        left = 1.0 if keeps_lam else _information_left(chances, labels.weights, proposed)
        growth = np.sqrt(information / left)
        models = (trial.fit.model for trial in found.chosen.trials)
        settings = replace(
            found.settings, loss=loss, lam=float(f"{lam * left:.3g}") if left < 1 else lam
        )
        starts = [replace(m, coef=growth * m.coef, intercept=growth * m.intercept) for m in models]
        tried = refitted(found, settings, starts)
        if (
            not (score := float(np.mean(of_rescaled_scores(tried.chosen))))
            >= best - _CHANCE_LOSS / rows
        ):
            break
        found = replace(tried, convex=found.convex or found.chosen)
        best, redrawn, information = max(best, score), proposed, left
    return found


def _information_left(chances: Floats, weights: Weights, redrawn: float) -> float:
    """The labels' Fisher information about the true scores, over that about those of `chances`.

    Flips flatten the likelihood by this factor, so the same shrinkage needs a λ as much smaller.
    """
    true = np.clip((chances - redrawn / chances.shape[1]) / (1 - redrawn), 0, 1)
    variances = np.maximum(chances * (1 - chances), np.finfo(float).tiny)
    with_flips = np.square((1 - redrawn) * true * (1 - true)) / variances
    left, whole = (
        np.average(each.sum(axis=1), weights=weights) for each in (with_flips, variances)
    )
    return max(float(left / whole), _LEAST_INFORMATION)
