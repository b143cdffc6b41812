"""The model of `train` and `audit`: its search on rows in memory, and its estimator."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import PredefinedSplit, StratifiedKFold

from quasisecant._data import matrix
from quasisecant._data.folds import Fold
from quasisecant._data.types import Floats
from quasisecant._data.weights import effective_rows, with_class_weights
from quasisecant._display import progress
from quasisecant._display.messages import say, shows_progress
from quasisecant._encoder.encoding import Encoding
from quasisecant._encoder.request import named_pairs
from quasisecant._files import labels
from quasisecant._files.spelling import as_number
from quasisecant._relabeler.estimator import Relabeler, required_findings, set_findings
from quasisecant._search import final, flips, likelihood
from quasisecant._search.estimator import TrainerCV, scorer_of_trials
from quasisecant._search.grid import Grid, grid_of, likelihood_grid
from quasisecant._search.held_out import HeldOutLabels, all_labels, held_out_labels, require_classes
from quasisecant._search.inputs import Inputs
from quasisecant._search.overlap import variance_factor
from quasisecant._search.scoring import accepts_weights, for_first_class, require_usable, scorer_of
from quasisecant._search.search import Search, search
from quasisecant._trainer import advice, auto_lam, metrics
from quasisecant._trainer.calibration import Calibration
from quasisecant._trainer.decision import Decision
from quasisecant._trainer.estimator import Trainer
from quasisecant._trainer.fit import Fit, fit
from quasisecant._trainer.penalty import Penalty
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant._workflows import folds, reports
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.folds import Folds
from quasisecant._workflows.options import Method
from quasisecant.losses._loss import compiled, is_built_in

FOLDS = 5
HELD_OUT, _FOLDED = "on held-out rows", "-fold cross-validation"


class Finished(NamedTuple):
    """A fit to all rows, and the scores that a model like it gave to rows that it had not seen."""

    settings: Settings
    fit: Fit
    scores: Floats
    labels: HeldOutLabels
    where: str
    """How those rows were held out, in words."""
    calibration: Calibration | None = None
    """That of the fit, if those scores do not give it."""
    totals: Floats | None = None
    """Each class's weight in all rows, if chance decided its share of the held-out ones."""
    units: NDArray[Any] | None = None
    """Held-out rows with one number here are copies, or of one group."""
    final_scores: Floats | None = None
    """If the held-out rows are the latest, the scores that the fit itself gives them."""
    all_labels: HeldOutLabels | None = None
    """If `labels` leave out a class that only the latest rows have, those with it."""
    variance_factor: float = 1.0
    """The factor by which shared training rows raise the variance of a held-out score."""

    @property
    def title(self) -> str:
        return "Cross-validated" if self.where.endswith(_FOLDED) else "Held-out"

    def of_folds(self, folds: Folds, search: Search) -> "Finished":
        """With what the folds know of their test rows, if those are the held-out ones."""
        rows = np.concatenate([fold.test for fold in search.folds])
        finished = self._replace(units=folds.units[rows], variance_factor=variance_factor(search))
        if folds.period is None:
            return finished
        scores = self.fit.model.scores(search.data.X[rows], self.settings.threads)
        labels = all_labels(
            search.data, search.folds, self.settings.class_weight, folds.data.counts
        )
        return finished._replace(
            where=f"on {folds.period}", calibration=None, final_scores=scores, all_labels=labels
        )


