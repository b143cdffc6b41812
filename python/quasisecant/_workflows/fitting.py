"""What the commands that train have in common, and what they report."""

import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data import matrix
from quasisecant._data.types import Weights
from quasisecant._data.weights import with_class_weights
from quasisecant._display.messages import say, show, shows_progress
from quasisecant._encoder import wording
from quasisecant._encoder.dates import Date
from quasisecant._encoder.estimator import Encoder, encoding_of
from quasisecant._encoder.texts import Text
from quasisecant._encoder.vectors import Embedding, Vector
from quasisecant._files.labels import meaning
from quasisecant._files.spelling import as_number, brief
from quasisecant._relabeler.estimator import Relabeler, required_findings
from quasisecant._search.estimator import TrainerCV
from quasisecant._trainer import auto_lam
from quasisecant._trainer.estimator import Trainer
from quasisecant._trainer.training_set import TrainingSet
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.folds import Folds
from quasisecant._workflows.options import Method

# A report on more columns than this groups them by their kind.
_LISTED = 200
# One on more classes shows this many of the largest, and of the smallest.
_CLASSES_AT_EACH_END = 10


def describe(data: Training, class_weight: Any) -> None:
    """Say how the file was read, and check that `class_weight` speaks of its classes."""
    known, origin = data.known, ""
    if isinstance(data.encoder, Encoder) and data.table.dialect.has_options:
        origin = " below the header" if encoding_of(data.encoder).header else " and no header"
    if (data.firsts != np.arange(len(data.firsts))).any():
        voters = f"{len(known.annotators):,} annotators"
        say(f"Read {len(known.votes.rows):,} votes by {voters} on {len(data.rows):,} items.")
    else:
        say(f"Read {len(data.rows):,} labelled rows{origin}.")
    show(["Column", "Read as"], _columns(data))
    classes = known.classes.tolist()
    by_votes = not (known.y >= 0).any()
    codes = known.votes.codes if by_votes else known.y
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    shares = (f"{share:.1%}" for share in counts / max(counts.sum(), 1))
    titles = ["Class", "Votes" if by_votes else "Rows", "Share"]
    lines = list(zip(classes, counts, shares, strict=True))
    if (others := len(lines) - 2 * _CLASSES_AT_EACH_END) > _LISTED:
        lines.sort(key=lambda line: -line[1])
        lines[_CLASSES_AT_EACH_END:-_CLASSES_AT_EACH_END] = [(f"({others:,} more)", "", "")]
    show(titles, lines)
    if isinstance(class_weight, dict) and (unknown := [*class_weight.keys() - set(classes)]):
        raise ValueError(f"--class-weight names {unknown}, but the classes are {classes}")


def with_class_names(method: Method, data: Training) -> Method:
    """Spell the labels of `class_weight` as the data does, where 1 may be 1.0."""
    if not isinstance(method.class_weight, dict):
        return method
    names = {meaning(name): name for name in data.known.classes if as_number(name) is not None}
    weights = {names.get(meaning(name), name): each for name, each in method.class_weight.items()}
    return replace(method, class_weight=weights)


def _columns(data: Training) -> list[tuple[str, str]]:
    if not isinstance(data.encoder, Encoder):
        scaled = f"{data.X.shape[1]:,} in use, each scaled by its largest size"
        return [(f"indices from {data.encoder.index_base}", scaled)]
    if len(data.readings) <= _LISTED:
        return wording.describe(data.table, data.readings)
    kinds = defaultdict(list)
    for name, reading in zip(data.table.names, data.readings, strict=True):
        kinds[reading.kind].append(name)
    return [
        (names[0] if len(names) == 1 else f"{len(names):,} columns: {brief(names)}", kind.value)
        for kind, names in kinds.items()
    ]


def _loss(data: Training, method: Method) -> str:
    """On texts and vectors, `ramp` is much slower than `logistic`, and no more accurate."""
    kinds = {type(column) for column in data.columns} - {Date}
    return method.loss or ("logistic" if kinds and kinds <= {Text, Vector, Embedding} else "ramp")


def search(data: Training, method: Method) -> TrainerCV:
    loss, lam, class_weight = _loss(data, method), method.lam, method.class_weight
    how = "chosen" if lam is None else "as given, scored"
    if lam == "auto":
        rows = TrainingSet.of(matrix.checked(data.X), data.targets, data.weights, None)
        lam, how = auto_lam.in_memory(rows, class_weight), "set from the data, scored"
    lams, folds, verbose = None if lam is None else [lam], Folds.of(data, 5), shows_progress()
    model = TrainerCV(loss, lams, cv=folds.cv, class_weight=class_weight, verbose=verbose)
    model.fit(data.X, data.targets, data.weights).set_params(cv=folds.plain, verbose=False)
    say(f"Loss {loss}, lam {model.lam_:g}, {how} by {folds.plain.n_splits}-fold cross-validation.")
    weights = with_class_weights(data.weights, class_weight, data.targets)
    _report("Cross-validated", model.best_score_, data.known.classes, data.targets.codes, weights)
    return model


def fit(data: Training, method: Method) -> Trainer:
    assert method.lam is not None
    model = Trainer(_loss(data, method), method.lam, class_weight=method.class_weight)
    right = model.fit(data.X, data.targets, data.weights).predict(data.X) == data.targets.labels
    weights = with_class_weights(data.weights, method.class_weight, data.targets)
    say(f"Loss {model.loss}, lam {model.lam_:g}, with too few rows to cross-validate.")
    accuracy = float(np.average(right, weights=weights))
    _report("Training", accuracy, data.known.classes, data.targets.codes, weights)
    return model


def relabel(data: Training, class_weight: Any) -> Relabeler:
    known = data.known.without_unused_classes()
    if isinstance(class_weight, dict):
        class_weight = {name: each for name, each in class_weight.items() if name in known.classes}
    model = Relabeler(class_weight=class_weight, verbose=shows_progress())
    model.fit(data.X, known, data.weights, groups=data.groups).set_params(verbose=False)
    for line in str(model.report()).splitlines():
        say(line)
    say("")
    found = required_findings(model)
    rows = found.given >= 0
    weights = None if data.weights is None else data.weights[rows]
    _report(
        "Against the given labels, held-out",
        found.agreement,
        model.classes_,
        found.given[rows],
        weights,
        # A model that verified rows have corrected is meant to disagree with the given labels.
        judge=not found.checked.any(),
    )
    return model


def _report(
    what: str,
    accuracy: float,
    classes: NDArray[Any],
    codes: NDArray[Any],
    weights: Weights,
    *,
    judge: bool = True,
) -> None:
    totals = np.bincount(codes, weights)
    guess = totals.max() / totals.sum()
    say(
        f"{what}{'' if weights is None else ' weighted'} accuracy: {accuracy:.2%}. Always guessing "
        f"{classes[totals.argmax()]!r}: {guess:.2%}."
    )
    rows = len(codes) if weights is None else weights.sum() ** 2 / (weights @ weights)
    if judge and accuracy < min(1, guess + 2 * np.sqrt(guess * (1 - guess) / rows)):
        warnings.warn(
            "the model is not clearly better than guessing, so trust neither its predictions nor "
            "its suspicions. Check --target and how the columns were read; for a rare class, try "
            "--class-weight balanced.",
            stacklevel=1,
        )
