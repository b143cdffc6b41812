"""A model's scores on labelled rows, summed a batch at a time in bounded memory."""

from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from quasisecant._data.types import Floats, Indices
from quasisecant._display.messages import say, show
from quasisecant._encoder import numbers
from quasisecant._files import labels
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.spelling import spell
from quasisecant._trainer import intervals, metrics
from quasisecant._trainer.decision import Decision, best_line, best_thresholds
from quasisecant._trainer.intervals import Sample

# Beyond so many distinct values of a score, they lose their last bits until half as many are left.
_MOST_VALUES = 1 << 20
# The bins of the table of calibration. They are narrow at the ends, where a rare class's rows lie.
_EDGES = 0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 1
# The matrix of more classes would not fit on a screen, so its largest errors are listed instead.
_MOST_IN_MATRIX, _COMMONEST_CONFUSIONS = 10, 20


class _Ranking:
    """How many rows of each of two classes have each value."""

    def __init__(self) -> None:
        self._parts: list[tuple[Floats, Floats, Floats]] = []
        self._dropped_bits = 0

    def add(self, values: Floats, codes: NDArray[Any], weights: Floats) -> None:
        self._parts.append((values, weights * (codes == 0), weights * (codes == 1)))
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


def _amount(rows: float) -> str:
    """A number of rows, or their weight."""
    return f"{rows:.0f}" if rows >= 1000 else f"{rows:.4g}"


