"""From a user's X to buffers that the Rust passes can read, without a copy where possible."""

from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from quasisecant import _core
from quasisecant._data.types import FeatureNames

if TYPE_CHECKING:
    from quasisecant._core import _Matrix


# The types that the passes read, of a sparse matrix and of an array. Others become the first.
_SPARSE_TYPES = [np.float64, np.float32]
_DENSE_TYPES = [*_SPARSE_TYPES, np.float16, np.int8, np.uint8, np.bool_]


def is_sparse(X: Any) -> bool:
    """SciPy's test, without narrowing the type to a base class that has no members."""
    return sparse.issparse(X)


def checked(X: Any, estimator: Any = None) -> Any:
    """X as an array or CSR matrix, with the columns of `estimator` if one is given.

    An array may be float16, a byte type or bool, so widen its values before any arithmetic.
    The passes themselves find values that are not finite.
    """
    if _is_ready(X, estimator):
        return X
    _require_column_order(X, estimator)
    return _converted(X, estimator, reset=False)


def _is_ready(X: Any, estimator: Any) -> bool:
    """Whether scikit-learn's checks would hand X back. They cost far more than scoring one row."""
    if type(X) not in (np.ndarray, sparse.csr_array, sparse.csr_matrix) or X.ndim != 2:
        return False
    fits = X.shape[0] > 0 and X.shape[1] == getattr(estimator, "n_features_in_", None)
    return bool(fits and X.dtype in _SPARSE_TYPES and feature_names(estimator) is None)


def checked_for_fit(X: Any, estimator: Any) -> tuple[Any, FeatureNames]:
    """X as `checked` gives it, and the names of its columns."""
    # scikit-learn records the columns as it checks them, and the fit may yet be refused.
    scratch = copy(estimator)
    return _converted(X, scratch, reset=True), _new_names(scratch, estimator)


def feature_names(estimator: Any) -> FeatureNames:
    return getattr(estimator, "feature_names_in_", None)


def column_names(X: Any, estimator: Any) -> FeatureNames:
    """The names that `checked_for_fit` would give, without a look at the values."""
    scratch = copy(estimator)
    validate_data(scratch, X, reset=True, skip_check_array=True)
    return _new_names(scratch, estimator)


def _new_names(scratch: Any, estimator: Any) -> FeatureNames:
    """The names that `scratch` has recorded. A warm start needs those of the last fit."""
    given, fitted = feature_names(scratch), feature_names(estimator)
    warm = getattr(estimator, "warm_start", False)
    if not warm or given is None or fitted is None or len(given) != len(fitted):
        return given
    if moved := _moved(list(given), list(fitted)):
        raise ValueError(
            f"warm_start needs the feature names of the last fit, in the same order.\n{moved}"
        )
    return given


def require_columns(X: Any, estimator: Any) -> None:
    """Hold the number and the names of the columns to those of the fit."""
    _require_column_order(X, estimator)
    validate_data(estimator, X, reset=False, skip_check_array=True)


def _converted(X: Any, estimator: Any, *, reset: bool) -> Any:
    if is_sparse(X) and X.format == "csc":
        # SciPy's conversion trusts the indices, and would write out of bounds.
        type(X)((X.data, X.indices, X.indptr), shape=X.shape).check_format(full_check=True)
    types = [*_DENSE_TYPES, np.int16, np.uint16] if is_sparse(X) else _DENSE_TYPES
    options: dict[str, Any] = {"accept_sparse": "csr", "dtype": types, "ensure_all_finite": False}
    try:
        if estimator is None:
            X = check_array(X, input_name="X", **options)
        else:
            X = validate_data(estimator, X, reset=reset, **options)
    except TypeError as error:
        if "NAType" not in str(error):
            raise
        raise ValueError("X contains pandas' NA, which like NaN cannot be used") from error
    return as_sparse(X) if is_sparse(X) and X.dtype not in _SPARSE_TYPES else X


def as_sparse(X: Any) -> Any:
    """A `checked` matrix as CSR. Narrow values become float32, which holds them exactly."""
    wide = np.promote_types(X.dtype, np.float32)
    if not is_sparse(X):
        return sparse.csr_array(X.astype(wide, copy=False))
    return sparse.csr_array((X.data.astype(wide, copy=False), X.indices, X.indptr), X.shape)


def with_scaled_columns(X: Any, factors: NDArray[Any]) -> Any:
    """A copy of a `checked` matrix of floats, with each column times its factor."""
    factors = factors.astype(X.dtype)
    if not is_sparse(X):
        return X * factors
    return sparse.csr_array((X.data * factors[X.indices], X.indices, X.indptr), X.shape)


def header(table: Any) -> list[Any]:
    """The names of a frame's columns. Anything else has none."""
    # The `columns` of an Arrow table are its values.
    is_arrow = hasattr(type(table), "column_names")
    return list(table.column_names if is_arrow else getattr(table, "columns", ()))


def _require_column_order(X: Any, estimator: Any) -> None:
    """Name reordered columns, which scikit-learn's own check does not."""
    if (names := feature_names(estimator)) is None:
        return
    fitted, given = list(names), header(X)
    if fitted != given and len(fitted) == len(given) and set(fitted) == set(given):
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            "Feature names must be in the same order as they were in fit.\n" + _moved(given, fitted)
        )


def _moved(given: list[Any], fitted: list[Any]) -> str:
    """A line for each of the first few columns whose names differ."""
    moved = [(name, other) for name, other in zip(given, fitted, strict=True) if name != other]
    return "\n".join(f"- {name} stands where {other} stood" for name, other in moved[:10])


def buffers(X: Any) -> "_Matrix":
    """The aligned buffers of a `checked` matrix."""
    if not is_sparse(X):
        whole_strides = all(stride % X.itemsize == 0 for stride in X.strides)
        dense: NDArray[Any] = X if X.flags.aligned and whole_strides else X.copy()
        return dense.view(np.uint8) if dense.dtype == np.bool_ else dense
    if len(X.indptr) != X.shape[0] + 1:
        raise ValueError(f"the sparse matrix has {X.shape[0]} rows but {len(X.indptr)} in indptr")
    index = np.int32 if X.indices.dtype == X.indptr.dtype == np.int32 else np.int64
    pattern = (
        np.require(X.indices, index, ["C", "A"]),
        np.require(X.indptr, index, ["C", "A"]),
        X.shape[1],
    )
    return np.require(X.data, requirements=["C", "A"]), pattern


def without_duplicates(X: Any, threads: int) -> Any:
    """A `checked` matrix, or a copy in which its repeated sparse entries are added up."""
    if is_sparse(X) and _core.has_duplicates(buffers(X), threads):
        X = X.copy()
        X.sum_duplicates()
    return X
