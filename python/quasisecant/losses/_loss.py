"""The Python face of a loss: a formula of the Rust registry, or a user's own."""

from collections.abc import Callable, Iterable
from copy import copy
from inspect import Parameter, Signature
from numbers import Real
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from quasisecant import _core
from quasisecant._data.types import Floats
from quasisecant.losses._custom import parameters
from quasisecant.losses._custom.table import tabulated

_T = TypeVar("_T")
_METHODS = "value", "subgradient"
# Several losses share this parameter. It is a keyword, and is listed only where it was given.
_STRETCH = "stretch"


class _Property(Generic[_T]):
    """Like `property`, but a subclass may also declare it by assigning to it in ``__init__``."""

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, loss: Any, owner: type | None = None) -> _T:
        if loss is None:
            return self  # type: ignore[return-value]
        # An override that asks ``super()`` means its built-in parent's, not what is measured on it.
        overridden = getattr(type(loss), self._compute.__name__) is not self
        if overridden and (parent := built_in_class(loss)):
            loss = parent(**built_in_params(loss))
        return self._compute(loss)


class Loss:
    """A loss as a function of the margin ``t = y · f(x)``.

    To train your own, subclass it and define `value` and `subgradient` on arrays of margins.
    Declare `bounds`, and optionally `convex` and `kinks`, for `testing.check_loss` to verify. What
    is not declared is measured.

    A built-in bounded loss that is given no parameter moves its plateau with the number of classes.
    Its methods and properties are those for two classes. Any other loss is trained just as it is.

    ``get_params`` and ``set_params`` follow scikit-learn, so a grid can search ``loss__s``. The
    parameters of a subclass are the arguments of its ``__init__``, kept under the same names.
    """

    name: ClassVar[str]
    __signature__: ClassVar[Signature]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls) and _overrides(cls):
            cls.name = cls.__name__

    def __init__(self, *args: float, **kwargs: float) -> None:
        # Only the given ones are kept on the object. The others are attributes of its class.
        _set_built_in_params(self, _built_in_signature(self).bind(*args, **kwargs).arguments)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name."""
        names = _own_names(self)
        if not names or parameters.takes_others(self):
            known = _built_in_signature(self).parameters
            names += [name for name in known if name != _STRETCH or name in built_in_params(self)]
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def set_params(self, **params: Any) -> Self:
        """Change parameters. Nothing changes if one is unknown or out of range."""
        if _own_names(self) or built_in_class(self) is None:
            parameters.initialise_anew(self, self.get_params(), params)
        else:
            _set_built_in_params(self, params)
        return self

    def value(self, t: ArrayLike) -> Floats:
        """The loss at each margin."""
        return _elementwise(_formula(self).values, t)

    def subgradient(self, t: ArrayLike) -> Floats:
        """The derivative at each margin or, at a kink, a value between the one-sided ones."""
        return _elementwise(_formula(self).slopes, t)

    @_Property
    def bounds(self) -> tuple[float, float]:
        """The closed range of the values."""
        return _shape(self).bounds

    @_Property
    def convex(self) -> bool:
        """Whether the loss is convex."""
        return _shape(self).convex

    @_Property
    def smooth(self) -> bool:
        """Whether the loss has a continuous derivative."""
        return _shape(self).smooth

    @_Property
    def kinks(self) -> tuple[float, ...]:
        """The margins at which the slope jumps, in ascending order."""
        return tuple(_shape(self).kinks)

    @_Property
    def jumps(self) -> tuple[float, ...]:
        """The margins at which the value jumps, in ascending order."""
        return () if is_custom(self) else tuple(_formula(self).jumps)

    @_Property
    def trainable(self) -> bool:
        """Whether `Trainer` can fit it. A user's loss that it cannot is refused with the cause."""
        return is_custom(self) or _formula(self).trainable

    @_Property
    def pairwise(self) -> bool:
        """Whether the margin is the difference of a positive and a negative row's scores."""
        return built_in_class(self) is not None and _formula(self).pairwise

    def __sklearn_clone__(self) -> Self:
        # Building it anew from its parameters would hide a method that was replaced on it.
        return copy(self)

    def __eq__(self, other: object) -> bool:
        same_kind = type(self) is type(other)
        return same_kind and parameters.are_equal(parameters.state(self), parameters.state(other))

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        shown = self.get_params() if is_custom(self) or built_in_params(self) else {}
        params = ", ".join(f"{name}={value!r}" for name, value in shown.items())
        return f"{type(self).__name__}({params})"


LossLike = str | Loss


def compiled(loss: LossLike) -> _core.Loss:
    """The Rust loss, with the parameters as they are now."""
    if isinstance(loss, str) and loss in CLASSES:
        return _core.Loss(loss, [])  # Binding the defaults in Python would slow a small fit.
    loss = get(loss)
    if not is_custom(loss):
        return _formula(loss)
    if loss.pairwise:
        raise ValueError(
            f"the loss {type(loss).__name__} cannot be trained: only the built-in 'auc' can be "
            "taken over pairs of rows"
        )
    return tabulated(loss, declared(loss, "kinks") or ())


