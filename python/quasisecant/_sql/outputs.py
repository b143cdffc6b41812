"""The steps from the scores to the probabilities and the predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlglot import exp

from quasisecant._sql.steps import Steps, Value
from quasisecant._sql.syntax import Node, formula, greatest, literal, real
from quasisecant._trainer.calibration import LEAST_LEAD, MOST_LEAD, Calibration
from quasisecant._trainer.linear import (
    LinearClassifier,
    calibration_of,
    class_names,
    decision_of,
    is_multilabel,
)

# PostgreSQL takes an underflow for an error. No probability is off by more than e to this power.
_LEAST_EXPONENT = -300


class Choice(NamedTuple):
    """The formulas of one choice among classes."""

    winner: str
    """The place of the class with the highest score. A tie goes to the first."""
    highest: str
    probabilities: list[str]


def add_steps(steps: Steps, model: LinearClassifier) -> dict[str, Value]:
    """The columns of the result, by their names."""
    scores, names = [f"s{k}" for k in range(len(model.coef_))], class_names(model)
    calibration = calibration_of(model) if hasattr(model, "predict_proba") else None
    if is_multilabel(model):
        choices = [
            _choice(steps, ["0e0", score], calibration and _of_label(calibration, k), f"_{k}")
            for k, score in enumerate(scores)
        ]
        columns: dict[str, Value] = {}
        for title, formulas in {
            "prediction": [choice.winner for choice in choices],
            "score": scores,
            "probability": [each for choice in choices for each in choice.probabilities[1:]],
        }.items():
            columns |= {
                f"{title}_{name}": each for name, each in zip(names, formulas, strict=False)
            }
        return columns

    is_binary, decision = len(scores) == 1, decision_of(model)
    if is_binary and calibration is not None:
        calibration = _of_label(calibration, 0)
    winner, highest, chances = _choice(
        steps, ["0e0", "s0"] if is_binary else scores, calibration, ""
    )
    if decision.threshold is not None:
        positive = decision.positive
        is_positive = f"{chances[positive]} >= {real(decision.threshold)}"
        winner = f"CASE WHEN {is_positive} THEN {positive} ELSE {1 - positive} END"
    classes = model.classes_
    columns = {
        "prediction": _class_at(
            winner, list(classes) if classes.dtype.kind in "mM" else classes.tolist()
        ),
        "score": "s0" if is_binary else highest,
    }
    return columns | {
        f"probability_{name}": each for name, each in zip(names, chances, strict=False)
    }


def _of_label(calibration: Calibration, label: int) -> Calibration:
    """That of a lone score, as one of two classes whose first has the score 0."""
    offsets = (0.0, calibration.offsets[label]) if calibration.offsets else ()
    return replace(
        calibration, offsets=offsets, floors=calibration.floors[2 * label : 2 * label + 2]
    )


def _class_at(place: str, classes: Sequence[Any]) -> Node:
    cases = [exp.If(this=literal(k), true=literal(label)) for k, label in enumerate(classes)]
    return exp.Case(this=formula(place), ifs=cases)


def _choice(steps: Steps, scores: list[str], calibration: Calibration | None, mark: str) -> Choice:
    """The columns that it adds end in `mark`."""
    winner, highest = f"winner{mark}", f"highest{mark}"
    steps.add({highest: greatest(scores)})
    cases = " ".join(f"WHEN {score} = {highest} THEN {k}" for k, score in enumerate(scores))
    steps.add({winner: f"CASE {cases} END"})
    if calibration is None:
        return Choice(winner, highest, [])
    return Choice(winner, highest, _probabilities(steps, scores, calibration, mark))


def _probabilities(
    steps: Steps, scores: list[str], calibration: Calibration, mark: str
) -> list[str]:
    """As `Calibration.probabilities`."""
    count, winner, highest = len(scores), f"winner{mark}", f"highest{mark}"
    chances, total = [f"p{k}{mark}" for k in range(count)], f"total{mark}"
    slope = real(1 / calibration.temperature)
    offsets, floors = (each or (0.0,) * count for each in (calibration.offsets, calibration.floors))

    def set_each(formulas: Sequence[str]) -> None:
        steps.add(dict(zip(chances, formulas, strict=True)))

    logits = [f"{s} * {slope} + {real(offset)}" for s, offset in zip(scores, offsets, strict=True)]
    steps.add({total: greatest(logits)})
    set_each([f"EXP(GREATEST({logit} - {total}, {real(_LEAST_EXPONENT)}))" for logit in logits])
    steps.add({total: " + ".join(chances)})
    rest = real(1 - sum(floors))
    set_each(
        [f"{real(low)} + {rest} * {p} / {total}" for low, p in zip(floors, chances, strict=True)]
    )
    if not calibration.offsets:
        return chances

    # Where the offsets would overturn the prediction, its probability is raised to just ahead.
    def best_other(values: Sequence[str], least: str) -> str:
        others = (
            f"CASE WHEN {winner} = {k} THEN {least} ELSE {v} END" for k, v in enumerate(values)
        )
        return greatest(list(others))

    gap, least = f"gap{mark}", f"least_winning{mark}"
    steps.add({gap: f"({highest} - {best_other(scores, '-1e300')}) * {slope}"})
    lead = f"{real(LEAST_LEAD)} + {real(MOST_LEAD)} * {gap} / (1 + {gap})"
    steps.add({least: f"{best_other(chances, '0e0')} * EXP({lead})"}, drop=[gap])
    raised = (
        f"CASE WHEN {winner} = {k} THEN GREATEST({p}, {least}) ELSE {p} END"
        for k, p in enumerate(chances)
    )
    set_each(list(raised))
    steps.add({total: " + ".join(chances)}, drop=[least])
    return [f"{p} / {total}" for p in chances]
