"""Several losses on the same folds, and whether they differ."""

import html
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from quasisecant import _folds, _grid, _matrix, _progress
from quasisecant._grid import LossLike
from quasisecant._loss import Loss, get
from quasisecant._search import TrainerCV
from quasisecant._targets import Targets, TrainingSet

if TYPE_CHECKING:
    import pandas as pd

_BASELINE = "logistic"
_DEFAULT_LOSSES = ("hinge", "ramp", "smoothed_01")
_INNER_FOLDS = 3
_CONFIDENCE = 0.95


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` found. It prints as a table. The first loss is the baseline, ``logistic``."""

    losses: list[str]
    scores: NDArray[np.float64]
    """Of shape (losses, folds)."""
    seconds: NDArray[np.float64]
    """For each loss, the time of all its searches."""
    _scoring: str
    _overlap: float
    """The ratio of test rows to training rows."""

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame by loss: score, difference, low, high and seconds."""
        import pandas as pd

        return pd.DataFrame(self._columns(), index=pd.Index(self.losses, name="loss"))

    def _columns(self) -> dict[str, NDArray[np.float64]]:
        differences, folds = self.scores - self.scores[0], self.scores.shape[1]
        # Training sets overlap, so the folds vary less than fresh data would (Nadeau and Bengio).
        error = np.sqrt((1 / folds + self._overlap) * differences.var(axis=1, ddof=1))
        mean, reach = differences.mean(axis=1), stats.t.interval(_CONFIDENCE, folds - 1)[1] * error
        return {
            "score": self.scores.mean(axis=1),
            "difference": mean,
            "low": mean - reach,
            "high": mean + reach,
            "seconds": self.seconds,
        }

    def _cells(self) -> list[list[str]]:
        rows = [["loss", self._scoring, "difference", f"{_CONFIDENCE:.0%} interval", "seconds"]]
        for loss, score, mean, low, high, seconds in zip(
            self.losses, *self._columns().values(), strict=True
        ):
            against = [f"{mean:+.4f}", f"{low:+.4f} to {high:+.4f}"] if rows[1:] else ["", ""]
            rows.append([loss, f"{score:.4f}", *against, f"{seconds:.2f}"])
        return rows

    def _verdict(self) -> str:
        columns, names = self._columns(), np.array(self.losses)
        findings = [
            f"Clearly {word} than {_BASELINE}: {', '.join(names[clear])}."
            for word, clear in [("better", columns["low"] > 0), ("worse", columns["high"] < 0)]
            if clear.any()
        ]
        return " ".join(findings) or f"No difference from {_BASELINE} is clear."

    def __repr__(self) -> str:
        rows = self._cells()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
        return "\n".join([*lines, self._verdict()])

    def _repr_html_(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        head, *rows = self._cells()
        body = "".join(line(row, "td") for row in rows)
        table = f"<table><thead>{line(head, 'th')}</thead><tbody>{body}</tbody></table>"
        return f"{table}<p>{html.escape(self._verdict())}</p>"


def compare(
    X: Any,
    y: Any,
    losses: Sequence[LossLike] | None = None,
    *,
    cv: Any = 10,
    scoring: Any = None,
    lams: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    class_weight: dict[Any, float] | str | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Score several losses against ``logistic`` on the same folds.

    Each training fold chooses its own λ, by three inner folds. `losses` defaults to ``hinge``,
    ``ramp`` and ``smoothed_01``. The other parameters are those of `TrainerCV`. X is taken as it
    is, so scale columns of unlike units first. Each interval holds for its own loss: among many
    losses, one may look clear by chance.
    """
    candidates = _candidates(_DEFAULT_LOSSES if losses is None else losses)
    data = TrainingSet.of(_matrix.checked(X), y, sample_weight, n_jobs)
    folds = _folds.split(cv, data.X, data.targets, groups)
    if len(folds) < 2:
        raise ValueError("compare needs at least two folds for an interval, and cv gives one")
    scores, seconds = np.zeros((len(candidates), len(folds))), np.zeros(len(candidates))
    collapsed, unfinished = set(), set()
    with _progress.bar(verbose, "comparing", scores.size) as advance:
        for number, fold in enumerate(folds):
            _folds.require_classes(data, fold, number, class_weight)
            training = _rows(data, fold.train)
            inner_groups = None if groups is None else np.asarray(groups)[fold.train]
            inner = _inner_folds(training, inner_groups, number)
            for i, loss in enumerate(candidates):
                search = TrainerCV(
                    loss, lams, cv=inner, scoring=scoring, class_weight=class_weight, n_jobs=n_jobs
                )
                began = perf_counter()
                final = search._search(training, None).final
                seconds[i] += perf_counter() - began
                if final._written_off:
                    collapsed.add(str(loss))
                if not final.converged_:
                    unfinished.add(str(loss))
                scores[i, number] = _score(search, data, fold.test)
                advance()
    if not np.isfinite(scores).all():
        raise ValueError("scoring gave a value that is not finite; a test fold may lack a class")
    if collapsed:
        warnings.warn(
            f"In some folds, {sorted(collapsed)} never or almost never predicted some class. "
            "Try class_weight='balanced'.",
            stacklevel=2,
        )
    if unfinished:
        warnings.warn(
            f"In some folds, {sorted(unfinished)} did not converge. "
            "Scale the columns, or leave out the smallest lams.",
            ConvergenceWarning,
            stacklevel=2,
        )
    name = "accuracy" if scoring is None else scoring if isinstance(scoring, str) else "score"
    overlap = sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)
    return Comparison([str(loss) for loss in candidates], scores, seconds, name, overlap)


def _candidates(given: Sequence[LossLike]) -> list[LossLike]:
    """The baseline, and then each other loss once, as it was first spelt."""
    spelling: dict[Loss, LossLike] = {}
    for loss in _BASELINE, *_grid.loss_list(given):
        spelling.setdefault(get(loss), loss)
    if len(spelling) == 1:
        raise ValueError(f"compare needs a loss other than {_BASELINE!r}, which is the baseline")
    return list(spelling.values())


def _inner_folds(training: TrainingSet, groups: Any, number: int) -> list[_folds.Fold]:
    """The folds that choose λ. The user did not ask for them, so an error says what they are."""
    count = _INNER_FOLDS if groups is None else min(_INNER_FOLDS, len(np.unique(groups)))
    try:
        folds = _folds.split(count, training.X, training.targets, groups)
        for inner, fold in enumerate(folds):
            _folds.require_classes(training, fold, inner)
    except ValueError as error:
        raise ValueError(
            f"the training rows of fold {number} of cv cannot be split again to choose lam: "
            f"they hold too few {'' if groups is None else 'groups, or too few '}rows of some class"
        ) from error
    return folds


def _rows(data: TrainingSet, rows: NDArray[np.intp]) -> TrainingSet:
    targets = Targets(data.targets.classes, data.targets.codes[rows])
    return TrainingSet(data.X[rows], targets, None if data.weights is None else data.weights[rows])


def _score(search: TrainerCV, data: TrainingSet, rows: NDArray[np.intp]) -> float:
    """By the measure that the search chose with."""
    if search.scoring is None:
        data = replace(data, weights=_folds.scoring_weights(data, search.class_weight))
    test = _rows(data, rows)
    weights = {} if test.weights is None else {"sample_weight": test.weights}
    scorer = search._scorer() or TrainerCV.score
    return float(scorer(search, test.X, test.targets.labels, **weights))
