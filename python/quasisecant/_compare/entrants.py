"""The losses and estimators of a comparison, each under a name of its own."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline

from quasisecant.losses._loss import Loss, compiled, get

BASELINE = "logistic"
# An estimator whose repr is longer goes by its class alone, so that the table fits a terminal.
_LONGEST_NAME = 40


def is_estimator(entrant: object) -> bool:
    """Whether it is an estimator, and not a loss."""
    return hasattr(entrant, "fit")


def entrants_of(given: Any) -> dict[str, Any]:
    """The baseline, and then the others in their order."""
    if isinstance(given, Mapping):
        entrants = _as_named(given)
    else:
        one = isinstance(given, str) or is_estimator(given) or not isinstance(given, Iterable)
        given = [given] if one else list(given)
        entrants = _with_names(given)
    if not given:
        raise ValueError("the list of losses is empty")
    if len(entrants) == 1:
        raise ValueError(f"compare needs a loss other than {BASELINE!r}, which is the baseline")
    return entrants


def _as_named(given: Mapping[Any, Any]) -> dict[str, Any]:
    for name, entrant in given.items():
        _check(entrant)
        if not isinstance(name, str):
            raise ValueError(f"the keys of losses are names for the table, got {name!r}")
        if name == BASELINE and (is_estimator(entrant) or get(entrant) != get(BASELINE)):
            raise ValueError(f"{BASELINE!r} is the baseline's name; give {entrant!r} another")
    return {BASELINE: BASELINE, **given}


def _with_names(given: list[Any]) -> dict[str, Any]:
    """A loss takes part once, as it was first spelt. Estimators of one name are numbered."""
    entrants: dict[str, Any] = {}
    seen: list[Loss] = []  # A user's loss need not be hashable.
    for entrant in BASELINE, *given:
        _check(entrant)
        if not is_estimator(entrant):
            if get(entrant) in seen:
                continue
            seen.append(get(entrant))
        name = stem = _name_of(entrant) if is_estimator(entrant) else str(entrant)
        copies = 1
        while name in entrants:
            copies += 1
            name = f"{stem} #{copies}"
        entrants[name] = entrant
    return entrants


def _name_of(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps[:-1] if is_estimator(step)]
        name = " + ".join([*(type(step).__name__ for step in steps), _name_of(estimator[-1])])
        return name if len(name) <= _LONGEST_NAME else f"Pipeline({type(estimator[-1]).__name__})"
    name = " ".join(repr(estimator).split()).removesuffix("()")
    return name if len(name) <= _LONGEST_NAME else type(estimator).__name__


def _check(entrant: Any) -> None:
    if not is_estimator(entrant):
        compiled(entrant)
    elif isinstance(entrant, type):
        raise ValueError(f"compare takes an estimator, not its class: write {entrant.__name__}()")
    elif not (hasattr(entrant, "predict") and hasattr(entrant, "get_params")) or (
        hasattr(entrant, "__sklearn_tags__") and is_regressor(entrant)
    ):
        raise ValueError(f"an estimator must be a scikit-learn classifier, got {entrant!r}")