def is_custom(loss: Loss) -> bool:
    """Whether its function is the user's own, and not a formula of the registry."""
    patched = any(method in vars(loss) for method in _METHODS)
    return patched or built_in_class(loss) is None or _overrides(type(loss))


def is_built_in(loss: object, name: str) -> bool:
    """Whether it is the registry's formula of this name, however it is spelt."""
    if isinstance(loss, str):
        return loss == name
    return isinstance(loss, CLASSES[name]) and not is_custom(loss)


def declared(loss: Loss, name: str) -> Any:
    """A property as the loss's author states it, or None if a user has left it to be measured."""
    inherited = name not in vars(loss) and isinstance(getattr(type(loss), name), _Property)
    if inherited and is_custom(loss):
        return None
    value = getattr(loss, name)
    return tuple(np.ravel(value).tolist()) if name in ("kinks", "jumps") else value


def built_in_class(loss: Loss) -> type[Loss] | None:
    """The class of the registry that it is or inherits from."""
    return next((cls for cls in type(loss).__mro__ if cls in CLASSES.values()), None)


def built_in_params(loss: Loss) -> dict[str, float]:
    """The parameters of that class which were given, to the object or by a subclass."""
    parent, known = built_in_class(loss), _built_in_signature(loss).parameters
    return {
        name: getattr(loss, name)
        for name in known
        if name in vars(loss) or getattr(type(loss), name) is not getattr(parent, name)
    }


def _overrides(cls: type[Loss]) -> bool:
    return any(getattr(cls, method) is not getattr(Loss, method) for method in _METHODS)


def _own_names(loss: Loss) -> list[str]:
    return parameters.own_names(loss) if is_custom(loss) else []


def _built_in_signature(loss: Loss) -> Signature:
    parent = built_in_class(loss)
    return Signature() if parent is None else parent.__signature__


def _set_built_in_params(loss: Loss, params: dict[str, Any]) -> None:
    if parent := built_in_class(loss):
        _compile(parent.name, params)
    vars(loss).update(params)


def _shape(loss: Loss) -> _core.Loss:
    """Where the properties come from. A user's `kinks` may build on them, so it is not read."""
    return tabulated(loss, ()) if is_custom(loss) else _formula(loss)


def _formula(loss: Loss) -> _core.Loss:
    """The built-in formula, which an overriding method may still reach through ``super()``."""
    if (parent := built_in_class(loss)) is None:
        raise ValueError(f"the loss {type(loss).__name__} must define both value and subgradient")
    return _compile(parent.name, built_in_params(loss))


def _compile(name: str, params: dict[str, Any]) -> _core.Loss:
    for key, value in params.items():
        if not isinstance(value, Real):
            raise ValueError(f"{key} must be a number, got {value!r}")
    return _core.Loss(name, list(params.items()))


def _elementwise(function: Callable[[Floats], Floats], t: ArrayLike) -> Floats:
    margins = np.require(np.asarray(t), np.float64, ["C", "A"])
    if np.isnan(margins).any():
        raise ValueError("the margins contain NaN")
    return function(margins.ravel()).reshape(np.shape(t))[()]


def _define(name: str, summary: str, params: list[tuple[str, float, str]]) -> type[Loss]:
    defaults = {key: value for key, value, _ in params}
    kinds = {False: Parameter.POSITIONAL_OR_KEYWORD, True: Parameter.KEYWORD_ONLY}
    signature = Signature(
        [Parameter(key, kinds[key == _STRETCH], default=value) for key, value in defaults.items()]
    )
    ranges = "".join(f"\n\n``{key}`` must be {requirement}." for key, _, requirement in params)
    namespace = {
        **defaults,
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
    if isinstance(loss, type) and issubclass(loss, Loss):
        raise ValueError(f"expected a loss, not its class: write {loss.__name__}()")
    if callable(loss):
        raise ValueError(
            f"unknown loss {loss!r}: a function is not enough; subclass quasisecant.losses.Loss, "
            "with the methods value and subgradient"
        )
    if not isinstance(loss, str) or loss not in CLASSES:
        raise ValueError(f"unknown loss {loss!r}; choose from {', '.join(CLASSES)}")
    return CLASSES[loss]()


def with_parameters(loss: Any, params: dict[str, Any]) -> Loss:
    """The loss with these parameters. It is copied if they change it, since others may hold it."""
    if isinstance(loss, Iterable) and not isinstance(loss, str):
        raise ValueError(
            f"loss__{next(iter(params))} needs a single loss, got {loss!r}; "
            "give each loss in the list its parameters, as in losses.Ramp(s=-0.5)"
        )
    single = get(loss)
    current = single.get_params()
    if all(name in current and current[name] is value for name, value in params.items()):
        return single
    return copy(single).set_params(**params)


def loss_list(loss: Any) -> list[LossLike]:
    """One loss or several, as a checked list."""
    several = isinstance(loss, Iterable) and not isinstance(loss, str)
    listed = list(loss) if several else [loss]
    if not listed:
        raise ValueError("the list of losses is empty")
    for each in listed:
        get(each)
    return listed
