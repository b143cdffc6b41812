"""The one function that trains. Estimators, folds and Dask all call it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant import _core
from quasisecant._fitting.diagnostics import Diagnostics, History, Stop
from quasisecant._fitting.model import LinearModel
from quasisecant._fitting.progress import Report
from quasisecant._fitting.settings import Settings
from quasisecant._fitting.source import Source, Start
from quasisecant._loss import compiled

# A class has collapsed when it is predicted for less than this share of its weight.
_COLLAPSE = 0.05


class Fit(NamedTuple):
    model: LinearModel
    diagnostics: Diagnostics


class _Solution(NamedTuple):
    """What the Rust trainer found for one problem."""

    coef: NDArray[np.float64]
    intercept: NDArray[np.float64]
    objective: float
    stop: Stop
    passes: float
    history: History
    class_shares: list[float]
    predicted_shares: list[float]


def fit(
    data: Source,
    settings: Settings,
    start: LinearModel | None = None,
    report: Report | None = None,
) -> Fit:
    """Train on all classes jointly, or once for each class or label. It warns of nothing."""
    classes, columns, multilabel = data.layout
    joint = not multilabel and (len(classes) == 2 or compiled(settings.loss).has_joint_margin)
    problems = data.problems(settings, joint)
    solutions = [
        _solution(solve(first, report), columns, settings)
        for solve, first in zip(problems, _starts(start, len(problems)), strict=True)
    ]
    model = LinearModel(
        np.concatenate([each.coef for each in solutions]),
        np.concatenate([each.intercept for each in solutions]),
        classes,
        multilabel,
    )
    if joint or multilabel:
        given = np.concatenate([each.class_shares for each in solutions])
        predicted = np.concatenate([each.predicted_shares for each in solutions])
    else:  # One class against the rest says nothing of which class has the highest score.
        given, predicted = data.class_totals(model, settings)
    collapsed = (predicted < _COLLAPSE * given).reshape(len(classes), -1).any(axis=1)
    diagnostics = Diagnostics(
        objective=sum(each.objective for each in solutions),
        stop=Stop.overall(each.stop for each in solutions),
        passes=sum(each.passes for each in solutions),
        history=solutions[0].history if joint else _chained(solutions, classes),
        collapsed=tuple(classes[collapsed].tolist()),
    )
    return Fit(model, diagnostics)


def _starts(start: LinearModel | None, problems: int) -> list[Start | None]:
    """Each problem's share of the model's scores."""
    if start is None:
        return [None] * problems
    shares = zip(np.split(start.coef, problems), np.split(start.intercept, problems), strict=True)
    return [np.column_stack([coef, intercept]).ravel() for coef, intercept in shares]


def _solution(found: _core.Fit, columns: int, settings: Settings) -> _Solution:
    stacked = found.model.reshape(-1, columns + 1)
    stages, passes, objectives = found.history
    phases = [stage.partition(", rounded")[0] for stage in stages]
    unconverged = Stop.ITERATION_LIMIT if len(stages) >= settings.max_iter else Stop.STALLED
    return _Solution(
        coef=stacked[:, :-1],
        intercept=stacked[:, -1],
        objective=found.objective,
        stop=Stop.CONVERGED if found.converged else unconverged,
        passes=found.passes,
        history=History(tuple(stages), tuple(phases), tuple(passes), tuple(objectives)),
        class_shares=found.class_shares,
        predicted_shares=found.predicted_shares,
    )


def _chained(solutions: Sequence[_Solution], classes: NDArray[Any]) -> History:
    """The histories of one-vs-rest problems, one after another."""
    stages: list[str] = []
    phases: list[str] = []
    passes: list[float] = []
    objectives: list[float] = []
    earlier_passes = 0.0
    for label, solution in zip(classes, solutions, strict=True):
        history = solution.history
        stages += [f"{label}: {stage}" for stage in history.stages]
        phases += history.phases
        passes += [earlier_passes + done for done in history.passes]
        objectives += history.objectives
        earlier_passes += solution.passes
    return History(tuple(stages), tuple(phases), tuple(passes), tuple(objectives))
