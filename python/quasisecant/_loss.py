"""The Python face of a loss. All of its behaviour comes from the Rust registry."""

from collections.abc import Callable, Iterable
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
        given = self.__signature__.bind(*args, **kwargs)
        given.apply_defaults()
        self.set_params(**given.arguments)

    def get_params(self, deep: bool = True) -> dict[str, float]:
        """The parameters by name."""
        return {name: getattr(self, name) for name in self.__signature__.parameters}

    def set_params(self, **params: float) -> Self:
        """Change parameters. Nothing changes if one is unknown or out of range."""
        _compile(self.name, params)
        vars(self).update(params)
        return self

    def value(self, t: ArrayLike) -> NDArray[np.float64]:
        """The loss at each margin."""
        return _elementwise(compiled(self).values, t)

    def subgradient(self, t: ArrayLike) -> NDArray[np.float64]:
        """The derivative at each margin or, at a kink, a value between the one-sided ones."""
        return _elementwise(compiled(self).slopes, t)

    @property
    def bounds(self) -> tuple[float, float]:
        """The closed range of the values."""
        return compiled(self).bounds

    @property
    def convex(self) -> bool:
        """Whether the loss is convex."""
        return compiled(self).convex

    @property
    def smooth(self) -> bool:
        """Whether the loss has a continuous derivative."""
        return compiled(self).smooth

    @property
    def kinks(self) -> tuple[float, ...]:
        """The margins at which the slope jumps, in ascending order."""
        return tuple(compiled(self).kinks)

    @property
    def jumps(self) -> tuple[float, ...]:
        """The margins at which the value jumps, in ascending order."""
        return tuple(compiled(self).jumps)

    @property
    def trainable(self) -> bool:
        """Whether `Trainer` can fit it."""
        return compiled(self).trainable

    @property
    def pairwise(self) -> bool:
        """Whether the margin is the difference of a positive and a negative row's scores."""
        return compiled(self).pairwise

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({params})"


LossLike = str | Loss


def compiled(loss: LossLike) -> _core.Loss:
    """The Rust loss, with the parameters as they are now."""
    if isinstance(loss, str) and loss in CLASSES:
        return _core.Loss(loss, [])  # Binding the defaults in Python would slow a small fit.
    loss = get(loss)
    return _compile(loss.name, loss.get_params())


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


def loss_list(loss: Any) -> list[LossLike]:
    """One loss or several, as a checked list."""
    several = isinstance(loss, Iterable) and not isinstance(loss, str)
    listed = list(loss) if several else [loss]
    if not listed:
        raise ValueError("the list of losses is empty")
    for each in listed:
        get(each)
    return listed
