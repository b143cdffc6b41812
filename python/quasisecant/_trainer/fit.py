"""The one function that trains. Estimators, folds and Dask all call it."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant import _core
from quasisecant._display.progress import OnIteration
from quasisecant._trainer import memory
from quasisecant._trainer.diagnostics import Diagnostics, History, Stop
from quasisecant._trainer.model import LinearModel
from quasisecant._trainer.rows import LabelledRows, Start
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.side_by_side import side_by_side

# A class has collapsed when it is predicted for less than this share of its weight.
COLLAPSE = 0.05


class Fit(NamedTuple):
    model: LinearModel
    diagnostics: Diagnostics


def fit(
    data: LabelledRows,
    settings: Settings,
    start: LinearModel | None = None,
    report: OnIteration | None = None,
) -> Fit:
    """Train on all classes jointly, or once for each class or label. It warns of nothing."""
    layout = data.layout
    classes, multilabel, kept = layout.classes, layout.multilabel, layout.kept
    memory.require_fit(data, settings)
    joint = settings.is_joint(layout)
    problems = data.problems(settings.for_columns(kept), joint)
    starts = _starts(None if start is None else start.narrow(kept), len(problems))
    with nullcontext() if kept is None else kept.named_in_errors():
        jobs = [partial(solve, first) for solve, first in zip(problems, starts, strict=True)]
        if (workers := memory.parallel_problems(data, settings, len(jobs))) > 1:
            with side_by_side(workers, settings.threads, report) as run:
                solutions = run(jobs)
        else:
            solutions = [job(settings.threads, report) for job in jobs]
    model = LinearModel(
        np.concatenate([each.coef for each in solutions]),
        np.concatenate([each.intercept for each in solutions]),
        classes,
        multilabel,
        kept,
    )
    if joint or multilabel:
        given = np.array([each.class_shares for each in solutions])
        predicted = np.array([each.predicted_shares for each in solutions])
    else:  # One class against the rest says nothing of which class has the highest score.
        given, predicted = data.class_totals(model, settings)
    collapsed = (predicted < COLLAPSE * given).reshape(len(classes), -1).any(axis=1)
    gaps = [each.gap for each in solutions if each.gap is not None]
    diagnostics = Diagnostics(
        objective=sum(each.objective for each in solutions),
        stop=Stop.overall(Stop(each.stop) for each in solutions),
        passes=sum(each.passes for each in solutions),
        history=History.of(solutions[0]) if joint else _chained(solutions, classes),
        collapsed=tuple(classes[collapsed].tolist()),
        gap=sum(gaps) if len(gaps) == len(solutions) else None,
    )
    return Fit(model, diagnostics)


def _starts(start: LinearModel | None, problems: int) -> list[Start | None]:
    """Each problem's share of the model's scores."""
    if start is None:
        return [None] * problems
    coefs, intercepts = np.split(start.coef, problems), np.split(start.intercept, problems)
    return list(zip(coefs, intercepts, strict=True))


def _chained(solutions: Sequence[_core.Fit], classes: NDArray[Any]) -> History:
    """The histories of one-vs-rest problems, one after another."""
    labelled = zip(classes, solutions, strict=True)
    return History.chained(
        (History.of(each).within(label), each.passes) for label, each in labelled
    )
