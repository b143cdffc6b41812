"""The quasisecant method for any Python function, in SciPy's manner."""

from collections.abc import Callable
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import OptimizeResult

from quasisecant import _core

# `tol` is relative to the value, or to this where the value is smaller.
_FLOOR = 1e-6
_CONVERGED = 0, "No descent of more than tol was found."
_LIMIT = 1, "The iteration limit was reached; raise maxiter."
_UNBOUNDED = 2, "The function seems to have no lower bound."
_HALTED = 99, "`callback` raised `StopIteration`."


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: Any = (),
    *,
    jac: Callable[..., ArrayLike] | bool,
    solver: str = "quasisecant",
    tol: float = 1e-8,
    maxiter: int = 10_000,
    callback: Callable[..., Any] | None = None,
    **unsupported: Any,
) -> OptimizeResult:
    """Minimise a locally Lipschitz function, which need be neither smooth nor convex.

    It also serves as the ``method`` of `scipy.optimize.minimize`, without bounds or constraints.

    Parameters
    ----------
    fun : callable
        ``fun(x, *args)`` gives the value. One that is not finite rejects the point.
    x0 : array of shape (n,)
    args : tuple
    jac : callable or True
        ``jac(x, *args)`` gives a subgradient. With True, `fun` returns it after the value.
    solver : {"quasisecant", "classic"}
        The variable-metric form, or the method as published.
    tol : float
        The relative gap in the value to aim at. For "classic", the norm that counts as zero.
    maxiter : int
        The most accepted steps.
    callback : callable
        Called after each step with ``x``, or with a result if its one parameter is named
        ``intermediate_result``. It may raise `StopIteration` to end the run.

    Returns
    -------
    scipy.optimize.OptimizeResult
        With ``x``, ``fun``, ``jac``, ``nit``, ``nfev``, ``njev``, ``success``, ``status`` and
        ``message``.
    """
    _refuse(unsupported)
    if jac is not True and not callable(jac):
        raise ValueError("jac must be a function that gives a subgradient, or True if fun does")
    if not isinstance(maxiter, Integral) or maxiter < 1:
        raise ValueError(f"maxiter must be an integer of at least 1, got {maxiter!r}")
    start = np.atleast_1d(np.asarray(x0, dtype=np.float64))
    if start.ndim != 1 or start.size == 0 or not np.isfinite(start).all():
        raise ValueError("x0 must be a vector of finite numbers, and not empty")
    extra = args if isinstance(args, tuple) else (args,)
    wants_result = callback is not None and _takes_result(callback)
    evaluations, steps, ending = 0, 0, _UNBOUNDED

    def evaluate(x: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        nonlocal evaluations
        evaluations += 1
        both = (fun(x.copy(), *extra), jac(x, *extra)) if callable(jac) else fun(x, *extra)
        if np.isscalar(both):
            raise ValueError("with jac=True, fun must return the value and a subgradient")
        value, slope = both
        if np.size(value) != 1:
            raise ValueError(f"fun must return one number, got shape {np.shape(value)}")
        return float(np.asarray(value).item()), np.array(slope, dtype=np.float64).ravel()

    def stepped(x: NDArray[np.float64], value: float) -> bool:
        nonlocal steps, ending
        steps += 1
        try:
            if callback is not None and wants_result:
                callback(intermediate_result=OptimizeResult(x=x, fun=value))
            elif callback is not None:
                callback(x)
        except StopIteration:
            ending = _HALTED
            return False
        if steps >= maxiter:
            ending = _LIMIT
        return steps < maxiter

    x, value, slope, stop = _core.minimize(evaluate, stepped, start.tolist(), solver, tol, _FLOOR)
    success = stop == "converged"
    status, message = _CONVERGED if success else ending
    return OptimizeResult(
        x=x,
        fun=value,
        jac=slope,
        nit=steps,
        nfev=evaluations,
        njev=evaluations,
        success=success,
        status=status,
        message=message,
    )


def _refuse(options: dict[str, Any]) -> None:
    """SciPy passes four further keywords to a custom method, whether or not the user gave them."""
    for name, value in options.items():
        if name not in ("hess", "hessp", "bounds", "constraints"):
            raise TypeError(f"minimize() got an unexpected keyword argument {name!r}")
        if value is not None and not (isinstance(value, tuple | list) and not value):
            raise ValueError(f"the quasisecant method does not support {name}")


def _takes_result(callback: Callable[..., Any]) -> bool:
    try:
        return set(signature(callback).parameters) == {"intermediate_result"}
    except ValueError:  # Some built-in functions have no signature.
        return False
