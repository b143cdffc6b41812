"""The parameters of a loss that has its own ``__init__``, found as scikit-learn finds them."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from inspect import Parameter, signature
from types import MemberDescriptorType
from typing import Any

import numpy as np


def own_names(loss: object) -> list[str]:
    """The named arguments of ``__init__``."""
    arguments = list(signature(type(loss).__init__).parameters.values())[1:]
    named = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
    return [argument.name for argument in arguments if argument.kind in named]


def takes_others(loss: object) -> bool:
    """Whether ``__init__`` has ``**kwargs``, which it can pass on to a built-in parent."""
    arguments = signature(type(loss).__init__).parameters.values()
    return any(argument.kind is Parameter.VAR_KEYWORD for argument in arguments)


def initialise_anew(loss: Any, current: dict[str, Any], changes: dict[str, Any]) -> None:
    """Run ``__init__`` again, so that it checks the new values and updates what it derives."""
    kind = type(loss).__name__
    if lost := [name for name in own_names(loss) if name not in current]:
        raise ValueError(
            f"the parameters of {kind} cannot be changed, because its __init__ does not keep "
            f"{lost[0]} as self.{lost[0]}"
        )
    if unknown := [name for name in changes if name not in current]:
        choices = f"choose from {', '.join(current)}" if current else "it has none"
        raise ValueError(f"unknown parameter {unknown[0]!r} of the loss {kind}; {choices}")
    trial = copy(loss)  # A refusal must leave the loss as it was.
    _forget_cached(trial)
    trial.__init__(**current | changes)
    _forget_cached(loss)
    for name, value in state(trial).items():
        object.__setattr__(loss, name, value)  # A frozen dataclass refuses `setattr`.


def state(loss: object) -> dict[str, Any]:
    """Its attributes, with those in ``__slots__``, and without what it has merely cached."""
    names = [*vars(loss), *_members(loss, MemberDescriptorType)]
    cached = _members(loss, cached_property)
    return {
        name: getattr(loss, name) for name in names if name not in cached and hasattr(loss, name)
    }


def are_equal(a: Any, b: Any) -> bool:
    """Like ``==``, but with one answer for arrays, at any depth."""
    if a is b:
        return True
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(are_equal(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(are_equal, a, b))
    if hasattr(a, "__array__") or hasattr(b, "__array__"):
        return np.array_equal(a, b)
    return bool(a == b)


def _forget_cached(loss: object) -> None:
    for name in _members(loss, cached_property):
        vars(loss).pop(name, None)


def _members(loss: object, kind: type) -> list[str]:
    members = (each for cls in type(loss).__mro__ for each in vars(cls).items())
    return [name for name, member in members if isinstance(member, kind)]
