"""A method that an estimator has only under some parameters."""

from collections.abc import Callable
from functools import partial, wraps
from types import MethodType
from typing import Any


class _OptionalMethod:
    def __init__(self, check: Callable[[Any], object], method: Callable[..., Any]) -> None:
        @wraps(method)
        def checked(estimator: Any, *args: Any, **kwargs: Any) -> Any:
            check(estimator)
            return method(estimator, *args, **kwargs)

        self._check, self._method = check, checked

    def __get__(self, estimator: Any, owner: type | None = None) -> Callable[..., Any]:
        if estimator is None:
            return self._method
        self._check(estimator)
        return MethodType(self._method, estimator)


def available_if(check: Callable[[Any], object]) -> Callable[[Callable[..., Any]], Any]:
    """As scikit-learn's decorator, but the user sees the AttributeError that `check` raises."""
    return partial(_OptionalMethod, check)
