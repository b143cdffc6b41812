"""The array types that the whole package speaks of."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
# Indices into the classes, with `NO_LABEL` for a row that has none.
Codes = NDArray[np.int32]
# One for each row. None weighs all alike.
Weights = Floats | None
# The names of a frame's columns, as in ``feature_names_in_``.
FeatureNames = NDArray[Any] | None
