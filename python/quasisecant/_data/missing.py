"""What counts as a missing label or cell."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.types import Mask

# The code of a row without a label.
NO_LABEL = -1
# How a file spells a missing value, in lower case.
MISSING_TEXTS = frozenset({"", "?", "na", "n/a", "nan", "null"})
# How spreadsheets, SQL dumps and SAS do. A model lists those of these that it was trained under.
EXPORTED_MARKS = frozenset(
    {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "\\n", "."}
)


def is_missing(value: Any) -> bool:
    """Whether it is None, NaN, NaT or pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA is neither equal nor unequal to itself.
        return True
    except ValueError:  # An array.
        return False


def find_missing(cells: Any) -> tuple[NDArray[Any], Mask]:
    """Labels of any shape as an array, and which of them are missing or masked."""
    values: NDArray[Any] = np.asarray(cells)
    if values.dtype.kind in "UST" and not isinstance(cells, np.ndarray):
        values = np.asarray(cells, dtype=object)  # Beside text, NumPy would spell NaN as "nan".
    if values.dtype.kind not in "OT":
        missing = np.asarray(values != values)
    elif set(map(type, values.flat)) == {str}:
        missing = np.zeros(values.shape, bool)
    else:
        missing = np.fromiter(map(is_missing, values.flat), bool).reshape(values.shape)
    return values, missing | np.ma.getmask(cells)
