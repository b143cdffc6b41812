"""How well a model ranks and how sound its probabilities are, beside those of the base rate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from quasisecant._data.types import Floats, Indices
from quasisecant._trainer import intervals
from quasisecant._trainer.decision import Decision
from quasisecant._trainer.intervals import Estimate, Sample
from quasisecant._trainer.model import winners
from quasisecant._trainer.probabilities import log_losses

# Metrics by name, such as "auc". Each comes with "auc_low", "auc_high" and "base_rate_auc".
Metrics = dict[str, float]
TITLES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
}


def entries(name: str, estimate: Estimate, base_rate: float) -> Metrics:
    value, low, high = estimate
    return {name: value, f"{name}_low": low, f"{name}_high": high, f"base_rate_{name}": base_rate}


def of_ranking(codes: NDArray[Any], scores: Floats, sample: Sample, reported: int) -> Metrics:
    """Of two classes, if both have rows. The average precision is that of the `reported` one."""
    if not (totals := np.bincount(codes, sample.weights, 2)).all():
        return {}
    auc = intervals.auc(codes == 1, scores, sample)
    precision = intervals.average_precision(
        codes == reported, scores if reported else -scores, sample
    )
    share = float(totals[reported] / totals.sum())
    return entries("auc", auc, 0.5) | entries("average_precision", precision, share)


def of_held_out(
    logits: Floats,
    codes: NDArray[Any],
    sample: Sample,
    reported: int | None = None,
    predicted: Indices | None = None,
) -> Metrics:
    """Those of `TITLES`, and two more entries.

    "lead" is the most standard errors by which any of them beats guessing, and "reported" is the
    place of the class whose average precision it is: by default the rarer.
    """
    weights, rows = sample.weights, sample.effective_rows()
    shares = np.bincount(codes, weights, 2) / weights.sum()
    is_right = (winners(logits) if predicted is None else predicted) == codes
    found = entries("accuracy", intervals.accuracy(is_right, sample), guess := float(shares.max()))
    if logits.ndim == 1:
        reported = Decision(reported).reported(shares)
        found |= of_ranking(codes, logits, sample, reported) | {"reported": reported}
    losses = np.minimum(log_losses(logits, codes), -np.log(np.finfo(np.float64).eps))
    found |= entries("log_loss", intervals.log_loss(losses, sample), float(entr(shares).sum()))
    gains = -np.log(np.where(weights > 0, shares[codes], 1)) - losses
    gain = np.average(gains, weights=weights)
    leads = [
        (found["accuracy"] - guess, guess * (1 - guess)),
        (gain, np.average((gains - gain) ** 2, weights=weights)),
        (found.get("auc", 0.5) - 0.5, 1 / (12 * max(guess * (1 - guess), 1e-300))),
    ]
    found["lead"] = max(
        float(lead / np.sqrt(max(variance, 1e-12) / rows)) for lead, variance in leads
    )
    return found
