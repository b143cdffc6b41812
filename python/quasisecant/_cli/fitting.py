"""What the commands that train have in common, and what they report."""

import sys
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from quasisecant import Trainer, TrainerCV
from quasisecant._cli.datasets import Training
from quasisecant._cli.options import Lam
from quasisecant._cli.output import say, show
from quasisecant._data import matrix
from quasisecant._fitting import auto_lam
from quasisecant._fitting.training_set import TrainingSet
from quasisecant._labels.weights import with_class_weights
from quasisecant._readers.encoders import TableEncoder


def describe(data: Training, class_weight: Any) -> None:
    """Say how the file was read, and check that `class_weight` speaks of its classes."""
    classes, counts = data.targets.classes.tolist(), np.bincount(data.targets.codes)
    origin = ""
    if isinstance(data.encoder, TableEncoder):
        origin = " below the header" if data.encoder.header else " and no header"
    say(f"Read {counts.sum():,} labelled rows{origin}.")
    show(["Column", "Read as"], data.readings)
    shares = (f"{share:.1%}" for share in counts / counts.sum())
    show(["Class", "Rows", "Share"], zip(classes, counts, shares, strict=True))
    if isinstance(class_weight, dict) and (unknown := [*class_weight.keys() - set(classes)]):
        raise ValueError(f"--class-weight names {unknown}, but the classes are {classes}")


def most_folds(data: Training) -> int:
    """The most folds of which each can hold two classes."""
    return int(np.sort(np.bincount(data.targets.codes))[-2])


def folds(data: Training, wanted: int) -> StratifiedKFold:
    """Shuffled, because files come sorted."""
    if (most := most_folds(data)) < 2:
        raise ValueError(
            "cross-validation needs two classes of two rows or more; train can do without it, "
            "given --lam"
        )
    return StratifiedKFold(min(most, wanted), shuffle=True, random_state=0)


def search(data: Training, loss: str, lam: Lam | None, class_weight: Any) -> TrainerCV:
    how = "chosen" if lam is None else "as given, scored"
    if lam == "auto":
        rows = TrainingSet.of(matrix.checked(data.X), data.targets, data.weights, None)
        lam, how = auto_lam.in_memory(rows, class_weight), "set from the data, scored"
    lams, cv = None if lam is None else [lam], folds(data, 5)
    model = TrainerCV(loss, lams, cv=cv, class_weight=class_weight, verbose=sys.stderr.isatty())
    model.fit(data.X, data.targets, data.weights).verbose = False
    say(f"Loss {loss}, lam {model.lam_:g}, {how} by {cv.n_splits}-fold cross-validation.")
    _report("Cross-validated", np.nanmax(model.cv_results_["mean_test_score"]), data, class_weight)
    return model


def fit(data: Training, loss: str, lam: Lam, class_weight: Any) -> Trainer:
    model = Trainer(loss, lam, class_weight=class_weight, verbose=sys.stderr.isatty())
    model.fit(data.X, data.targets, data.weights).verbose = False
    right = model.predict(data.X) == data.targets.labels
    weights = with_class_weights(data.weights, class_weight, data.targets)
    say(f"Loss {loss}, lam {model.lam_:g}, with too few rows to cross-validate.")
    _report("Training", np.average(right, weights=weights), data, class_weight)
    return model


def _report(what: str, accuracy: float, data: Training, class_weight: Any) -> None:
    weights = with_class_weights(data.weights, class_weight, data.targets)
    totals = np.bincount(data.targets.codes, weights)
    say(
        f"{what}{'' if weights is None else ' weighted'} accuracy: {accuracy:.2%}. Always guessing "
        f"{data.targets.classes[totals.argmax()]!r}: {totals.max() / totals.sum():.2%}."
    )
