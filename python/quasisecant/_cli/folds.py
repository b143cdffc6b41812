"""The folds of the command line. They are shuffled, because files come sorted."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from quasisecant._cli.datasets import Training
from quasisecant._cli.messages import say
from quasisecant._data import matrix
from quasisecant._data.threads import thread_count
from quasisecant._encoding.categories import Category
from quasisecant._selection import copies

# With fewer distinct rows than this, repeats are the nature of the data.
_FEW_PATTERNS = 20


class Folds(NamedTuple):
    plain: StratifiedKFold
    """The splitter for rows that do not repeat. A model file can hold it."""
    cv: Any
    groups: NDArray[np.intp] | None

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
        patterns = _patterns(data)
        if not (repeats := len(codes) - len(first := np.unique(patterns, True)[1])):
            return cls(plain, plain, None)
        count_of = "1 row repeats" if repeats == 1 else f"{repeats:,} rows repeat"
        if _repeat_by_nature(data, len(first)) or _second_largest(codes[first]) < count:
            say(f"{count_of} an earlier one, as the columns allow few distinct rows.")
            return cls(plain, plain, None)
        say(f"{count_of} an earlier one. Copies stay in one fold.")
        fold_of = copies.deal(patterns, codes, count, seed=0)
        cv = [(np.flatnonzero(fold_of != i), np.flatnonzero(fold_of == i)) for i in range(count)]
        return cls(plain, cv, patterns)


def _patterns(data: Training) -> NDArray[np.intp]:
    return copies.patterns(matrix.checked(data.X), np.zeros(data.X.shape[1]), thread_count(None))


def _repeat_by_nature(data: Training, distinct: int) -> bool:
    """If one category nearly decides the row, holding out its copies would hide its level."""
    columns = data.columns
    levels = max((column.width for column in columns if isinstance(column, Category)), default=0)
    numbers = sum(column.width for column in columns if not isinstance(column, Category))
    return distinct < _FEW_PATTERNS or (distinct <= 2 * levels and numbers < levels / 4)


def _second_largest(codes: NDArray[Any]) -> int:
    return int(np.sort(np.bincount(codes, minlength=2))[-2])
