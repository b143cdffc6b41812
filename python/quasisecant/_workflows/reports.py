"""What the commands say of their data, and of the model that they have trained."""

import warnings
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.types import Floats, Indices
from quasisecant._display.messages import say, show
from quasisecant._encoder import wording
from quasisecant._encoder.column import Kind
from quasisecant._encoder.estimator import Encoder, encoding_of
from quasisecant._files.spelling import brief
from quasisecant._search.held_out import HeldOutLabels
from quasisecant._trainer.metrics import best_thresholds
from quasisecant._trainer.settings import Settings
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.options import Method

# A report on more columns than this groups them by their kind.
_LISTED = 200
# One on more classes shows this many of the largest, and of the smallest.
_CLASSES_AT_EACH_END = 10
# The standard errors by which a model must beat guessing, in the best of three measures. It
# allows for the choice of λ, and for folds that share their training rows.
_CLEARLY = 3.5
_TITLES = {"auc": "AUC", "average_precision": "average precision", "log_loss": "log loss"}


def describe(data: Training, class_weight: Any, counts: Indices | None = None) -> None:
    """Say how the file was read, and check that `class_weight` speaks of its classes.

    If the data is a sample, `counts` gives each class's rows in the whole.
    """
    known, origin = data.known, ""
    if isinstance(data.encoder, Encoder) and data.table.dialect.has_options:
        origin = " below the header" if encoding_of(data.encoder).header else " and no header"
    if (data.firsts != np.arange(len(data.firsts))).any():
        voters = f"{len(known.annotators):,} annotators"
        say(f"Read {len(known.votes.rows):,} votes by {voters} on {len(data.rows):,} items.")
    else:
        say(f"Read {len(data.rows) if counts is None else counts.sum():,} labelled rows{origin}.")
    show(["Column", "Read as"], _columns(data))
    classes = known.classes.tolist()
    by_votes = not (known.y >= 0).any()
    codes = known.votes.codes if by_votes else known.y
    if counts is None:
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


def choice(method: Method, settings: Settings, where: str) -> None:
    how = "set from the data, scored" if method.lam == "auto" else "as given, scored"
    how = "chosen" if method.lam is None else how
    has_flips = method.loss is None and settings.loss != "logistic"
    loss = "logistic_difference" if has_flips else settings.loss
    say(f"Loss {loss}, lam {settings.lam:g}, {how} {where}.")


def flips(rate: float, denoise: bool) -> None:
    if not rate:
        return say("Fitted flip rate: 0. To look for single wrong labels, run `quasisecant audit`.")
    say(
        f"Fitted flip rate: {rate:.2%}. Classes that overlap can look the same as flipped "
        "labels; `quasisecant audit` lists the rows in doubt."
    )
    say(
        "Probabilities are those of the true class, if these flips are errors."
        if denoise
        else "Probabilities are those of the labels as given; --denoise takes the flips out."
    )


def threshold(chances: Floats, labels: HeldOutLabels, classes: NDArray[Any]) -> None:
    """Where the rarer of two classes has its best F1, given the held-out chances of the second."""
    weights = np.ones(len(chances)) if labels.weights is None else labels.weights
    rarer, counted = int(np.bincount(labels.codes, weights, 2)[::-1].argmax()), weights > 0
    sign = 1 if rarer else -1
    best = best_thresholds(
        labels.codes[counted] == rarer, sign * chances[counted], weights[counted]
    )
    at = sign * best["best_f1_threshold"]
    say(f"The best F1 for {classes[rarer]!r}, {best['best_f1']:.3f}, is at --threshold {at}.")


def kept(data: Training, method: Method, coef: Floats) -> None:
    if not method.l1_ratio:
        return
    kept = f"{np.count_nonzero(coef.any(axis=0)):,} of {coef.shape[1]:,} features have a weight."
    if isinstance(data.encoder, Encoder) and (
        unused := encoding_of(data.encoder).without_weight(coef)
    ):
        kept += f" Predictions do not need {brief(unused)}."
    say(kept)


def weighted(data: Training, class_weight: Any) -> str:
    """A word for a score's title, if the user gave weights."""
    has_weights = any(reading.kind is Kind.WEIGHT for reading in data.readings)
    return " weighted" * (has_weights or class_weight is not None)


def scores(what: str, found: dict[str, float], classes: NDArray[Any], totals: NDArray[Any]) -> None:
    """`totals` is the weight of each class among the rows that were scored."""
    say(
        f"{what} accuracy: {found['accuracy']:.2%}. Always guessing "
        f"{classes[totals.argmax()]!r}: {totals.max() / totals.sum():.2%}."
    )
    parts = [
        f"{title} {found[name]:.3f} ({found.get(f'base_rate_{name}', 0.5):.3f})"
        for name, title in _TITLES.items()
        if name in found
    ]
    if parts:
        say(f"Beside the base rate's: {', '.join(parts)}.")
    if found["lead"] < _CLEARLY and found["accuracy"] < 1:
        warnings.warn(
            "the model is not clearly better than guessing, so trust neither its predictions nor "
            "its suspicions. Check --target, and how the columns were read.",
            stacklevel=1,
        )
