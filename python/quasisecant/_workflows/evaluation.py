"""A model's scores on labelled rows, summed a batch at a time in bounded memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from quasisecant._data.types import Floats, Indices
from quasisecant._display.messages import say, show
from quasisecant._files import labels
from quasisecant._files.cells import Levels
from quasisecant._trainer import metrics

# Beyond so many distinct values of a score, they lose their last bits until half as many are left.
_MOST_VALUES = 1 << 20


class _Ranking:
    """How many rows of each of two classes have each value."""

    def __init__(self) -> None:
        self._parts: list[tuple[Floats, Floats, Floats]] = []
        self._dropped_bits = 0

    def add(self, values: Floats, codes: NDArray[Any]) -> None:
        self._parts.append((values, 1.0 * (codes == 0), 1.0 * (codes == 1)))
        if sum(len(part[0]) for part in self._parts) > _MOST_VALUES:
            while 2 * len(self._merged()[0]) > _MOST_VALUES:
                self._dropped_bits = max(self._dropped_bits + 2, 32)

    def _merged(self) -> tuple[Floats, Floats, Floats]:
        values, *counts = map(np.concatenate, zip(*self._parts, strict=True))
        values = (values.view(np.int64) >> self._dropped_bits << self._dropped_bits).view(
            np.float64
        )
        distinct, places = np.unique(values, return_inverse=True)
        first, second = (np.bincount(places, each).astype(np.float64) for each in counts)
        self._parts = [(distinct, first, second)]
        return self._parts[0]

    def weighted(self) -> tuple[Indices, Floats, Floats]:
        """Classes, values and weights that stand for all rows."""
        values, *counts = self._merged()
        codes, places = np.nonzero(counts)
        return codes, values[places], np.array(counts)[codes, places]


class Evaluation:
    def __init__(self, classes: NDArray[Any]) -> None:
        self._classes, self._labels = classes, Levels.of([]).summary(0)
        # For each class: its rows, the rows that are put in it, and those that are both.
        self._counts = np.zeros((3, len(classes)), np.intp)
        self._log_loss: float | None = 0.0
        # By score, and by what a threshold applies to.
        self._scores, self._measures = _Ranking(), _Ranking()

    def add(
        self, cells: Levels, predicted: Indices, scores: Floats, chances: Floats | None
    ) -> None:
        offset = int(self._labels.counts.sum())
        given = labels.match(cells, self._classes, offset)
        self._labels = self._labels.followed_by(cells.summary(offset))
        rows = np.flatnonzero(given >= 0)
        given, predicted = given[rows], predicted[rows]
        each = given, predicted, given[given == predicted]
        self._counts += [np.bincount(codes, minlength=len(self._classes)) for codes in each]
        if chances is None or self._log_loss is None:
            self._log_loss = None
        else:
            self._log_loss -= np.log(np.maximum(chances[rows, given], np.finfo(float).eps)).sum()
        if len(self._classes) == 2:
            self._scores.add(scores[rows], given)
            self._measures.add(scores[rows] if chances is None else chances[rows, 1], given)

    def metrics(self) -> dict[str, float]:
        """It also reports them by class."""
        labels.announce_unlabelled(labels.match(self._labels, self._classes) >= 0, self._labels)
        (counts, guesses, right), rows = self._counts, self._counts[0].sum()
        # As in scikit-learn, a share of nothing is 0.
        precision, recall = right / np.maximum(guesses, 1), right / np.maximum(counts, 1)
        results = {
            "rows": rows,
            "accuracy": right.sum() / rows,
            "commonest_class_accuracy": counts.max() / rows,
            "balanced_accuracy": recall[counts > 0].mean(),
        }
        found = {}
        if len(counts) == 2:
            codes, scores, weights = self._scores.weighted()
            found = metrics.beside_base_rate(codes, scores, None, weights)
        if self._log_loss is not None:
            found["log_loss"] = self._log_loss / rows
            found["base_rate_log_loss"] = entr(counts / rows).sum()
        results |= {name: found.pop(name) for name in ("auc", "log_loss") if name in found}
        for name, *shares in zip(self._classes, precision, recall, strict=True):
            results[f"precision_{name}"], results[f"recall_{name}"] = shares
        percents = ([f"{share:.1%}" for share in shares] for shares in (precision, recall))
        lines = zip(self._classes, counts, guesses, right, *percents, strict=True)
        show(["Class", "Rows", "Predicted", "Right", "Precision", "Recall"], lines)
        if "auc" in results:
            found |= metrics.best_thresholds(*self._measures.weighted())
            say(
                "The best F1, {best_f1:.3f}, is at --threshold {best_f1_threshold}. The best "
                "balanced accuracy, {best_balanced_accuracy:.3f}, is at "
                "{best_balanced_accuracy_threshold}.".format(**found)
            )
        return results | found
