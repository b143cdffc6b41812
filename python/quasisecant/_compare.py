"""Several losses on the same folds, and whether they differ."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quasisecant import _tables
from quasisecant._data import matrix
from quasisecant._fitting import advice, progress
from quasisecant._fitting.training_set import TrainingSet
from quasisecant._loss import Loss, LossLike, compiled, get, loss_list
from quasisecant._search import TrainerCV, routed, run_search, set_search
from quasisecant._selection.folds import require_classes, scoring_weights, split
from quasisecant._selection.inputs import Inputs
from quasisecant._selection.nested import CONFIDENCE, inner_folds, mean_and_half_width
from quasisecant._selection.scoring import score, scorer_of

if TYPE_CHECKING:
    import pandas as pd

_BASELINE = "logistic"
_DEFAULT_LOSSES = ("hinge", "ramp", "smoothed_01")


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

        return pd.DataFrame(columns_of(self), index=pd.Index(self.losses, name="loss"))

    def _cells(self) -> list[list[str]]:
        rows = [["loss", self._scoring, "difference", f"{CONFIDENCE:.0%} interval", "seconds"]]
        for loss, value, mean, low, high, seconds in zip(
            self.losses, *columns_of(self).values(), strict=True
        ):
            against = [f"{mean:+.4f}", f"{low:+.4f} to {high:+.4f}"] if rows[1:] else ["", ""]
            rows.append([loss, f"{value:.4f}", *against, f"{seconds:.2f}"])
        return rows

    def _verdict(self) -> str:
        columns, names = columns_of(self), np.array(self.losses)
        findings = [
            f"Clearly {word} than {_BASELINE}: {', '.join(names[clear])}."
            for word, clear in [("better", columns["low"] > 0), ("worse", columns["high"] < 0)]
            if clear.any()
        ]
        return " ".join(findings) or f"No difference from {_BASELINE} is clear."

    def __repr__(self) -> str:
        return f"{_tables.as_text(self._cells())}\n{self._verdict()}"

    def _repr_html_(self) -> str:
        return f"{_tables.as_html(self._cells())}<p>{html.escape(self._verdict())}</p>"


def columns_of(comparison: Comparison) -> dict[str, NDArray[np.float64]]:
    """The columns of `Comparison.to_frame`, without pandas."""
    scores = comparison.scores
    difference, half_width = mean_and_half_width(scores - scores[0], comparison._overlap)
    return {
        "score": scores.mean(axis=1),
        "difference": difference,
        "low": difference - half_width,
        "high": difference + half_width,
        "seconds": comparison.seconds,
    }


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
    checked, outer = matrix.checked(X), TrainerCV(cv=cv, scoring=scoring)
    names = None if scoring is None else matrix.column_names(X, outer)
    weights, for_splitter, for_scorer = routed(outer, checked.shape[0], sample_weight, groups, {})
    data = TrainingSet.of(checked, y, weights, n_jobs)
    inputs = Inputs(X, y, data.targets, names, for_splitter, for_scorer)
    folds = split(cv, inputs)
    if len(folds) < 2:
        raise ValueError("compare needs at least two folds for an interval, and cv gives one")
    scores, seconds = np.zeros((len(candidates), len(folds))), np.zeros(len(candidates))
    outcomes = []
    with progress.bar(verbose, "comparing", scores.size) as advance:
        for number, fold in enumerate(folds):
            require_classes(data, fold, number, class_weight)
            training = data.subset(fold.train)
            inner_groups = None if groups is None else np.asarray(groups)[fold.train]
            inner = inner_folds(training, inner_groups, number)
            if scoring is None:  # Nothing will read the user's rows, so they are not copied.
                inner_inputs = Inputs(training.X, training.targets, training.targets)
            else:
                inner_inputs = replace(inputs, for_splitter={}).subset(fold.train)
            for i, loss in enumerate(candidates):
                search = TrainerCV(
                    loss, lams, cv=inner, scoring=scoring, class_weight=class_weight, n_jobs=n_jobs
                )
                began = perf_counter()
                found = run_search(search, training, inner_inputs)
                seconds[i] += perf_counter() - began
                set_search(search, found, names)
                final = found.final.diagnostics
                outcomes.append((str(loss), final.stop, bool(final.collapsed)))
                scores[i, number] = _score(search, data, inputs, fold.test)
                advance()
    if not np.isfinite(scores).all():
        raise ValueError("scoring gave a value that is not finite; a test fold may lack a class")
    advice.warn(advice.on_comparison(outcomes))
    name = "accuracy" if scoring is None else scoring if isinstance(scoring, str) else "score"
    overlap = sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)
    return Comparison([str(loss) for loss in candidates], scores, seconds, name, overlap)


def _candidates(given: Sequence[LossLike]) -> list[LossLike]:
    """The baseline, and then each other loss once, as it was first spelt."""
    spelling: dict[Loss, LossLike] = {}
    for loss in _BASELINE, *loss_list(given):
        compiled(loss)
        spelling.setdefault(get(loss), loss)
    if len(spelling) == 1:
        raise ValueError(f"compare needs a loss other than {_BASELINE!r}, which is the baseline")
    return list(spelling.values())


def _score(search: TrainerCV, data: TrainingSet, inputs: Inputs, rows: NDArray[np.intp]) -> float:
    """By the measure that the search chose with."""
    if search.scoring is not None:
        vars(search)["lam"] = search.lam_  # As on the models that the inner folds showed it.
        return score(scorer_of(search.scoring), search, inputs.subset(rows))
    test = replace(data, weights=scoring_weights(data, search.class_weight)).subset(rows)
    return search.score(test.X, test.targets.labels, test.weights)
