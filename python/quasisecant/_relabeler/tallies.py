"""Counts of a `Relabeler`'s findings, which its report, its page and its plots share."""

import numpy as np

from quasisecant._data.missing import NO_LABEL
from quasisecant._data.types import Floats, Indices
from quasisecant._relabeler.findings import Findings, joint_counts

WITHOUT_VERIFIED = (
    "Without verified rows, errors that the features predict look like right labels, and the "
    "model's true accuracy cannot be known. About 100 verified rows would measure it and the noise "
    "rate to within 10 points, and usually improve the model."
)


def probably_wrong(findings: Findings) -> tuple[int, int]:
    """The number of labels that are more likely wrong than right, and that of all labels."""
    likely = findings.suspicion > 0.5
    return int(likely.sum()), int(np.count_nonzero(findings.given != NO_LABEL))


def confusions(findings: Findings, most: int) -> list[tuple[int, int, float]]:
    """The commonest mistakes: the given label, the true class and the expected number of rows."""
    wrong = joint_counts(findings.label_proba, findings.given).T.copy()
    np.fill_diagonal(wrong, 0)
    places = np.unravel_index(np.argsort(-wrong, axis=None)[:most], wrong.shape)
    found = zip(*places, wrong[places], strict=True)
    return [(int(given), int(true), float(rows)) for given, true, rows in found if rows > 0.5]


def most_confused(confusion: Floats, most: int) -> Indices:
    """The codes of the classes that give or take most errors, ascending."""
    errors = confusion * (1 - np.eye(len(confusion)))
    return np.sort(np.argsort(-errors.sum(axis=0) - errors.sum(axis=1))[:most])
