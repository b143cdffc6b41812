"""The training objective as a function."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quasisecant import _core, losses
from quasisecant._data import matrix
from quasisecant._data.labels import label_array
from quasisecant._data.threads import thread_count
from quasisecant._data.types import Floats
from quasisecant._data.weights import sample_weights
from quasisecant.losses._loss import compiled


def objective(
    X: Any,
    y: ArrayLike,
    w: ArrayLike,
    b: ArrayLike,
    loss: str | losses.Loss = "ramp",
    lam: float = 1e-3,
    *,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> tuple[float, Floats, float]:
    """The weighted mean of ``V(y · (X w + b))`` plus ``lam · ‖w‖²``, in one pass over X.

    `loss`, `lam`, `sample_weight` and `n_jobs` are as for `Trainer`.

    Parameters
    ----------
    X : array or sparse matrix of shape (rows, columns)
    y : array of shape (rows,)
        The labels, each −1 or +1.
    w : array of shape (columns,)
        The weights. A binary `Trainer`'s ``coef_`` will do.
    b : float
        The intercept.

    Returns
    -------
    value, grad_w, grad_b
        The objective, and a subgradient with respect to w and b.
    """
    X, signs = matrix.checked(X), label_array(y)
    positive = signs == 1
    if signs.ndim != 1 or np.count_nonzero(positive) + np.count_nonzero(signs == -1) != len(signs):
        raise ValueError("y must be a vector that holds only -1 and +1")
    if np.size(b) != 1 or np.squeeze(w).ndim > 1:
        raise ValueError(
            f"w must be a vector and b a number, got shapes {np.shape(w)} and {np.shape(b)}"
        )
    weights = sample_weights(sample_weight, X.shape[0])
    data = matrix.buffers(X), positive.astype(np.uint32), 2, weights
    model = np.append(w, b).astype(np.float64)
    value, subgradient = _core.objective(data, compiled(loss), lam, model, thread_count(n_jobs))
    return value, subgradient[:-1], float(subgradient[-1])
