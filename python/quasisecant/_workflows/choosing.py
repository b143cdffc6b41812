"""Straight lines or curves, and `logistic` or a bounded loss, as held-out rows decide.

The measure is the Brier score of calibrated probabilities. Accuracy cannot tell a model that ranks
a rare class well from a constant one, and one outlier can decide a log loss.
"""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, get_scorer_names

from quasisecant._data.types import Codes, Indices, Weights
from quasisecant._display import messages
from quasisecant._display.messages import say
from quasisecant._encoder.categories import Category
from quasisecant._encoder.dates import Date
from quasisecant._encoder.estimator import Encoder
from quasisecant._encoder.numbers import Number
from quasisecant._relabeler.annotators import Votes
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.folds import Folds
from quasisecant._workflows.options import Method
from quasisecant._workflows.searching import Searched, automatic_lam, search

BOUNDED = "smoothed_01"
# The choice is made on about this many rows at most, solved to this tolerance.
_SAMPLE, _TOL = 8000, 1e-3
# Each class gets at least this part of an even share of the sample.
_FOR_RARE = 0.1
# A bounded loss tries these multiples of the automatic λ.
_MULTIPLES = 10, 1, 0.1
# A curve has a dozen weights. They are tried only with about a row for each, and while a sample can
# fit them in seconds.
_ROWS_FOR_CURVE, _MOST_CURVES = 10, 200
# With fewer held-out errors than this share, it has too few wrong rows to ignore, and is not tried.
_NEARLY_RIGHT = 0.01


class Choice(NamedTuple):
    data: Training
    """In the chosen encoding."""
    loss: Any
    lam: float | None
    """The best on a sample, corrected for the number of rows. None if no sample was drawn."""


class _Option(NamedTuple):
    is_curved: bool
    loss: Any
    found: Searched

    def __str__(self) -> str:
        return f"{self.loss} on {'curves' if self.is_curved else 'straight lines'}"


def encoding(data: Training, method: Method) -> Training:
    """With curves or without, whichever suits `logistic`."""
    return choose(data, replace(method, loss="logistic", lam=None)).data


def choose(data: Training, method: Method, total: int | None = None) -> Choice:
    """Of all that the user has left open. λ is for `total` rows, by default those of the data."""
    _check(data, method)
    shapes, losses = _shapes(data, method), _losses(data, method)
    first = data.with_curves() if shapes[0] else data
    if len(shapes) * len(losses) == 1:
        return Choice(first, losses[0], None)
    codes = Votes(data.known, np.ones(len(data.rows))).given
    rows, factors = _sample(codes)
    if Folds.most(data.sample(rows, codes, factors)) < 2:
        return Choice(first, losses[0], None)

    encoded = {shapes[0]: first} | {shape: data.with_curves() for shape in shapes[1:]}
    samples = {shape: each.sample(rows, codes, factors) for shape, each in encoded.items()}
    # The final search speaks of the folds, and warns of what goes wrong in the chosen model.
    with messages.shown(False), warnings.catch_warnings(action="ignore"):
        folds = Folds.of(samples[shapes[0]], 5 if factors is None else 3).cv
        options = [_option(samples[shape], method, shape, losses[0], folds) for shape in shapes]
        if _best(options).found.error_rate < _NEARLY_RIGHT:
            losses = losses[:1]
        for shape in dict.fromkeys([shapes[0], _best(options).is_curved]):
            options += [_option(samples[shape], method, shape, loss, folds) for loss in losses[1:]]
    best = _best(options)
    _report(best, options, method, len(rows))
    share = len(rows) / (total or len(codes))
    lam = None if factors is None else best.found.model.lam_ * np.sqrt(share)
    return Choice(encoded[best.is_curved], best.loss, lam)


