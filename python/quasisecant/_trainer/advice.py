"""Warnings about a fit. Each keeps its finding apart from its remedy.

A remedy names Python's parameters, and the command line gives its own wording for the same one.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from sklearn.exceptions import ConvergenceWarning

from quasisecant._trainer.diagnostics import Stop
from quasisecant._trainer.fit import Fit


class Remedy(Enum):
    FIT_AT_LIMIT = "Raise max_iter, tol or lam, or scale the columns."
    FIT_STALLED = "Raise tol or lam, or scale the columns."
    FIT_COLLAPSED = "Try a smaller lam, or class_weight='balanced'."
    FIT_COLLAPSED_AT_FIXED_LAM = f"{FIT_COLLAPSED} lam='auto' picks a lam that suits the data."
    UNLABELLED_COLLAPSED = "Try a smaller lam or unlabeled_weight, or label more rows."
    SEPARATED = "Give such columns a penalty_factor above 0."
    FOLDS_AT_LIMIT = "Raise max_iter or tol, or scale the columns."
    FOLDS_STALLED = "Raise tol, or scale the columns."
    COMPARISON_UNCONVERGED = "Scale the columns, or leave out the smallest lams."
    COMPARISON_COLLAPSED = "Try class_weight='balanced'."


class Advice(NamedTuple):
    category: type[Warning]
    finding: str
    remedy: Remedy


class _Message(str):
    """A warning's text. It carries the advice, so that the category can be a standard one."""

    advice: Advice


# What was done about a fit on unlabelled rows that had collapsed.
ONE_CLASS = Advice(
    UserWarning,
    "The minimum put almost all unlabelled rows in one class, so the intercepts were shifted to "
    "give the classes their shares among the labelled rows.",
    Remedy.UNLABELLED_COLLAPSED,
)
DROPPED_CLASSES = Advice(
    UserWarning,
    "The minimum dropped classes, so the intercepts were shifted to give the classes their shares "
    "among the labelled rows.",
    Remedy.UNLABELLED_COLLAPSED,
)
KEPT_START = Advice(
    UserWarning,
    "At this lam the minimum drops classes, so the model is the start of the fit, with its "
    "intercepts shifted to give the classes their shares among the labelled rows.",
    Remedy.FIT_COLLAPSED_AT_FIXED_LAM,
)

_STALL = "No step lowered the objective, so more iterations will not help."


def on_fit(fit: Fit, *, fixed_lam: bool = False) -> Iterator[Advice]:
    """`fixed_lam` says that λ was a number, where it could have been "auto"."""
    diagnostics = fit.diagnostics
    if not diagnostics.converged:
        finding = f"The fit stopped after {diagnostics.iterations} iterations without converging."
        if diagnostics.stop is Stop.STALLED:
            yield Advice(ConvergenceWarning, f"{finding} {_STALL}", Remedy.FIT_STALLED)
        else:
            yield Advice(ConvergenceWarning, finding, Remedy.FIT_AT_LIMIT)
    if diagnostics.collapsed:
        what = (
            "gives almost all rows one answer for the labels"
            if fit.model.multilabel
            else "never or almost never predicts the classes"
        )
        finding = f"On its training rows, the model {what} {list(diagnostics.collapsed)}."
        remedy = Remedy.FIT_COLLAPSED_AT_FIXED_LAM if fixed_lam else Remedy.FIT_COLLAPSED
        yield Advice(UserWarning, finding, remedy)


def on_folds(stops: Sequence[Stop]) -> Iterator[Advice]:
    """For the folds of the candidate that a search chose."""
    unconverged = sum(stop is not Stop.CONVERGED for stop in stops)
    finding = f"At the chosen lam, {unconverged} of {len(stops)} folds did not converge."
    if Stop.overall(stops) is Stop.STALLED:
        yield Advice(ConvergenceWarning, f"{finding} {_STALL}", Remedy.FOLDS_STALLED)
    elif unconverged:
        yield Advice(ConvergenceWarning, finding, Remedy.FOLDS_AT_LIMIT)


def on_comparison(fits: Sequence[tuple[str, Stop, bool]]) -> Iterator[Advice]:
    """From each fit's loss, its reason for stopping, and whether a class collapsed."""
    if names := sorted({loss for loss, _, collapsed in fits if collapsed}):
        finding = f"In some folds, {names} never or almost never predicted some class."
        yield Advice(UserWarning, finding, Remedy.COMPARISON_COLLAPSED)
    if names := sorted({loss for loss, stop, _ in fits if stop is not Stop.CONVERGED}):
        finding = f"In some folds, {names} did not converge."
        yield Advice(ConvergenceWarning, finding, Remedy.COMPARISON_UNCONVERGED)


def warn(advice: Iterable[Advice]) -> None:
    """Issue each as a warning, at the line that called the caller."""
    for each in advice:
        message = _Message(f"{each.finding} {each.remedy.value}")
        message.advice = each
        warnings.warn(each.category(message), stacklevel=3)


def carried_by(warning: Warning | str) -> Advice | None:
    """The advice in a warning, if `warn` issued it."""
    message = warning.args[0] if isinstance(warning, Warning) and warning.args else None
    return message.advice if isinstance(message, _Message) else None
