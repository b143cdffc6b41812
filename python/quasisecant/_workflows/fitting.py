"""What the commands that train have in common, and what they report."""

import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.folds import Fold, make_folds
from quasisecant._data.types import Floats, Weights
from quasisecant._data.weights import with_class_weights
from quasisecant._display.messages import say, show, shows_progress
from quasisecant._encoder import wording
from quasisecant._encoder.estimator import Encoder, encoding_of
from quasisecant._files.labels import meaning
from quasisecant._files.spelling import as_number, brief
from quasisecant._relabeler.estimator import Relabeler, required_findings
from quasisecant._trainer import advice, metrics
from quasisecant._trainer.estimator import Trainer
from quasisecant._workflows import choosing, searching
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.folds import Folds
from quasisecant._workflows.options import Method
from quasisecant._workflows.searching import Searched
from quasisecant.losses._loss import is_built_in

# A report on more columns than this groups them by their kind.
_LISTED = 200
# One on more classes shows this many of the largest, and of the smallest.
_CLASSES_AT_EACH_END = 10
# The multiples of a sample's λ that are tried on all rows.
_AROUND = 3, 1, 1 / 3
# They are solved to this tolerance, which is about the sampling error of a million rows' mean loss.
_LARGE_TOL = 1e-3
# One held-out part will do if it has this many rows outside its largest class.
_ENOUGH_HELD_OUT = 200
# The standard errors by which a model must beat guessing, in the best of three measures.
_CLEARLY = 2.5
_TITLES = {"auc": "AUC", "average_precision": "average precision", "log_loss": "log loss"}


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


def search(data: Training, method: Method, every_row: bool = False) -> tuple[Training, Searched]:
    """The data in the chosen encoding, and its model. Of many rows, few need to be held out."""
    data, loss, guess = choosing.choose(data, method)
    lams, how = None if guess is None else [guess * each for each in _AROUND], "chosen"
    if method.lam == "auto":
        lams, how = [searching.automatic_lam(data, method)], "set from the data, scored"
    elif method.lam is not None:
        lams, how = [method.lam], "as given, scored"
    folds = Folds.of(data, 5)
    cv, where = folds.cv, f"by {folds.plain.n_splits}-fold cross-validation"
    title = "Cross-validated"
    if guess is not None and not every_row:
        first = make_folds(cv, data.X, data.targets.codes)[0]
        if _can_judge_alone(data, first):
            cv, where, title = [first], "on one held-out part", "Held-out"
    # A bounded loss that the user names aims at the boundary, and is judged there.
    by_brier = method.loss is None or is_built_in(loss, "logistic")
    settings = {} if guess is None else {"tol": _LARGE_TOL}
    found = searching.search(
        data, method, loss, lams, cv, by_brier=by_brier, verbose=shows_progress(), **settings
    )
    found.model.set_params(cv=folds.plain, verbose=False)
    advice.warn(
        advice.on_folds([trial.fit.diagnostics.stop for trial in found.search.chosen.trials])
    )
    advice.warn(advice.on_fit(found.search.final))

    say(f"Loss {loss}, lam {found.model.lam_:g}, {how} {where}.")
    _report_kept(data, method, found.model.coef_)
    codes = data.targets.codes[found.rows]
    weights = with_class_weights(data.weights, method.class_weight, data.targets)
    weights = None if weights is None else weights[found.rows]
    _report(
        title,
        metrics.of_held_out(found.logits, codes, weights),
        data.known.classes,
        codes,
        weights,
    )
    return data, found


def _can_judge_alone(data: Training, fold: Fold) -> bool:
    """A few groups, or a few rows of a rare class, would leave the choice to chance."""
    if data.groups is not None and len(np.unique(data.groups[fold.test])) < _ENOUGH_HELD_OUT:
        return False
    counts = np.bincount(data.targets.codes[fold.test])
    return bool(counts.sum() - counts.max() >= _ENOUGH_HELD_OUT)


def fit(data: Training, method: Method) -> tuple[Training, Trainer]:
    assert method.lam is not None
    data, loss, _ = choosing.choose(data, method)
    model = Trainer(
        loss, method.lam, class_weight=method.class_weight, l1_ratio=method.l1_ratio or 0.0
    )
    scores = model.fit(data.X, data.targets, data.weights).decision_function(data.X)
    weights = with_class_weights(data.weights, method.class_weight, data.targets)
    say(f"Loss {model.loss}, lam {model.lam_:g}, with too few rows to cross-validate.")
    _report_kept(data, method, model.coef_)
    found = metrics.of_held_out(scores, data.targets.codes, weights)
    found = {name: found[name] for name in ("accuracy", "lead")}
    _report("Training", found, data.known.classes, data.targets.codes, weights)
    return data, model


def relabel(data: Training, method: Method) -> tuple[Training, Relabeler]:
    data, class_weight = choosing.encoding(data, method), method.class_weight
    known = data.known.without_unused_classes()
    if isinstance(class_weight, dict):
        class_weight = {name: each for name, each in class_weight.items() if name in known.classes}
    model = Relabeler(class_weight=class_weight, verbose=shows_progress())
    model.fit(data.X, known, data.weights, groups=data.groups).set_params(verbose=False)
    for line in str(model.report()).splitlines():
        say(line)
    say("")
    found = required_findings(model)
    rows, scores = found.given >= 0, dict(found.held_out or {})
    if found.checked.any():  # A corrected model is meant to disagree with the given labels.
        scores["lead"] = np.inf
    weights = None if data.weights is None else data.weights[rows]
    _report(
        "Against the given labels, held-out", scores, model.classes_, found.given[rows], weights
    )
    return data, model


def _report_kept(data: Training, method: Method, coef: Floats) -> None:
    if not method.l1_ratio:
        return
    kept = f"{np.count_nonzero(coef.any(axis=0)):,} of {coef.shape[1]:,} features have a weight."
    if isinstance(data.encoder, Encoder) and (
        unused := encoding_of(data.encoder).without_weight(coef)
    ):
        kept += f" Predictions do not need {brief(unused)}."
    say(kept)


def _report(
    what: str, found: dict[str, float], classes: NDArray[Any], codes: NDArray[Any], weights: Weights
) -> None:
    totals = np.bincount(codes, weights)
    say(
        f"{what}{'' if weights is None else ' weighted'} accuracy: {found['accuracy']:.2%}. Always "
        f"guessing {classes[totals.argmax()]!r}: {totals.max() / totals.sum():.2%}."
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
            "its suspicions. Check --target and how the columns were read; for a rare class, try "
            "--class-weight balanced.",
            stacklevel=1,
        )