def choose(data: Training, held_out: list[Fold], method: Method) -> Search:
    """λ, unless the user has given it."""
    if not held_out:
        raise ValueError(folds.TOO_FEW)
    X, template = matrix.checked(data.X), estimator(method)
    if method.scoring is not None and method.positive == data.known.classes[0]:
        template.set_params(scoring=for_first_class(method.scoring, method.positive))
    rows = replace(TrainingSet.of(X, data.targets, data.weights, None), thin=data.thin)
    for number, fold in enumerate(held_out):
        require_classes(rows, fold, number, method.class_weight)
    penalty = Penalty(method.l1_ratio or 0.0, signs=_signs(data, method))
    base = replace(Settings.of(template, method.loss_or_logistic, 1.0), penalty=penalty)
    if method.lam == "auto":
        grid = Grid([base.loss], [auto_lam.in_memory(rows, method.class_weight, penalty.l1_ratio)])
    elif method.lam is not None:
        grid = Grid([base.loss], [method.lam])
    elif _goes_by_likelihood(method):
        grid = likelihood_grid(base.loss, rows, base)
    else:
        grid = grid_of([base.loss], None, rows, base)
    takes_weights = method.scoring and accepts_weights(scorer_of(method.scoring))
    weights = {"sample_weight": rows.weights} if takes_weights and data.weights is not None else {}
    scorer = scorer_of_trials(template, Inputs(X, data.targets, data.targets, None, {}, weights))
    found = search(
        rows,
        held_out,
        base,
        [grid._replace(penalty=penalty)],
        scorer=scorer,
        likelihood=likelihood.of_rescaled_scores if _goes_by_likelihood(method) else None,
        labels=held_out_labels(rows, held_out, method.class_weight, data.counts),
        for_audit=True,
        verbose=shows_progress(),
    )
    if method.scoring and method.lam is None:
        usual = auto_lam.in_memory(rows, method.class_weight, penalty.l1_ratio)
        if (lam := found.lam_as_good_near(usual)) != found.chosen.lam:
            return choose(data, held_out, replace(method, lam=lam))
    advice.warn(advice.on_folds([trial.fit.diagnostics.stop for trial in found.chosen.trials]))
    return found


def with_flips(found: Search, method: Method) -> Search:
    return flips.with_flips(found, method.lam is not None) if method.loss is None else found


def estimator(method: Method) -> TrainerCV:
    """Files come sorted, so a loaded model that is fitted again shuffles its folds."""
    return TrainerCV(
        method.loss_or_logistic,
        cv=StratifiedKFold(FOLDS, shuffle=True, random_state=0),
        scoring=method.scoring,
        class_weight=method.class_weight,
        l1_ratio=method.l1_ratio or 0.0,
    )


def _signs(data: Training, method: Method) -> NDArray[np.int8] | None:
    return None if data.encoding is None else data.encoding.signs(method.monotone or {})


def _goes_by_likelihood(method: Method) -> bool:
    """Any other loss that the user names aims at the boundary, and is judged by its accuracy."""
    return method.scoring is None and is_built_in(method.loss_or_logistic, "logistic")


def checked(method: Method, data: Training) -> Method:
    """Refuse options that these rows leave without a meaning, and spell the labels as they do."""
    if data.encoding is not None:
        method = _with_own_names(method, data.encoding)
    elif given := [key for key in ("curves", "pairs", "monotone") if getattr(method, key)]:
        raise ValueError(f"--{given[0]} is for the columns of a table, and the file is LIBSVM text")
    classes = data.known.classes
    for key in "monotone", "positive", "threshold":
        if getattr(method, key) not in (None, {}) and len(classes) > 2:
            raise ValueError(f"--{key} is for two classes, and there are {len(classes)}")
    if method.positive is None and isinstance(method.threshold, str):
        codes = data.known.likeliest()
        totals = np.bincount(codes + 1, data.weights, 3)[1:]
        method = replace(method, positive=classes[Decision().reported(totals)])
    if method.positive is not None:
        positive = labels.place_of(method.positive, classes)
        # The core's signs refer to the second class.
        signs = {name: s if positive else -s for name, s in (method.monotone or {}).items()}
        method = replace(method, positive=classes[positive], monotone=signs)
    if isinstance(method.scoring, str):
        require_usable(method.scoring, len(data.known.classes))
    if not isinstance(method.class_weight, dict):
        return method
    names = {labels.meaning(name): name for name in classes if as_number(name) is not None}
    weights = {names.get(labels.meaning(name), name): w for name, w in method.class_weight.items()}
    return replace(method, class_weight=weights)


def _with_own_names(method: Method, encoding: Encoding) -> Method:
    """With the columns of pairs and of monotone numbers spelled as the table does."""
    pairs = [
        (a.name, b.name) for a, b in encoding.columns_of_pairs(named_pairs(method.listed_pairs))
    ]
    monotone = {encoding.column(str(name)).name: s for name, s in (method.monotone or {}).items()}
    encoding.signs(monotone)
    if both := [name for pair in pairs for name in pair if name in monotone]:
        raise ValueError(
            f"{both[0]!r} cannot be monotone and in a pair, which could turn it around"
        )
    return replace(method, pairs=pairs or method.most_pairs, monotone=monotone)


