"""Counts of a `Relabeler`'s findings, which its report, its page and its plots share.

Until some rows are verified, they count disputes and not errors. All are weighted.
"""

from collections.abc import Mapping
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from quasisecant._data.missing import NO_LABEL
from quasisecant._data.types import Floats, Indices
from quasisecant._relabeler.findings import Findings, joint_counts

WITHOUT_VERIFIED = (
    "A disputed label may be wrong, or its row may lie where the classes overlap. Errors that the "
    "features predict are not disputed at all. So the noise rate and the model's true accuracy "
    "cannot be known from the labels alone. About 100 verified rows would measure both to within "
    "10 points, and usually improve the model."
)
# On fewer votes, an annotator's accuracy is uncertain by over 20 points.
FEWEST_VOTES = 20


class Annotator(NamedTuple):
    name: Any
    accuracy: float
    votes: int | None
    """None if the stored model does not say."""

    @property
    def votes_text(self) -> str:
        return "" if self.votes is None else f"{self.votes:,}"

    @property
    def is_ranked(self) -> bool:
        return self.votes is None or self.votes >= FEWEST_VOTES


def annotators(
    accuracies: Mapping[Any, float] | None, votes: Mapping[Any, int] | None
) -> list[Annotator]:
    """Those who have voted, the least accurate first. Any with too few votes to rank come last."""
    found = [
        Annotator(name, accuracy, (votes or {}).get(name))
        for name, accuracy in (accuracies or {}).items()
        if not isnan(accuracy)
    ]
    ranked = sorted((each for each in found if each.is_ranked), key=lambda each: each.accuracy)
    return ranked + [each for each in found if not each.is_ranked]


def disputes(findings: Findings) -> Floats:
    """The labelled rows by the class that a held-out model predicts and, across, by given label."""
    classes, predicted = findings.label_proba.shape[1], findings.predicted
    predicted = findings.label_proba.argmax(axis=1) if predicted is None else predicted
    counts = np.zeros((classes, classes + 1))
    np.add.at(counts, (predicted, findings.given), findings.row_weights)
    return counts[:, :NO_LABEL]


def estimated(findings: Findings) -> Floats:
    """The same by the true class, as it is estimated."""
    return joint_counts(findings.label_proba * findings.row_weights[:, None], findings.given)


def shown(findings: Findings) -> Floats:
    """Whichever of the two the verified rows allow."""
    return estimated(findings) if findings.intervals else disputes(findings)


def doubted(findings: Findings) -> tuple[float, float]:
    """The labels that are probably wrong, or else disputed; and all labels."""
    counts = disputes(findings)
    if findings.intervals is None:
        return counts.sum() - counts.trace(), counts.sum()
    return float(findings.row_weights @ (findings.suspicion > 0.5)), counts.sum()


def off_diagonal(counts: Floats) -> Floats:
    return counts * (1 - np.eye(len(counts)))


def confusions(findings: Findings, most: int) -> list[tuple[int, int, float]]:
    """The commonest of `shown`: the given label, the other class and the number of rows."""
    wrong = off_diagonal(shown(findings).T)
    places = np.unravel_index(np.argsort(-wrong, axis=None)[:most], wrong.shape)
    found = zip(*places, wrong[places], strict=True)
    return [(int(given), int(other), float(rows)) for given, other, rows in found if rows > 0.5]


def most_confused(confusion: Floats, most: int) -> Indices:
    """The codes of the classes that give or take most errors, ascending."""
    errors = off_diagonal(confusion)
    return np.sort(np.argsort(-errors.sum(axis=0) - errors.sum(axis=1))[:most])
