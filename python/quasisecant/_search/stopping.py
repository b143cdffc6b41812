"""When the rest of a default list of λ can no longer win."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from quasisecant._search.candidate import Record

# The rows count as separated when this share of a constant model's errors is left. Repeated rows
# can keep it above 0.
_SEPARATED = 0.01
# A gain in the mean log likelihood is negligible below this fraction of the labels' entropy.
_NEGLIGIBLE = 1e-3


def has_peaked(path: Sequence[Record], typical: float, patience: int, entropy: float) -> bool:
    """Whether a falling λ has reached `typical`, and has stopped raising the held-out likelihood.

    Unlike accuracy, the likelihood is smooth in λ, so the last half decade tells.
    """
    recent = path[-1 - patience // 2 :]
    gain = recent[-1].merit[0] - recent[0].merit[0]
    return len(recent) > 1 and recent[-1].lam <= typical and gain <= _NEGLIGIBLE * entropy


def has_turned(path: Sequence[Record], held_out_rows: int, typical: float, patience: int) -> bool:
    """Whether the held-out score has peaked, given the records in the order of their fits.

    A score that stops rising is not enough: it is also flat under a strong penalty, and between
    columns of unlike scale. There the training accuracy is flat too. So that must have followed λ
    by more than a standard error since the best score, or have less than that left to gain.
    Nor does a path end while its penalty falls and is above `typical`, where columns that matter
    may have had no say yet. At least `patience` values are tried after the best.
    """
    peak = max(range(len(path)), key=lambda i: path[i].merit)
    best, last = path[peak], path[-1]
    weakening = last.lam < best.lam
    if len(path) - 1 - peak < patience or (weakening and last.lam > typical):
        return False
    error = sqrt(max(0.0, best.test_accuracy * (1 - best.test_accuracy)) / held_out_rows)
    gain = last.train_accuracy - best.train_accuracy
    return (gain > error or 1 - last.train_accuracy <= error) if weakening else gain < -error


def has_levelled(path: Sequence[Record], typical: float, patience: int, base_error: float) -> bool:
    """Whether a falling λ has separated the training rows, and the held-out score only creeps.

    Weaker penalties then tend to one model, and cost ever more to fit.
    """
    recent = path[-1 - patience :]
    first, last = recent[0], recent[-1]
    if len(recent) <= patience or not last.lam < first.lam or last.lam > typical:
        return False
    if 1 - first.train_accuracy > _SEPARATED * base_error or not np.isfinite(last.test_score).all():
        return False
    error = np.std(last.test_score) / sqrt(len(last.test_score))
    return bool(last.merit[0] - first.merit[0] <= error)