def _check(data: Training, method: Method) -> None:
    """Refuse an option that these rows leave without a meaning, even if no choice needs it."""
    if method.curves and not isinstance(data.encoder, Encoder):
        raise ValueError("--curves is for the numbers of a table, and the file is LIBSVM text")
    if not isinstance(method.scoring, str):
        return
    if method.scoring not in get_scorer_names():
        raise ValueError(f"--scoring {method.scoring!r} is not among scikit-learn's scorers")
    y = np.arange(min(len(data.known.classes), 3)).repeat(2)
    X = y[:, None].astype(np.float64)
    try:
        with warnings.catch_warnings(action="ignore"):
            get_scorer(method.scoring)(LogisticRegression().fit(X, y), X, y)
    except ValueError as error:
        raise ValueError(
            f"--scoring {method.scoring} cannot score {len(data.known.classes)} classes; try "
            "f1_macro, roc_auc_ovr or balanced_accuracy"
        ) from error


def _shapes(data: Training, method: Method) -> list[bool]:
    """A given λ belongs to straight lines, unless curves are asked for."""
    numbers = sum(isinstance(c, Number | Date) and not _is_constant(c) for c in data.columns)
    if not numbers:
        return [False]
    if method.curves is not None:
        return [method.curves]
    are_few = numbers <= min(len(data.rows) / _ROWS_FOR_CURVE, _MOST_CURVES)
    return [False, True] if are_few and method.lam in (None, "auto") else [False]


def _losses(data: Training, method: Method) -> list[Any]:
    """On texts and vectors, a bounded loss is much slower than `logistic`, and no more accurate."""
    if method.loss is not None:
        return [method.loss]
    varying = [each for each in data.columns if not (_is_constant(each) or isinstance(each, Date))]
    is_table = not varying or any(isinstance(each, Number | Category) for each in varying)
    return ["logistic", BOUNDED] if is_table else ["logistic"]


def _is_constant(column: Any) -> bool:
    if isinstance(column, Number):
        return column.minimum == column.maximum and not column.marks_missing
    return isinstance(column, Category) and column.width == 1


def _sample(codes: Codes) -> tuple[Indices, Weights]:
    """Each class in its share, but a rare one in more, with the weights that make up for that."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    if len(rows) <= _SAMPLE:
        return np.sort(rows), None
    sizes = np.bincount(codes[rows])
    least = max(2, _FOR_RARE * _SAMPLE // len(sizes))
    taken = np.minimum(sizes, np.maximum(least, sizes * _SAMPLE // len(rows))).astype(np.intp)
    by_class = np.split(rows[np.argsort(codes[rows], kind="stable")], np.cumsum(sizes)[:-1])
    rows = np.sort(
        np.concatenate([own[:count] for own, count in zip(by_class, taken, strict=True)])
    )
    return rows, (sizes / np.maximum(taken, 1))[codes[rows]]


def _option(data: Training, method: Method, is_curved: bool, loss: Any, folds: Any) -> _Option:
    lams = (
        None
        if method.lam is None
        else [automatic_lam(data, method) if method.lam == "auto" else method.lam]
    )
    if lams is None and loss != "logistic" and not method.l1_ratio:
        lams = [each * automatic_lam(data, method) for each in _MULTIPLES]
    found = search(data, method, loss, lams, folds, by_brier=True, refits=False, tol=_TOL)
    return _Option(is_curved, loss, found)


def _best(options: list[_Option]) -> _Option:
    """A tie goes to the earlier."""
    return max(options, key=lambda each: each.found.model.best_score_)


def _report(best: _Option, options: list[_Option], method: Method, rows: int) -> None:
    if len(options) == 1:
        return say(f"Chose {best}, which gets nearly all held-out rows right.")
    measure, sign = (method.scoring, 1) if method.scoring else ("Brier score", -1)
    others = ", ".join(
        f"{sign * each.found.model.best_score_:.4f} for {each}"
        for each in options
        if each is not best
    )
    score = sign * best.found.model.best_score_
    say(f"Chose {best}, by its held-out {measure} on {rows:,} rows: {score:.4f}, against {others}.")
