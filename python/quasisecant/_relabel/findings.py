"""A whole run: from checked inputs to a model of the true class, and what it says of the labels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant._fitting import memory
from quasisecant._fitting.progress import Say
from quasisecant._labels.calibration import Floats
from quasisecant._relabel import folds, strata, unverified, verified
from quasisecant._relabel.annotators import Votes, suspicion
from quasisecant._relabel.evidence import GAP, Codes, Evidence
from quasisecant._relabel.features import Features, Scorer
from quasisecant._relabel.fitter import Fitter, present_classes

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
    checked: NDArray[np.bool_]
    strata: strata.Strata
    seed: int
    agreement: float
    """The share of the given labels that a model which has not seen them predicts."""


class Request(NamedTuple):
    X: Any
    evidence: Evidence
    weights: Floats
    groups: Any
    cv: Any
    seed: int
    threads: int


def find(request: Request, say: Say) -> tuple[Scorer, Findings]:
    X, evidence, weights, groups, cv, seed, threads = request
    checked, classes = evidence.verified != GAP, len(evidence.classes)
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
    units = folds.units(features, groups)
    fold_of = folds.assign(cv, X, votes.given, groups, units, seed)
    first = unverified.estimate(Fitter(features, seed), votes, fold_of, say)

    scorer, posterior, given = first.scorer, first.posterior, votes.given
    stratum_of = strata.cut(suspicion(posterior, given), weights)
    sample = strata.Sample(stratum_of, weights, np.flatnonzero(checked & (weights > 0)))
    accuracy = intervals = None
    if len(sample.rows):
        scorer, posterior, noise, right = verified.estimate(
            first, sample, evidence.verified[sample.rows], units, say
        )
        noise_rate, accuracy = noise.value, right.value
        intervals = {"noise_rate": noise[1:], "accuracy": right[1:]}
    else:
        wrong = np.nan_to_num(suspicion(posterior, given))
        noise_rate = float(np.average(wrong, weights=weights * votes.labelled))
    posterior[checked] = evidence.verified[checked, None] == np.arange(classes)
    mass, agrees = posterior * weights[:, None], first.baseline.held_out.argmax(axis=1) == given
    accuracies = dict(zip(evidence.annotators, votes.accuracies(mass).tolist(), strict=True))
    return features.in_users_columns(scorer), Findings(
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
        agreement=float(np.average(agrees, weights=weights * votes.labelled)),
    )


def joint_counts(mass: Floats, given: Codes) -> Floats:
    """The weight of the labelled rows by true class and, across, by given label."""
    counts = np.zeros((mass.shape[1] + 1, mass.shape[1]))
    np.add.at(counts, given, mass)
    return counts[:GAP].T


def _confusion(mass: Floats, given: Codes) -> Floats:
    counts = joint_counts(mass, given)
    totals = counts.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(counts, totals, out=np.zeros(counts.shape), where=totals > 0))
