"""Several losses and estimators on the same folds, and whether they differ."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score

from quasisecant._compare.classifiers import fit_estimator, warn_of_unweighted
from quasisecant._compare.clean import CleanSet, half_widths
from quasisecant._compare.entrants import BASELINE, entrants_of, is_estimator
from quasisecant._compare.nested import CONFIDENCE, inner_folds, mean_and_half_width
from quasisecant._data import matrix
from quasisecant._data.folds import Fold
from quasisecant._data.labels import label_array
from quasisecant._data.types import Floats
from quasisecant._display import progress, tables
from quasisecant._search.estimator import TrainerCV, routed, run_search, set_search
from quasisecant._search.held_out import require_classes, scoring_weights
from quasisecant._search.inputs import Inputs
from quasisecant._search.scoring import score, scorer_of
from quasisecant._trainer import advice
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.losses._loss import LossLike

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT_LOSSES = ("hinge", "ramp", "smoothed_01")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` found. It prints as a table. The first loss is the baseline, ``logistic``."""

    losses: list[str]
    scores: Floats
    """Of shape (losses, folds)."""
    seconds: Floats
    """For each loss or estimator, the time of all its fits."""
    _scoring: str
    _overlap: float
    """The ratio of test rows to training rows."""
    _test_half_widths: Floats | None = None
    """What the draw of a clean test set's rows alone would give each interval."""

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
            f"Clearly {word} than {BASELINE}: {', '.join(names[clear])}."
            for word, clear in [("better", columns["low"] > 0), ("worse", columns["high"] < 0)]
            if clear.any()
        ]
        return " ".join(findings) or f"No difference from {BASELINE} is clear."

    def __repr__(self) -> str:
        return f"{tables.as_text(self._cells())}\n{self._verdict()}"

    def _repr_html_(self) -> str:
        return f"{tables.as_html(self._cells())}<p>{html.escape(self._verdict())}</p>"