class Evaluation:
    def __init__(self, classes: NDArray[Any], decision: Decision) -> None:
        """`decision` tells the positive class."""
        self._classes, self._decision = classes, decision
        self._labels = Levels.of([]).summary(0)
        # The rows of each class, by the class that they are put in.
        self._confusion = np.zeros((len(classes), len(classes)))
        self._is_weighted = False
        self._has_probabilities, self._log_loss = False, 0.0
        # By score, and by each class's probability, which is what a threshold applies to.
        self._scores, self._measures = _Ranking(), (_Ranking(), _Ranking())
        # For each class of two, or for the predicted one of more, and in each bin of probability:
        # the rows, the sum of their probabilities, and the rows that are of that class.
        self._bins = np.zeros((2, 3, len(_EDGES) - 1))

    def add(
        self,
        cells: Levels,
        predicted: Indices,
        scores: Floats,
        chances: Floats | None,
        of_weights: Cells | None,
    ) -> None:
        offset = int(self._labels.counts.sum())
        given = labels.match(cells, self._classes, offset)
        self._labels = self._labels.followed_by(cells.summary(offset))
        rows, self._is_weighted = np.flatnonzero(given >= 0), of_weights is not None
        weights = np.ones(len(rows))
        if of_weights is not None:
            weights = numbers.weights(of_weights, given >= 0)[rows]
        given, predicted, scores = given[rows], predicted[rows], scores[rows]
        chances, is_binary = None if chances is None else chances[rows], len(self._classes) == 2
        np.add.at(self._confusion, (given, predicted), weights)
        if is_binary:
            self._scores.add(scores, given, weights)
            for code, ranking in enumerate(self._measures):
                ranking.add(Decision(code).measure(scores, chances), given, weights)
        if chances is not None:
            self._has_probabilities, every_row = True, np.arange(len(rows))
            least = np.finfo(float).eps
            self._log_loss -= np.sum(weights * np.log(np.maximum(chances[every_row, given], least)))
            watched: list[Any] = [0, 1] if is_binary else [predicted]
            for bins, codes in zip(self._bins, watched, strict=False):
                own = chances[every_row, codes]
                places = np.searchsorted(_EDGES[1:-1], own, "right")
                summed = weights, weights * own, weights * (given == codes)
                bins += [np.bincount(places, each, len(bins[0])) for each in summed]

    def metrics(self) -> dict[str, float]:
        """It also reports them by class, with the confusions and the calibration."""
        labels.announce_unlabelled(labels.match(self._labels, self._classes) >= 0, self._labels)
        counts, guesses = self._confusion.sum(axis=1), self._confusion.sum(axis=0)
        right, rows = self._confusion.diagonal(), counts.sum()
        if not rows:
            raise ValueError("the weight is zero in every labelled row")
        # As in scikit-learn, a share of nothing is 0.
        precision, recall = (right / np.where(each > 0, each, 1) for each in (guesses, counts))
        tally = np.array([max(rows - right.sum(), 0), right.sum()])
        accuracy = intervals.accuracy(np.array([False, True]), Sample(tally, tally))
        results = {
            "rows": rows,
            "accuracy": accuracy.value,
            "commonest_class_accuracy": counts.max() / rows,
            "balanced_accuracy": recall[counts > 0].mean(),
        }
        found, reported = {"accuracy_low": accuracy.low, "accuracy_high": accuracy.high}, None
        if len(counts) == 2:
            codes, scores, weights = self._scores.weighted()
            reported = self._decision.reported(counts)
            found |= metrics.of_ranking(codes, scores, Sample(weights, weights), reported)
            found.pop("base_rate_auc", None)
        if self._has_probabilities:
            found["log_loss"] = self._log_loss / rows
            found["base_rate_log_loss"] = entr(counts / rows).sum()
        results |= {name: found.pop(name) for name in ("auc", "log_loss") if name in found}
        for name, *shares in zip(self._classes, precision, recall, strict=True):
            results[f"precision_{name}"], results[f"recall_{name}"] = shares
        percents = ([f"{share:.1%}" for share in shares] for shares in (precision, recall))
        totals = (map(_amount, each) for each in (counts, guesses, right))
        lines = zip(self._classes, *totals, *percents, strict=True)
        show(["Class", "Rows", "Predicted", "Right", "Precision", "Recall"], lines)
        self._show_confusion()
        if self._has_probabilities:
            self._show_calibration(reported)
        if "auc" in results and reported is not None:
            name = spell(self._classes[reported])
            say(f"The average precision for {name!r} is {found['average_precision']:.3f}.")
            found |= self._best_thresholds(reported)
            results |= found
            found = {f"{key}_{name}": results[key] for key in ("average_precision", "best_f1")}
        results |= found
        if self._is_weighted:  # Only their meaning would tell how much such rows show.
            for metric, end in product(metrics.TITLES, ("low", "high")):
                results.pop(f"{metric}_{end}", None)
        return results

    def _show_confusion(self) -> None:
        classes, confusion = self._classes, self._confusion
        if len(classes) <= _MOST_IN_MATRIX:
            say("Confusion matrix:")
            lines = (
                [name, *map(_amount, row)] for name, row in zip(classes, confusion, strict=True)
            )
            return show(["Class", *(f"As {name}" for name in classes)], lines)
        given, predicted = np.nonzero(confusion)
        given, predicted = given[given != predicted], predicted[given != predicted]
        order = np.argsort(-confusion[given, predicted], kind="stable")[:_COMMONEST_CONFUSIONS]
        say("The largest errors of the confusion matrix:")
        cells = zip(given[order], predicted[order], strict=True)
        lines = ([classes[a], classes[b], _amount(confusion[a, b])] for a, b in cells)
        show(["Class", "Predicted as", "Rows"], lines)

    def _show_calibration(self, reported: int | None) -> None:
        name = "the predicted class" if reported is None else repr(spell(self._classes[reported]))
        say(f"Calibration of the probability of {name}:")
        bins = zip(pairwise(_EDGES), *self._bins[reported or 0], strict=True)
        lines = (
            (f"{low:.0%} to {high:.0%}", _amount(rows), f"{total / rows:.2%}", f"{hits / rows:.2%}")
            for (low, high), rows, total, hits in bins
            if rows
        )
        show(["Probability", "Rows", "Mean probability", "Observed rate"], lines)

    def _best_thresholds(self, reported: int) -> dict[str, float]:
        """The report gives them for the reported class, and the results for the positive one."""
        codes, measures, weights = self._measures[reported].weighted()
        bests = best_thresholds(codes == reported, measures, weights)
        for measure, best in bests.items():
            say(best_line(measure, best, spell(self._classes[reported])))
        if reported != self._decision.positive:
            codes, measures, weights = self._measures[1 - reported].weighted()
            bests = best_thresholds(codes == reported, measures, weights, is_below=True)
        values = {f"best_{name}": best.value for name, best in bests.items()}
        return values | {f"best_{name}_threshold": best.threshold for name, best in bests.items()}
