"""The fits of the commands that hold their rows in memory."""

from dataclasses import replace
from typing import Any

import numpy as np

from quasisecant._data.folds import Fold, make_folds
from quasisecant._data.weights import with_class_weights
from quasisecant._display.messages import say, shows_progress
from quasisecant._files.labels import meaning
from quasisecant._files.spelling import as_number
from quasisecant._relabeler.estimator import Relabeler, required_findings
from quasisecant._trainer import advice, metrics
from quasisecant._trainer.estimator import Trainer
from quasisecant._workflows import choosing, reports, searching
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.folds import Folds
from quasisecant._workflows.options import Method
from quasisecant._workflows.searching import Searched
from quasisecant.losses._loss import is_built_in

# The multiples of a sample's λ that are tried on all rows.
_AROUND = 3, 1, 1 / 3
# They are solved to this tolerance, which is about the sampling error of a million rows' mean loss.
_LARGE_TOL = 1e-3
# One held-out part will do if it has this many rows outside its largest class.
_ENOUGH_HELD_OUT = 200


def with_class_names(method: Method, data: Training) -> Method:
    """Spell the labels of `class_weight` as the data does, where 1 may be 1.0."""
    if not isinstance(method.class_weight, dict):
        return method
    names = {meaning(name): name for name in data.known.classes if as_number(name) is not None}
    weights = {names.get(meaning(name), name): each for name, each in method.class_weight.items()}
    return replace(method, class_weight=weights)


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
    settings: dict[str, Any] = {} if guess is None else {"tol": _LARGE_TOL}
    found = searching.search(
        data, method, loss, lams, cv, by_brier=by_brier, verbose=shows_progress(), **settings
    )
    found.model.set_params(cv=folds.plain, verbose=False)
    advice.warn(
        advice.on_folds([trial.fit.diagnostics.stop for trial in found.search.chosen.trials])
    )
    advice.warn(advice.on_fit(found.search.final))

    say(f"Loss {loss}, lam {found.model.lam_:g}, {how} {where}.")
    reports.kept(data, method, found.model.coef_)
    codes = data.targets.codes[found.rows]
    weights = with_class_weights(data.weights, method.class_weight, data.targets)
    weights = None if weights is None else weights[found.rows]
    reports.scores(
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
    reports.kept(data, method, model.coef_)
    found = metrics.of_held_out(scores, data.targets.codes, weights)
    found = {name: found[name] for name in ("accuracy", "lead")}
    reports.scores("Training", found, data.known.classes, data.targets.codes, weights)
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
    reports.scores(
        "Against the given labels, held-out", scores, model.classes_, found.given[rows], weights
    )
    return data, model
