"""The Python face of a loss. All of its behaviour comes from the Rust registry."""

from collections.abc import Callable, Iterable
from copy import copy
from inspect import Parameter, Signature
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quasisecant import _core


class Loss:
    """A loss as a function of the margin ``t = y · f(x)``.

    ``get_params`` and ``set_params`` follow scikit-learn, so a grid can search ``loss__s``.
    """

    name: ClassVar[str]
    __signature__: ClassVar[Signature]

    def __init__(self, *args: float, **kwargs: float) -> None:
        _built_in_class(self)
        given = self.__signature__.bind(*args, **kwargs)
        given.apply_defaults()
        self.set_params(**given.arguments)

    def get_params(self, deep: bool = True) -> dict[str, float]:
        """The parameters by name."""
        signature = getattr(self, "__signature__", Signature())
        return {name: getattr(self, name) for name in signature.parameters}

    def set_params(self, **params: float) -> Self:
        """Change parameters. Nothing changes if one is unknown or out of range."""
        _compile(_built_in_class(self).name, params)
        vars(self).update(params)
        return self

    def value(self, t: ArrayLike) -> NDArray[np.float64]:
        """The loss at each margin."""
        return _elementwise(_formula(self).values, t)

    def subgradient(self, t: ArrayLike) -> NDArray[np.float64]:
        """The derivative at each margin or, at a kink, a value between the one-sided ones."""
        return _elementwise(_formula(self).slopes, t)

    @property
    def bounds(self) -> tuple[float, float]:
        """The closed range of the values."""
        return _formula(self).bounds

    @property
    def convex(self) -> bool:
        """Whether the loss is convex."""
        return _formula(self).convex

    @property
    def smooth(self) -> bool:
        """Whether the loss has a continuous derivative."""
        return _formula(self).smooth

    @property
    def kinks(self) -> tuple[float, ...]:
        """The margins at which the slope jumps, in ascending order."""
        return tuple(_formula(self).kinks)

    @property
    def jumps(self) -> tuple[float, ...]:
        """The margins at which the value jumps, in ascending order."""
        return tuple(_formula(self).jumps)

    @property
    def trainable(self) -> bool:
        """Whether `Trainer` can fit it."""
        return _formula(self).trainable

    @property
    def pairwise(self) -> bool:
        """Whether the margin is the difference of a positive and a negative row's scores."""
        return _formula(self).pairwise

    def __sklearn_clone__(self) -> Self:
        # Building it anew from its parameters would hide a method that was replaced on it.
        return copy(self)

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({params})"


LossLike = str | Loss


# What describes the function itself. Rust trains its own formula, whatever these say in Python.
_BEHAVIOUR = {
    name: member
    for name, member in vars(Loss).items()
    if not (name.startswith("_") or name.endswith("_params"))
}


def compiled(loss: LossLike) -> _core.Loss:
    """The Rust loss, with the parameters as they are now. It must be the same function."""
    if isinstance(loss, str) and loss in CLASSES:
        return _core.Loss(loss, [])  # Binding the defaults in Python would slow a small fit.
    loss = get(loss)
    require_built_in(loss)
    return _formula(loss)


def require_built_in(loss: Loss) -> None:
    """Refuse a loss that would be trained or stored as something that it is not."""
    parent = _built_in_class(loss)
    changed = [
        name
        for name, member in _BEHAVIOUR.items()
        if name in vars(loss) or getattr(type(loss), name) is not member
    ]
    if loss.name != parent.name:
        changed.append("name")
    if changed:
        raise ValueError(
            f"the loss {type(loss).__name__} overrides {', '.join(changed)} of the built-in "
            f"{parent.name!r}; only built-in losses can be trained, evaluated or saved, so the "
            "override would be ignored"
        )


def _built_in_class(loss: Loss) -> type[Loss]:
    for cls in type(loss).__mro__:
        if cls in CLASSES.values():
            return cls
    raise ValueError(
        f"{type(loss).__name__} is not a built-in loss, and custom subclasses of Loss are not "
        f"supported; choose from {', '.join(CLASSES)}"
    )


def _formula(loss: Loss) -> _core.Loss:
    """The built-in formula, which an overriding method may still reach through ``super()``."""
    return _compile(_built_in_class(loss).name, loss.get_params())


def _compile(name: str, params: dict[str, Any]) -> _core.Loss:
    for key, value in params.items():
        if not isinstance(value, Real):
            raise ValueError(f"{key} must be a number, got {value!r}")
    return _core.Loss(name, list(params.items()))


def _elementwise(
    function: Callable[[NDArray[np.float64]], NDArray[np.float64]], t: ArrayLike
) -> NDArray[np.float64]:
    margins = np.require(np.asarray(t), np.float64, ["C", "A"])
    if np.isnan(margins).any():
        raise ValueError("the margins contain NaN")
    return function(margins.ravel()).reshape(np.shape(t))[()]


def _define(name: str, summary: str, parameters: list[tuple[str, float, str]]) -> type[Loss]:
    signature = Signature(
        [
            Parameter(key, Parameter.POSITIONAL_OR_KEYWORD, default=value)
            for key, value, _ in parameters
        ]
    )
    ranges = "".join(f"\n\n``{key}`` must be {requirement}." for key, _, requirement in parameters)
    namespace = {
        "name": name,
        "__signature__": signature,
        "__doc__": summary + ranges,
        "__module__": "quasisecant.losses",
    }
    return type(name.title().replace("_", ""), (Loss,), namespace)


CLASSES = {entry[0]: _define(*entry) for entry in _core.loss_registry()}


def names() -> list[str]:
    """The names of all losses."""
    return list(CLASSES)


def get(loss: str | Loss) -> Loss:
    """The loss of this name, with default parameters. A loss object is returned as it is."""
    if isinstance(loss, Loss):
        return loss
    if not isinstance(loss, str) or loss not in CLASSES:
        raise ValueError(f"unknown loss {loss!r}; choose from {', '.join(CLASSES)}")
    return CLASSES[loss]()


def with_parameters(loss: Any, parameters: dict[str, float]) -> Loss:
    """The loss with these parameters. It is copied if they change it, since others may hold it."""
    if isinstance(loss, Iterable) and not isinstance(loss, str):
        raise ValueError(
            f"loss__{next(iter(parameters))} needs a single loss, got {loss!r}; "
            "give each loss in the list its parameters, as in losses.Ramp(s=-0.5)"
        )
    single = get(loss)
    current = single.get_params()
    if all(name in current and current[name] is value for name, value in parameters.items()):
        return single
    return copy(single).set_params(**parameters)


def loss_list(loss: Any) -> list[LossLike]:
    """One loss or several, as a checked list."""
    several = isinstance(loss, Iterable) and not isinstance(loss, str)
    listed = list(loss) if several else [loss]
    if not listed:
        raise ValueError("the list of losses is empty")
    for each in listed:
        get(each)
    return listed
