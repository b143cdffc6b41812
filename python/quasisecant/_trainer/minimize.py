"""The quasisecant method for any Python function, in SciPy's manner."""

import warnings
from collections.abc import Callable
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult, OptimizeWarning

from quasisecant import _core
from quasisecant._data.types import Floats

# `tol` is relative to the value, or to this where the value is smaller.
_FLOOR = 1e-6
_MAXITER = 10_000
# The status and the message for each of the solver's reasons to stop.
_ENDINGS = {
    "converged": (0, "No descent of more than tol was found."),
    "limit": (1, "The iteration limit was reached; raise maxiter."),
    "unbounded": (2, "The function seems to have no lower bound."),
    "stalled": (3, "No step lowered the function as its subgradients predict; check jac."),
}
_HALTED = 99, "`callback` raised `StopIteration`."


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: Any = (),
    *,
    jac: Callable[..., ArrayLike] | bool,
    solver: str = "quasisecant",
    tol: float = 1e-8,
    maxiter: int | None = 10_000,
    callback: Callable[..., Any] | None = None,
    disp: bool = False,
    return_all: bool = False,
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
    maxiter : int or None
        The most accepted steps. None is the default.
    callback : callable
        Called after each step with ``x``, or with a result if its one parameter is named
        ``intermediate_result``. It may raise `StopIteration` to end the run.
    disp : bool
        Whether to print a summary, and to warn of a failure, as SciPy's methods do.
    return_all : bool
        Whether the result lists the start and each step's ``x`` as ``allvecs``.
    **unsupported
        Bounds and constraints are refused. Any other option is ignored, with a warning.

    Returns
    -------
    scipy.optimize.OptimizeResult
        With ``x``, ``fun``, ``jac``, ``nit``, ``nfev``, ``njev``, ``success``, ``status`` and
        ``message``. The status is 0 if it converged, 1 at `maxiter`, 2 if the function seems to
        have no lower bound, 3 if it stalled, and 99 if `callback` ended it.
    """
    _pass_over(unsupported)
    limit = _step_limit(maxiter)
    if jac is not True and not callable(jac):
        raise ValueError("jac must be a function that gives a subgradient, or True if fun does")
    start = np.atleast_1d(np.asarray(x0, dtype=np.float64))
    if start.ndim != 1 or start.size == 0 or not np.isfinite(start).all():
        raise ValueError("x0 must be a vector of finite numbers, and not empty")
    extra = args if isinstance(args, tuple) else (args,)
    wants_result = callback is not None and _takes_result(callback)
    evaluations, steps, halted, points = 0, 0, False, [start.copy()]

    def evaluate(x: Floats) -> tuple[float, Floats]:
        nonlocal evaluations
        evaluations += 1
        both = (fun(x.copy(), *extra), jac(x, *extra)) if callable(jac) else fun(x, *extra)
        if not isinstance(both, tuple) and np.isscalar(both):
            raise ValueError("with jac=True, fun must return the value and a subgradient")
        value, slope = both
        value = np.asarray(value)
        if value.size != 1:
            raise ValueError(f"fun must return one number, got shape {value.shape}")
        return float(value.item()), np.array(slope, dtype=np.float64).ravel()

    def stepped(x: Floats, value: float) -> bool:
        nonlocal steps, halted
        steps += 1
        if return_all:
            points.append(x.copy())
        try:
            if callback is not None and wants_result:
                callback(intermediate_result=_result(x=x, fun=value))
            elif callback is not None:
                callback(x)
        except StopIteration:
            halted = True
            return False
        return steps < limit

    x, value, slope, stop = _core.minimize(evaluate, stepped, start, solver, tol, _FLOOR)
    status, message = _HALTED if halted else _ENDINGS[stop]
    result = _result(
        x=x,
        fun=value,
        jac=slope,
        nit=steps,
        nfev=evaluations,
        njev=evaluations,
        success=status == 0,
        status=status,
        message=message,
    )
    if return_all:
        result["allvecs"] = points
    if disp:
        _display(result)
    return result


def _result(**fields: Any) -> OptimizeResult:
    """SciPy's stubs do not declare the keywords that the constructor takes."""
    result = OptimizeResult()
    for name, value in fields.items():
        result[name] = value
    return result


def _step_limit(maxiter: Any) -> float:
    """SciPy's methods also take None, and floats such as 1e4 and infinity."""
    if maxiter is None:
        return _MAXITER
    if not (isinstance(maxiter, Real) and float(maxiter) >= 1):
        raise ValueError(f"maxiter must be a number of at least 1, got {maxiter!r}")
    return float(maxiter)


def _pass_over(options: dict[str, Any]) -> None:
    """SciPy passes four further keywords to a custom method, whether or not the user gave them."""
    for name in "bounds", "constraints":
        value = options.pop(name, None)
        if value is not None and not (isinstance(value, tuple | list) and not value):
            raise ValueError(f"the quasisecant method does not support {name}")
    for name in "hess", "hessp":
        if options.pop(name, None) is not None:
            message = f"The quasisecant method does not use Hessian information ({name})."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
    if options:
        message = f"Unknown solver options: {', '.join(options)}"
        warnings.warn(message, OptimizeWarning, stacklevel=3)


def _display(result: OptimizeResult) -> None:
    if result["success"]:
        print(result["message"])
    else:
        warnings.warn(result["message"], OptimizeWarning, stacklevel=3)
    print(f"         Current function value: {result['fun']:g}")
    print(f"         Iterations: {result['nit']}")
    print(f"         Function evaluations: {result['nfev']}")


def _takes_result(callback: Callable[..., Any]) -> bool:
    try:
        return set(signature(callback).parameters) == {"intermediate_result"}
    except ValueError:  # Some built-in functions have no signature.
        return False
