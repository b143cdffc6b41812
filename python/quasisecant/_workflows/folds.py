"""How many folds a file gets, and whether copies share one. Files come sorted, so it shuffles."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from quasisecant._data import matrix
from quasisecant._data.folds import make_folds, require_known_classes, units_of
from quasisecant._data.threads import thread_count
from quasisecant._data.types import Indices
from quasisecant._display.messages import say
from quasisecant._encoder.categories import Category
from quasisecant._workflows.datasets import Training

# With fewer distinct rows than this, repeats are the nature of the data.
_FEW_DISTINCT = 20


class Folds(NamedTuple):
    plain: StratifiedKFold
    """The splitter for rows that do not repeat. A model file can hold it."""
    cv: Any
    groups: Indices | None

    @staticmethod
    def most(data: Training) -> int:
        """The most folds of which each can hold two classes."""
        return _second_largest(data.targets.codes)

    @classmethod
    def of(cls, data: Training, wanted: int) -> Self:
        if (count := min(cls.most(data), wanted)) < 2:
            raise ValueError(
                "cross-validation needs two classes of two rows or more; train can do without it, "
                "given --lam"
            )
        plain, codes = StratifiedKFold(count, shuffle=True, random_state=0), data.targets.codes
        units = units_of(matrix.checked(data.X), None, thread_count(None))
        if data.groups is not None:
            return cls._of_groups(data, count, len(np.unique(units)))
        if not (repeats := len(codes) - len(first := np.unique(units, True)[1])):
            return cls(plain, plain, None)
        count_of = "1 row repeats" if repeats == 1 else f"{repeats:,} rows repeat"
        if repeat_by_nature(data, len(first)) or _second_largest(codes[first]) < count:
            say(f"{count_of} an earlier one, as the columns allow few distinct rows.")
            return cls(plain, plain, None)
        say(f"{count_of} an earlier one. Copies stay in one fold.")
        return cls(plain, make_folds(count, data.X, codes, units=units), units)

    @classmethod
    def _of_groups(cls, data: Training, wanted: int, distinct: int) -> Self:
        units = data.groups
        if not repeat_by_nature(data, distinct):
            units = units_of(matrix.checked(data.X), data.groups, thread_count(None))
        if len(folds := make_folds(wanted, data.X, data.targets.codes, units=units)) < 2:
            raise ValueError("all rows are in one group, or copies join the groups; see --group")
        require_known_classes(folds, data.targets.codes, np.ones(len(data.rows)))
        say("The rows of each group stay in one fold.")
        return cls(StratifiedKFold(len(folds), shuffle=True, random_state=0), folds, units)


def repeat_by_nature(data: Training, distinct: int) -> bool:
    """If one category nearly decides the row, holding out its copies would hide its level."""
    columns = data.columns
    levels = max((column.width for column in columns if isinstance(column, Category)), default=0)
    numbers = sum(column.width for column in columns if not isinstance(column, Category))
    return distinct < _FEW_DISTINCT or (distinct <= 2 * levels and numbers < levels / 4)


def _second_largest(codes: NDArray[Any]) -> int:
    return int(np.sort(np.bincount(codes, minlength=2))[-2])
