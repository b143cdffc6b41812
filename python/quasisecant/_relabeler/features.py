"""The rows as every model of a `Relabeler` sees them: on one scale, with far rows weighted down."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, gen_batches

from quasisecant import _core
from quasisecant._data import matrix
from quasisecant._data.columns import KeptColumns
from quasisecant._data.scale import standardised
from quasisecant._data.types import Floats, Indices, Mask
from quasisecant._trainer.model import LinearModel

# The rows that are squared at a time.
_BLOCK = 200
# A row loses weight beyond this multiple of the median squared distance from the centre.
_FAR = 4.0


class Discriminant(NamedTuple):
    """A linear model with one score for each class, even for two."""

    coef: Floats
    intercept: Floats

    @classmethod
    def of(cls, model: LinearModel) -> Self:
        if len(model.coef) > 1:
            return cls(model.coef, model.intercept)
        halves = np.array([-0.5, 0.5])
        return cls(halves[:, None] * model.coef, halves * model.intercept)

    @classmethod
    def neutral(cls, classes: int, columns: int) -> Self:
        return cls(np.zeros((classes, columns)), np.zeros(classes))

    def take(self, present: Mask) -> "Discriminant":
        return Discriminant(self.coef[present], self.intercept[present])

    def widened(self, present: Mask) -> "Discriminant":
        """The inverse of `take`. An absent class gets the mean score of the others."""
        coef, intercept = Discriminant.neutral(len(present), self.coef.shape[1])
        coef[present], intercept[present] = self
        coef[~present], intercept[~present] = self.coef.mean(axis=0), self.intercept.mean()
        return Discriminant(coef, intercept)

    def times(self, factor: float) -> "Discriminant":
        return Discriminant(factor * self.coef, factor * self.intercept)

    def plus(self, other: "Discriminant") -> "Discriminant":
        return Discriminant(self.coef + other.coef, self.intercept + other.intercept)

    def as_model(self, classes: NDArray[Any]) -> LinearModel:
        coef, intercept = self
        if len(classes) == 2:
            return LinearModel(coef[1:] - coef[:1], intercept[1:] - intercept[:1], classes, False)
        return LinearModel(coef - coef.mean(axis=0), intercept - intercept.mean(), classes, False)


@dataclass(frozen=True)
class Features:
    X: Any
    """The `kept` columns of the user's X, less `shift` and divided by `scale`."""
    weights: Floats
    """The sample weights, with a mean of 1 over those that are positive, times the influence."""
    kept: KeptColumns | None
    shift: Floats
    scale: Floats
    threads: int

    @classmethod
    def of(cls, X: Any, weights: Floats, threads: int) -> Self:
        """From an X that has passed `matrix.checked`."""
        X = matrix.without_duplicates(X, threads)
        assert_all_finite(X, input_name="X")
        if (kept := KeptColumns.of(X)) is not None:
            X = kept.narrow(X)
        X, shift, scale = standardised(X, counted := np.flatnonzero(weights))
        plain = cls(X, weights / weights[counted].mean(), kept, shift, scale, threads)
        return plain

    def without_far_rows(self) -> Self:
        """With those rows weighted down."""
        return replace(self, weights=self.weights * self._influence())

    def _influence(self) -> Floats:
        """A far row drags a mean by its distance, and a covariance by the square of that."""
        distances = self.squared_distances(np.zeros_like(self.scale), np.ones_like(self.scale))
        apart = distances[(self.weights > 0) & (distances > 0)]
        limit = _FAR * np.median(apart) if len(apart) else 1.0
        return np.asarray(np.maximum((limit / np.maximum(distances, limit)) ** 2, 1e-100))

    def take(self, rows: Indices) -> Self:
        """A copy of these rows."""
        return replace(self, X=self.X[rows], weights=self.weights[rows])

    def scores(self, discriminant: Discriminant) -> Floats:
        return LinearModel(*discriminant, np.empty(0), False).scores(self.X, self.threads)

    def cross_products(self, factors: Floats) -> Floats:
        """Xᵀ · factors."""
        count = factors.shape[1]
        sums = _core.cross_products(self._centred(), np.ravel(factors), count)
        return sums.reshape(-1, count)[:-1]

    def gram(self) -> Floats:
        """The upper triangle of the weighted Xᵀ · X."""
        side = self.X.shape[1] + 1
        return _core.gram(self._centred(), self.weights).reshape(side, side)[:-1, :-1]

    def sums_of_squares(self) -> Floats:
        """The diagonal of `gram`."""
        if matrix.is_sparse(self.X):
            return np.asarray(self.weights @ self.X.astype(np.float64).power(2))
        sums = np.zeros(self.X.shape[1])
        for rows in gen_batches(len(self.X), _BLOCK):
            sums += self.weights[rows] @ np.square(self.X[rows], dtype=np.float64)
        return sums

    def squared_distances(self, point: Floats, scales: Floats) -> Floats:
        return _core.squared_distances(self._centred(), point, scales)

    def _centred(self) -> "_core._Centred":
        return matrix.buffers(self.X), np.zeros_like(self.scale), self.threads

    def in_users_columns(self, discriminant: Discriminant) -> Discriminant:
        coef = discriminant.coef / self.scale
        intercept = discriminant.intercept - coef @ self.shift
        return Discriminant(coef if self.kept is None else self.kept.widen(coef), intercept)