def columns_of(comparison: Comparison) -> dict[str, Floats]:
    """The columns of `Comparison.to_frame`, without pandas."""
    scores = comparison.scores
    difference, half_width = mean_and_half_width(scores - scores[0], comparison._overlap)
    if comparison._test_half_widths is not None:
        # The two sources are independent, and each keeps its own degrees of freedom.
        half_width = np.hypot(half_width, comparison._test_half_widths)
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
    losses: Sequence[LossLike | BaseEstimator]
    | Mapping[str, LossLike | BaseEstimator]
    | None = None,
    *,
    X_test: Any = None,
    y_test: Any = None,
    cv: Any = 10,
    scoring: Any = None,
    lams: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    class_weight: dict[Any, float] | str | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    l1_ratio: float | Sequence[float] = 0.0,
) -> Comparison:
    """Score several losses, or scikit-learn classifiers, against ``logistic`` on the same folds.

    For a loss, each training fold chooses its own λ, by three inner folds. A classifier is cloned
    and fitted as it is, so `lams`, `class_weight` and `n_jobs` do not reach its fit. `losses`
    defaults to ``hinge``, ``ramp`` and ``smoothed_01``; a dict gives the names for the table.

    With `X_test` and `y_test`, each fold's model is scored on those rows in place of the fold's
    own, and the intervals also allow for the test set's size. They must not be among the rows of X.
    The intervals allow for overlapping training sets, as in Nadeau and Bengio (2003).

    The other parameters are those of `TrainerCV`. X is taken as it is, so scale columns of unlike
    units first. Each interval holds for its own loss: among many, one may look clear by chance.
    """
    entrants = entrants_of(_DEFAULT_LOSSES if losses is None else losses)
    checked, outer = matrix.checked(X), TrainerCV(cv=cv, scoring=scoring)
    names = None if scoring is None else matrix.column_names(X, outer)
    weights, for_splitter, for_scorer = routed(outer, checked.shape[0], sample_weight, groups, {})
    data = TrainingSet.of(checked, y, weights, n_jobs)
    inputs = Inputs(X, y, data.targets, names, for_splitter, for_scorer)
    clean = None
    if X_test is not None or y_test is not None:
        clean = CleanSet.of(X_test, y_test, inputs, checked.shape[1], class_weight)
    cv = 5 if cv is None else cv  # As in scikit-learn.
    originals = inputs.originals(cv, data, n_jobs)
    folds = inputs.folds(cv, originals)
    if len(folds) < 2:
        raise ValueError("compare needs at least two folds for an interval, and cv gives one")
    if weights is not None:
        warn_of_unweighted(entrants)
    judge = _Judge(data, inputs, clean, scorer_of(scoring), class_weight)
    scores, seconds = np.zeros((len(entrants), len(folds))), np.zeros(len(entrants))
    influences: list[Any] = [0.0] * len(entrants)
    outcomes = []
    with progress.bar(verbose, "comparing", scores.size) as advance:
        for number, fold in enumerate(folds):
            require_classes(data, fold, number, class_weight)
            training = data.subset(fold.train)
            inner_groups = None if groups is None else np.asarray(groups)[fold.train]
            inner_originals = None if originals is None else originals[fold.train]
            inner = inner_folds(training, inner_groups, inner_originals, number)
            if scoring is None:  # Nothing will read the user's rows, so they are not copied.
                inner_inputs = Inputs(training.X, training.targets, training.targets)
            else:
                inner_inputs = replace(inputs, for_splitter={}).subset(fold.train)
            settings = {"scoring": scoring, "class_weight": class_weight, "n_jobs": n_jobs}
            for i, (name, entrant) in enumerate(entrants.items()):
                began = perf_counter()
                if is_estimator(entrant):
                    model = fit_estimator(name, entrant, inputs, weights, fold.train)
                else:
                    model = TrainerCV(entrant, lams, cv=inner, l1_ratio=l1_ratio, **settings)
                    found, final = run_search(model, training, inner_inputs)
                    set_search(model, found, final, names)
                    ended = final.diagnostics
                    outcomes.append((name, ended.stop, bool(ended.collapsed)))
                seconds[i] += perf_counter() - began
                scores[i, number], influence = judge.score(model, fold, is_estimator(entrant))
                influences[i] += influence / len(folds)
                advance()
    if not np.isfinite(scores).all():
        raise ValueError("scoring gave a value that is not finite; a test fold may lack a class")
    advice.warn(advice.on_comparison(outcomes))
    measure = "accuracy" if scoring is None else scoring if isinstance(scoring, str) else "score"
    overlap = sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)
    if clean is None:
        return Comparison(list(entrants), scores, seconds, measure, overlap)
    of_test = half_widths(np.array(influences))
    return Comparison(list(entrants), scores, seconds, f"test {measure}", overlap, of_test)


@dataclass(frozen=True)
class _Judge:
    """Scores a fold's model by the measure that the searches choose with."""

    data: TrainingSet
    inputs: Inputs
    clean: CleanSet | None
    scorer: Any
    class_weight: Any

    def score(self, model: Any, fold: Fold, as_given: bool) -> tuple[float, Floats | float]:
        """The score, and the influences of a clean set's rows. `as_given` passes the user's X."""
        if (clean := self.clean) is not None:
            if self.scorer is not None:
                return clean.score(self.scorer, model)
            return clean.accuracy(model.predict(clean.inputs.X if as_given else clean.checked))
        if self.scorer is not None:
            return score(self.scorer, model, self.inputs.subset(fold.test)), 0.0
        weights = scoring_weights(self.data, self.class_weight)
        test = replace(self.data, weights=weights).subset(fold.test)
        predicted = model.predict(self.inputs.subset(fold.test).X if as_given else test.X)
        labels = label_array(test.targets.labels)
        return float(accuracy_score(labels, predicted, sample_weight=test.weights)), 0.0
