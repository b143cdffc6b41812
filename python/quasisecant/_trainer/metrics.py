"""How well a model ranks and how sound its probabilities are, beside those of the base rate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr
from sklearn.metrics import average_precision_score, roc_auc_score

from quasisecant._data.digits import shortest_between
from quasisecant._data.types import Floats, Indices, Weights
from quasisecant._data.weights import effective_rows
from quasisecant._trainer.model import winners
from quasisecant._trainer.probabilities import log_losses


def beside_base_rate(
    codes: NDArray[Any], scores: Floats | None, losses: Floats | None, weights: Weights
) -> dict[str, float]:
    """`scores` are those of two classes, and `losses` each row's log loss, if there are any."""
    shares = np.bincount(codes, weights, 2) / (len(codes) if weights is None else weights.sum())
    found = {}
    if scores is not None and shares.all():
        found["auc"] = roc_auc_score(codes, scores, sample_weight=weights)
        found["average_precision"] = average_precision_score(codes, scores, sample_weight=weights)
        found["base_rate_average_precision"] = shares[1]
    if losses is not None:
        found["log_loss"] = np.average(losses, weights=weights)
        found["base_rate_log_loss"] = entr(shares).sum()
    return {name: float(value) for name, value in found.items()}


def of_held_out(
    logits: Floats, codes: NDArray[Any], weights: Weights, counts: Indices | Floats | None = None
) -> dict[str, float]:
    """Those, the accuracy, and "lead": the most standard errors by which any beats guessing.

    `counts` gives the observations that each row sums, if it is more than one.
    """
    scores = logits if logits.ndim == 1 else None
    losses = np.minimum(log_losses(logits, codes), -np.log(np.finfo(np.float64).eps))
    found = beside_base_rate(codes, scores, losses, weights)
    own = np.ones(len(codes)) if weights is None else weights
    shares, rows = np.bincount(codes, own) / own.sum(), effective_rows(own, counts)
    found["accuracy"] = float(np.average(winners(logits) == codes, weights=own))
    guess, gains = shares.max(), -np.log(np.where(own > 0, shares[codes], 1)) - losses
    gain = np.average(gains, weights=own)
    leads = [
        (found["accuracy"] - guess, guess * (1 - guess)),
        (gain, np.average((gains - gain) ** 2, weights=own)),
        (found.get("auc", 0.5) - 0.5, 1 / (12 * max(guess * (1 - guess), 1e-300))),
    ]
    found["lead"] = max(
        float(lead / np.sqrt(max(variance, 1e-12) / rows)) for lead, variance in leads
    )
    return found


def best_thresholds(codes: NDArray[Any], values: Floats, weights: Floats) -> dict[str, float]:
    """Of two classes: the best F1 and balanced accuracy, and the values from which each is had."""
    order = np.argsort(-values, kind="stable")
    values, hits, above = (
        values[order],
        np.cumsum((codes * weights)[order]),
        np.cumsum(weights[order]),
    )
    ends = np.flatnonzero(np.append(values[1:] < values[:-1], True))
    true, false, positives = hits[ends], above[ends] - hits[ends], hits[-1]
    found = {}
    for name, each in {
        "f1": 2 * true / (true + false + positives),
        "balanced_accuracy": (true / positives + 1 - false / (above[-1] - positives)) / 2,
    }.items():
        found[f"best_{name}"] = float(each.max())
        lowest = ends[each.argmax()]
        below = values[lowest + 1] if lowest + 1 < len(values) else -np.inf
        found[f"best_{name}_threshold"] = shortest_between(float(below), float(values[lowest]))
    return found
