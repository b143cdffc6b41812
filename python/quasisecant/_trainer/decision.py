"""From the scores of two classes to a prediction: the positive class, and its threshold."""

import shlex
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.digits import shortest_between
from quasisecant._data.types import Floats, Indices, Mask
from quasisecant._trainer.model import winners

# The measures that a threshold can be chosen for, and what reports call them.
MEASURES = {"f1": "F1", "balanced_accuracy": "balanced accuracy"}


class Decision(NamedTuple):
    """The default predicts the class of the highest score, and suits any number of classes."""

    named: int | None = None
    """The place of the positive class, if it was named, or a threshold was chosen for it."""
    threshold: float | None = None
    """The positive class is predicted from this `measure` up."""

    @property
    def positive(self) -> int:
        return 1 if self.named is None else self.named

    def reported(self, totals: NDArray[Any]) -> int:
        """The class whose precision and F1 a report gives: the named one, or else the rarer."""
        return int(totals[1] <= totals[0]) if self.named is None else self.named

    def measure(self, scores: Floats, chances: Floats | None) -> Floats:
        """The positive class's probability or, if the model has none, the score in its favour."""
        if chances is None:
            return scores if self.positive else -scores
        return chances[:, self.positive]

    def codes(self, scores: Floats, chances: Floats | None) -> Indices:
        """The place of each row's predicted class."""
        if self.threshold is None:
            return winners(scores)
        is_positive = self.measure(scores, chances) >= self.threshold
        return np.where(is_positive, self.positive, 1 - self.positive)


class Best(NamedTuple):
    value: float
    threshold: float


def best_line(measure: str, best: Best, positive: str) -> str:
    """For a report, with the options that apply the threshold."""
    return (
        f"The best {MEASURES[measure]} for {positive!r}, {best.value:.3f}, is at "
        f"--positive {shlex.quote(positive)} --threshold {best.threshold}."
    )


def best_thresholds(
    is_own: Mask, measures: Floats, weights: Floats, is_below: bool = False
) -> dict[str, Best]:
    """For each of `MEASURES`, of the class that is predicted from the threshold up, or below it.

    A threshold has as few digits as will do.
    """
    order = np.argsort(measures if is_below else -measures, kind="stable")
    order = order[weights[order] > 0]
    measures, predicted = measures[order], np.cumsum(weights[order])
    hits = np.cumsum((is_own * weights)[order])
    ends = np.flatnonzero(np.append(measures[1:] != measures[:-1], True))
    true, false, rows = hits[ends], predicted[ends] - hits[ends], hits[-1]
    by_threshold = {
        "f1": 2 * true / (true + false + rows),
        "balanced_accuracy": (true / rows + 1 - false / (predicted[-1] - rows)) / 2,
    }
    beyond = np.nextafter(measures[-1], np.inf) if is_below else -np.inf
    best = {}
    for name, values in by_threshold.items():
        last = ends[values.argmax()]
        neighbours = measures[last], measures[last + 1] if last + 1 < len(measures) else beyond
        best[name] = Best(float(values.max()), shortest_between(*sorted(map(float, neighbours))))
    return best
