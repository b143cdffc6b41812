"""A linear model, apart from any estimator."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite

from quasisecant import _core
from quasisecant._data import matrix
from quasisecant._data.columns import KeptColumns
from quasisecant._data.types import Floats, Indices


class Layout(NamedTuple):
    """What a model and its data must agree on."""

    classes: NDArray[Any]
    columns: int
    multilabel: bool
    kept: KeptColumns | None = None
    """The columns that are solved for, if not all."""

    @property
    def scores(self) -> int:
        return 1 if len(self.classes) == 2 and not self.multilabel else len(self.classes)

    @property
    def solved_columns(self) -> int:
        return self.columns if self.kept is None else len(self.kept.indices)

    @property
    def unknowns(self) -> int:
        """The weights and intercepts that are solved for together."""
        return (1 if self.multilabel else self.scores) * (self.solved_columns + 1)


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Two classes have one score. Otherwise each class, or each label, has its own."""

    coef: Floats
    """Of shape (scores, columns), C-contiguous and read-only."""
    intercept: Floats
    """Of shape (scores,), and read-only."""
    classes: NDArray[Any]
    multilabel: bool
    kept: KeptColumns | None = None
    """If given, `coef` holds these columns only, and all other weights are 0."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "coef", _read_only(self.coef))
        object.__setattr__(self, "intercept", _read_only(self.intercept).ravel())

    def new_coef(self) -> Floats:
        """The weights of all columns, in an array of their own."""
        return self.coef.copy() if self.kept is None else self.kept.widen(self.coef)

    def without(self, columns: Indices | None) -> "LinearModel":
        """With weights of 0 for these columns."""
        if columns is None or not len(columns):
            return self
        (coef := self.new_coef())[:, columns] = 0
        return LinearModel(coef, self.intercept, self.classes, self.multilabel)

    def widened(self, columns: int) -> "LinearModel":
        """With weights of 0 for further columns, up to so many in all."""
        coef = self.new_coef()
        coef = np.pad(coef, [(0, 0), (0, columns - coef.shape[1])])
        return LinearModel(coef, self.intercept, self.classes, self.multilabel)

    def narrow(self, kept: KeptColumns | None) -> "LinearModel":
        """The model of a matrix that has only these columns. None is all of them."""
        coef = self.coef
        if kept is not self.kept:
            coef = coef if self.kept is None else self.new_coef()
            coef = coef if kept is None else coef.take(kept.indices, axis=1)
        return LinearModel(coef, self.intercept, self.classes, self.multilabel)

    def scores(self, X: Any, threads: int) -> Floats:
        """For a checked X: of shape (rows,) if there is one score, and else (rows, scores)."""
        scores = np.empty((X.shape[0], len(self.coef)))
        coef = self.coef if self.kept is None else self.new_coef()
        _core.scores(matrix.buffers(X), coef, self.intercept, scores.ravel(), threads)
        if not np.isfinite(scores).all():
            assert_all_finite(X, input_name="X")
            raise ValueError(
                "the scores overflow: X holds values far larger than the model has seen"
            )
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def decide(self, scores: Floats) -> NDArray[Any]:
        return decide(scores, self.classes, self.multilabel)


def decide(scores: Floats, classes: NDArray[Any], multilabel: bool) -> NDArray[Any]:
    """The class that each row's scores pick or, if multilabel, a 0/1 column for each label."""
    return (scores > 0).astype(np.int64) if multilabel else classes.take(winners(scores))


def winners(scores: Floats) -> Indices:
    """The index of the class that each row's scores pick."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def _read_only(values: NDArray[Any]) -> Floats:
    """A view, so that the caller's own array stays writable."""
    view = np.ascontiguousarray(values, np.float64).view()
    view.setflags(write=False)
    return view
