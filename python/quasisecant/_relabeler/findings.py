"""A whole run: from checked inputs to a model of the true class, and what it says of the labels."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from quasisecant._data.folds import Fold, make_folds, require_known_classes, units_of
from quasisecant._data.missing import NO_LABEL
from quasisecant._data.repeats import originals_in, row_keys
from quasisecant._data.types import Codes, Floats, Indices, Mask, Weights
from quasisecant._display.progress import Say
from quasisecant._relabeler import strata, unverified, verified
from quasisecant._relabeler.annotators import Votes, suspicion
from quasisecant._relabeler.baseline import Baseline
from quasisecant._relabeler.evidence import Evidence
from quasisecant._relabeler.features import Discriminant, Features
from quasisecant._relabeler.fitter import Fitter, present_classes
from quasisecant._trainer import memory, metrics
from quasisecant._trainer.intervals import Sample

# The arrays of rows × classes that a run holds at once, without verified rows and with them.
_ARRAYS, _ARRAYS_VERIFIED = 14, 32


class Findings(NamedTuple):
    """The fields are a `Relabeler`'s attributes, and their names those of a model file."""

    label_proba: Floats
    noise_rate: float
    confusion: Floats
    annotators: dict[Any, float] | None
    accuracy: float | None
    intervals: dict[str, tuple[float, float]] | None
    given: Codes
    checked: Mask
    strata: strata.Strata
    seed: int
    agreement: float
    """The share of the given labels that a model which has not seen them predicts."""

    # A stored model may lack the fields below.
    predicted: Codes | None = None
    """Each row's class, according to that model."""
    weights: Floats | None = None
    """The sample weights, if any were given, with a mean of 1 over those that are positive."""
    grouped: bool = False
    vote_counts: dict[Any, int] | None = None
    held_out: dict[str, float] | None = None
    """That model's metrics against the given labels."""

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.given)) if self.weights is None else self.weights

    @property
    def suspicion(self) -> Floats:
        return suspicion(self.label_proba, self.given)

    def of_rows(self, rows: Indices, weights: Weights) -> "Findings":
        """For these rows alone, under other weights. The estimates over all rows stay."""
        assert self.predicted is not None
        return self._replace(
            label_proba=self.label_proba[rows],
            given=self.given[rows],
            checked=self.checked[rows],
            strata=self.strata[rows],
            predicted=self.predicted[rows],
            weights=None if weights is None else weights / weights[weights > 0].mean(),
        )

    def to_verify(self, n: int) -> Indices:
        if not isinstance(n, Integral) or isinstance(n, bool) or n < 0:
            raise ValueError(f"n must be a whole number of rows, got {n!r}")
        return strata.choose(
            self.strata, self.label_proba, self.given, self.checked, int(n), self.seed, self.weights
        )


def find(
    X: Any,
    evidence: Evidence,
    sample_weight: Weights,
    groups: Any,
    cv: Any,
    seed: int,
    threads: int,
    say: Say,
) -> tuple[Discriminant, Findings]:
    checked, classes = evidence.verified != NO_LABEL, len(evidence.classes)
    weights = np.ones(len(checked)) if sample_weight is None else sample_weight
    weights = weights / weights[weights > 0].mean()
    arrays = _ARRAYS_VERIFIED if checked.any() else _ARRAYS
    memory.require_coef(classes, X.shape[1])
    memory.require_tables(arrays, X.shape[0], classes)
    features = Features.of(X, weights, threads)
    votes = Votes(evidence, features.weights)
    if np.count_nonzero(present_classes(votes.shares, weights)) < 2:
        raise ValueError(
            "y and votes name one class only, or none, on the rows of positive weight; they need "
            "two, whatever is verified"
        )
    keys, counted = row_keys(features.X, threads), (votes.given != NO_LABEL) & (weights > 0)
    units = units_of(originals_in(X, keys, votes.given, counted), groups)
    folds = _folds(cv, X, votes.given, groups, units, seed)
    if groups is not None or not isinstance(cv, Integral):
        require_known_classes(folds, votes.given, weights)
    first = unverified.estimate(Fitter(features, seed), votes, folds, say)

    discriminant, posterior, given = first.discriminant, first.posterior, votes.given
    stratum_of = strata.cut(suspicion(posterior, given), weights)
    sample = strata.Sample(stratum_of, weights, np.flatnonzero(checked & (weights > 0)))
    accuracy = intervals = None
    if len(sample.rows):
        discriminant, posterior, noise, right = verified.estimate(
            first, sample, evidence.verified[sample.rows], units, say
        )
        noise_rate, accuracy = noise.value, right.value
        intervals = {"noise_rate": noise[1:], "accuracy": right[1:]}
    else:
        wrong = np.nan_to_num(suspicion(posterior, given))
        noise_rate = float(np.average(wrong, weights=weights * votes.labelled))
    posterior[checked] = evidence.verified[checked, None] == np.arange(classes)
    mass, predicted = posterior * weights[:, None], first.baseline.held_out.argmax(axis=1)
    counts = np.bincount(evidence.votes.annotators, minlength=len(evidence.annotators))
    accuracies = dict(zip(evidence.annotators, votes.accuracies(mass).tolist(), strict=True))
    return features.in_users_columns(discriminant), Findings(
        label_proba=posterior,
        noise_rate=noise_rate,
        confusion=_confusion(mass, given),
        annotators=accuracies or None,
        accuracy=accuracy,
        intervals=intervals,
        given=given,
        checked=checked,
        strata=stratum_of,
        seed=seed,
        agreement=float(np.average(predicted == given, weights=weights * votes.labelled)),
        predicted=predicted.astype(np.int32),
        weights=None if sample_weight is None else weights,
        grouped=groups is not None,
        held_out=_metrics(first.baseline, given, weights, units),
        vote_counts=dict(zip(evidence.annotators, counts.tolist(), strict=True)) or None,
    )


def _folds(cv: Any, X: Any, given: Codes, groups: Any, units: Indices, seed: int) -> list[Fold]:
    if isinstance(cv, Integral) and int(cv) < 2:
        raise ValueError(f"cv must be at least 2, got {cv}")
    if isinstance(cv, Integral) and groups is not None and not units.any():
        raise ValueError("all rows are in one group, so none can be held out")
    folds = make_folds(cv, X, given, units=units, seed=seed, groups=groups)
    if (np.bincount(np.concatenate([test for _, test in folds]), minlength=len(given)) != 1).any():
        raise ValueError("cv must hold out every row exactly once, as KFold does")
    return folds


def _metrics(baseline: Baseline, given: Codes, weights: Floats, units: Indices) -> dict[str, float]:
    log_proba, rows = baseline.held_out, given != NO_LABEL
    logits = log_proba[rows, 1] - log_proba[rows, 0] if log_proba.shape[1] == 2 else log_proba[rows]
    sample = Sample(weights[rows], units=units[rows], variance_factor=baseline.variance_factor)
    return metrics.of_held_out(logits, given[rows], sample)


def joint_counts(mass: Floats, given: Codes) -> Floats:
    """The weight of the labelled rows by true class and, across, by given label."""
    counts = np.zeros((mass.shape[1] + 1, mass.shape[1]))
    np.add.at(counts, given, mass)
    return counts[:NO_LABEL].T


def _confusion(mass: Floats, given: Codes) -> Floats:
    counts = joint_counts(mass, given)
    totals = counts.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(counts, totals, out=np.zeros(counts.shape), where=totals > 0))
