"""What the commands say of their data, and of the model that they have trained."""

import warnings
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.types import Floats, Indices
from quasisecant._display.messages import is_shown, say, show
from quasisecant._encoder import evidence, wording
from quasisecant._encoder.column import Kind
from quasisecant._encoder.estimator import Encoder
from quasisecant._files.spelling import brief
from quasisecant._search.held_out import HeldOutLabels
from quasisecant._trainer.decision import Decision, best_line, best_thresholds
from quasisecant._trainer.metrics import TITLES, Metrics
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
# A column gives the labels away if it leaves less than this fraction of them unexplained.
_GIVEAWAY = 0.2


def describe(data: Training, class_weight: Any, counts: Indices | None = None) -> None:
    """Say how the file was read, and check that `class_weight` speaks of its classes.

    If the data is a sample, `counts` gives each class's rows in the whole.
    """
    known, origin = data.known, ""
    if data.encoding is not None and data.table.dialect.has_options:
        origin = " below the header" if data.encoding.header else " and no header"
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


def best_f1(reported: int, chances: Floats, labels: HeldOutLabels, classes: NDArray[Any]) -> None:
    weights = labels.sample().weights
    if np.bincount(labels.codes, weights, 2).all():
        best = best_thresholds(labels.codes == reported, chances[:, reported], weights)["f1"]
        say(best_line("f1", best, classes[reported]))


def threshold(
    decision: Decision,
    classes: NDArray[Any],
    chances: Floats | None = None,
    labels: HeldOutLabels | None = None,
) -> None:
    """The model's own, and what it gives on any held-out rows with these probabilities."""
    if (least := decision.threshold) is None:
        return
    say(f"The model predicts {classes[decision.positive]!r} from a probability of {least:.15g} up.")
    if chances is not None and labels is not None:
        weights = labels.sample().weights
        predicted, given = chances[:, decision.positive] >= least, labels.codes == decision.positive
        hits = weights @ (predicted & given)
        precision, recall = (hits and hits / (weights @ rows) for rows in (predicted, given))
        say(f"That has a precision of {precision:.1%}, and a recall of {recall:.1%}.")
        if decision.named is None and 2 * (weights @ given) > weights.sum():
            say("That class is the commoner. To give the rarer one a threshold, see --positive.")


def giveaways(data: Training, units: Indices) -> None:
    """Name the columns that tell nearly all about the labels, as a leak does."""
    if not is_shown():
        return
    counted = np.flatnonzero(data.counted)
    rows = counted[np.unique(units[counted], return_index=True)[1]]  # Copies would agree anyway.
    rows = np.random.default_rng(0).permutation(rows)
    places, classes = data.rows[rows], data.known.y[rows]
    names = [
        column.name
        for column in data.columns
        if column.has_positions
        and evidence.unexplained(column.positions_in(data.table)[places], classes) < _GIVEAWAY
    ]
    if names:
        subject = f"{names[0]!r} alone" if len(names) == 1 else f"Each of {brief(names)} alone"
        say(
            f"{subject} nearly gives the label away. If a column is not yet known when you "
            "predict, leave it out with --ignore."
        )


def kept(data: Training, method: Method, coef: Floats) -> None:
    if not method.l1_ratio:
        return
    kept = f"{np.count_nonzero(coef.any(axis=0)):,} of {coef.shape[1]:,} features have a weight."
    if data.encoding is not None and (unused := data.encoding.without_weight(coef)):
        kept += f" Predictions do not need {brief(unused)}."
    say(kept)


def weighted(data: Training, class_weight: Any) -> str:
    """A word for a score's title, if the user gave weights."""
    has_weights = any(reading.kind is Kind.WEIGHT for reading in data.readings)
    return " weighted" * (has_weights or class_weight is not None)


def scores(what: str, found: Metrics, classes: NDArray[Any], totals: NDArray[Any]) -> None:
    """`totals` is the weight of each class among the rows that were scored."""

    def interval(name: str, form: str) -> str:
        if f"{name}_low" not in found:
            return ""
        return f" (95% interval {found[f'{name}_low']:{form}} to {found[f'{name}_high']:{form}})"

    say(
        f"{what} accuracy: {found['accuracy']:.2%}{interval('accuracy', '.2%')}. Always guessing "
        f"{classes[totals.argmax()]!r}: {totals.max() / totals.sum():.2%}."
    )
    for name, title in TITLES.items():
        if name in found and name != "accuracy":
            label, weighted = _label(name, found, classes), "weighted " * what.endswith("weighted")
            of_class = "" if label is None else f" for {label!r}"
            say(
                f"  {weighted}{title} {found[name]:.3f}{of_class}{interval(name, '.3f')}. "
                f"Guessing: {found[f'base_rate_{name}']:.3f}."
            )


def _label(metric: str, found: Metrics, classes: NDArray[Any]) -> str | None:
    """The class that the metric is of, if it matters which."""
    return str(classes[int(found["reported"])]) if metric == "average_precision" else None


def records(found: Metrics, where: str, classes: NDArray[Any]) -> list[dict[str, Any]]:
    """The scores as a model keeps them."""
    keys = {"value": "{}", "low": "{}_low", "high": "{}_high", "base_rate": "base_rate_{}"}
    return [
        {"metric": name}
        | {key: float(f"{found[form.format(name)]:.6g}") for key, form in keys.items()}
        | {"label": _label(name, found, classes), "rows": where}
        for name in TITLES
        if name in found
    ]


def warn_unless_clear(found: Metrics) -> None:
    if found["lead"] < _CLEARLY and found["accuracy"] < 1:
        warnings.warn(
            "the model is not clearly better than guessing, so trust neither its predictions nor "
            "its suspicions. Check --target, and how the columns were read.",
            stacklevel=1,
        )
