"""The parameters of a loss that has its own ``__init__``, found as scikit-learn finds them."""

from copy import copy
from inspect import Parameter, signature
from typing import Any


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
    trial.__init__(**current | changes)
    vars(loss).update(vars(trial))
