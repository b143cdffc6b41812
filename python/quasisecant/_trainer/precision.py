"""Whether a model's scores survive rows that are rounded to float32.

The weights alone cannot tell: those of two timestamps that cancel look like any others. So a fit
notes the answer while it has the rows, for an export that has none.
"""

from math import ceil
from typing import Any

import numpy as np

from quasisecant._data.types import Floats
from quasisecant._trainer.model import LinearModel

# The largest change of a score, relative to its size, that counts as rounding and not as an error.
TOLERANCE = 1e-3
# Rounding that matters shows on most rows, so a few will do. Wide rows are fewer still.
_ROWS, _ENTRIES = 200, 1_000_000


def needs_float64(model: LinearModel, X: Any) -> bool:
    """X is checked, and has the columns of ``model.coef``."""
    if X.dtype != np.float64:
        return False
    rows = X[:: ceil(max(X.shape[0] / _ROWS, X.size / _ENTRIES))]
    with np.errstate(all="ignore"):  # A value beyond float32's range is one more difference.
        # One score at a time, since SciPy would copy the transposed weights of a wide model.
        exact, rounded = (
            np.column_stack([each @ coef for coef in model.coef]) + model.intercept
            for each in (rows, rows.astype(np.float32).astype(np.float64))
        )
        return differ(rounded, exact)


def differ(scores: Floats, exact: Floats) -> bool:
    """A strong penalty makes all scores small, and the allowance near 0 shrinks with them."""
    return not np.allclose(scores, exact, TOLERANCE, TOLERANCE * min(1.0, np.abs(exact).max()))