def as_scored(found: Search, fitted: Fit) -> Finished:
    """With the held-out scores of the search's own folds."""
    chosen, count = found.chosen, len(found.folds)
    is_whole = len(chosen.labels.codes) == found.data.X.shape[0]
    where = f"by {count}{_FOLDED}" if is_whole else HELD_OUT
    return Finished(found.settings, fitted, chosen.held_out, chosen.labels, where)


def finish(found: Search, method: Method) -> Finished:
    """For a search that had all rows."""
    with progress.display(shows_progress()) as report:
        if method.loss is None and found.settings.loss != "logistic":
            # The folds came along a path from `logistic`, and a fresh start may end elsewhere.
            start = found.chosen.trials[0].fit.model
            return as_scored(found, fit(found.data, found.settings, start, report))
        finished = as_scored(found, final.refit(found, None, report))
    if final.is_constant(finished.fit, found.settings):
        rows = np.concatenate([fold.test for fold in found.folds])
        scores = found.data.scores(finished.fit.model, found.settings.threads)
        return finished._replace(scores=scores[rows])
    if compiled(found.settings.loss).convex:
        return finished
    return finished._replace(calibration=final.final_calibration(found, finished.fit))


def fit_without_folds(data: Training, method: Method) -> Trainer:
    """For too few rows to hold any out."""
    if method.lam is None:
        raise ValueError(folds.TOO_FEW)
    if isinstance(method.threshold, str):
        raise ValueError(f"--threshold {method.threshold} needs rows enough to hold some out")
    model = Trainer(method.loss_or_logistic, method.lam, l1_ratio=method.l1_ratio or 0.0)
    model.set_params(class_weight=method.class_weight, signs=_signs(data, method))
    scores = model.fit(data.X, data.targets, data.weights).decision_function(data.X)
    model.set_params(signs=method.monotone or None)  # Another fit may have other features.
    weights = with_class_weights(data.weights, method.class_weight, data.targets)
    say(f"Loss {model.loss}, lam {model.lam_:g}, with too few rows to cross-validate.")
    reports.kept(data, method, model.coef_)
    labelled = HeldOutLabels(data.targets.codes, weights)
    found = metrics.of_held_out(scores, labelled.codes, labelled.sample())
    found = {name: found[name] for name in ("accuracy", "lead")}
    title = "Training" + reports.weighted(data, method.class_weight)
    reports.scores(title, found, data.known.classes, data.targets.totals(weights))
    reports.warn_unless_clear(found)
    return model


def relabel(data: Training, method: Method) -> Relabeler:
    known, class_weight = data.known.without_unused_classes(), method.class_weight
    if isinstance(class_weight, dict):
        class_weight = {name: each for name, each in class_weight.items() if name in known.classes}
    model = Relabeler(class_weight=class_weight, verbose=shows_progress())
    has_labels_alone = not len(known.votes.rows) and (known.verified < 0).all()
    pieces = folds.in_pieces(replace(data, known=known), FOLDS) if has_labels_alone else None
    if pieces is not None:
        model.set_params(cv=PredefinedSplit(pieces.groups))
        model.fit(pieces.X, pieces.known, pieces.weights)
        first = np.unique(pieces.rows, return_index=True)[1]
        set_findings(model, required_findings(model).of_rows(first, data.weights))
    else:
        model.fit(data.X, known, data.weights, groups=data.groups)
    for line in [*str(model.set_params(cv=FOLDS, verbose=False).report()).splitlines(), ""]:
        say(line)
    found = required_findings(model)
    rows, scores = found.given >= 0, dict(found.held_out or {})
    if found.checked.any():  # A corrected model is meant to disagree with the given labels.
        scores["lead"] = np.inf
    elif pieces is not None and (sums := pieces.weights) is not None:
        scores["lead"] *= np.sqrt(effective_rows(sums, pieces.counts) / effective_rows(sums))
    weights = None if data.weights is None else data.weights[rows]
    title = "Against the given labels, held-out" + reports.weighted(data, None)
    reports.scores(title, scores, model.classes_, np.bincount(found.given[rows], weights))
    reports.warn_unless_clear(scores)
    model.scores_ = reports.records(scores, "against the given labels, held out", model.classes_)
    return model
