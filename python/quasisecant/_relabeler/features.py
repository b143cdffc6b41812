"""The rows as every model of a `Relabeler` sees them: on one scale, with far rows weighted down."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import assert_all_finite, gen_batches

from quasisecant import _core
from quasisecant._data import matrix
from quasisecant._data.columns import KeptColumns
from quasisecant._data.types import Floats, Indices, Mask
from quasisecant._trainer.model import LinearModel

# The entries of the sample on which each column's centre and spread are measured.
_ENTRIES, _FEWEST_ROWS = 500_000, 200
# Columns share a scale if the spreads of all but the narrowest tenth are within this factor of the
# median. Embeddings, pixels and TF-IDF do, and there a column's spread is information.
_ALIKE = 5.0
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
    """The user's X, or a copy of its `kept` columns less `shift` and divided by `scale`."""
    weights: Floats
    """The sample weights, with a mean of 1 over those that are positive, times the influence."""
    origin: Floats
    """A point amid the rows of a dense X, which keeps the digits of sums. Zero for a sparse X."""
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
        if not matrix.is_sparse(X):
            X = np.ascontiguousarray(X)  # Else every fit would copy it.
        counted = np.flatnonzero(weights)
        size = max(_FEWEST_ROWS, _ENTRIES * X.shape[0] // max(X.size, 1))
        rows = np.random.default_rng(0).choice(counted, min(size, len(counted)), replace=False)
        centre, spread = _centre_and_spread(X[np.sort(rows)].astype(np.float64))
        shift, scale = np.zeros_like(centre), np.ones_like(centre)
        if not _share_a_scale(spread):
            shift, scale, centre = centre, np.where(spread > 0, spread, _size(X)), shift
            X = _rescaled(X, shift, scale)
        plain = cls(X, weights / weights[counted].mean(), centre, kept, shift, scale, threads)
        return replace(plain, weights=plain.weights * plain._influence())

    def _influence(self) -> Floats:
        """A far row drags a mean by its distance, and a covariance by the square of that."""
        distances = self.squared_distances(self.origin, np.ones_like(self.origin))
        if not np.isfinite(distances).all():
            raise ValueError(f"row {np.argmax(distances)} of X is too large to square; rescale X")
        apart = distances[(self.weights > 0) & (distances > 0)]
        limit = _FAR * np.median(apart) if len(apart) else 1.0
        return np.asarray(np.maximum((limit / np.maximum(distances, limit)) ** 2, 1e-100))

    def take(self, rows: Indices) -> Self:
        """A copy of these rows."""
        return replace(self, X=self.X[rows], weights=self.weights[rows])

    def scores(self, discriminant: Discriminant) -> Floats:
        return LinearModel(*discriminant, np.empty(0), False).scores(self.X, self.threads)

    def cross_products(self, factors: Floats) -> Floats:
        """(X − origin)ᵀ · factors."""
        count = factors.shape[1]
        sums = _core.cross_products(self._centred(), np.ravel(factors), count)
        return sums.reshape(-1, count)[:-1]

    def gram(self) -> Floats:
        """The upper triangle of the weighted (X − origin)ᵀ · (X − origin)."""
        side = self.X.shape[1] + 1
        return _core.gram(self._centred(), self.weights).reshape(side, side)[:-1, :-1]

    def sums_of_squares(self) -> Floats:
        """The diagonal of `gram`."""
        if matrix.is_sparse(self.X):
            return np.asarray(self.weights @ self.X.astype(np.float64).power(2))
        sums = np.zeros(self.X.shape[1])
        for rows in gen_batches(len(self.X), _FEWEST_ROWS):
            sums += self.weights[rows] @ np.square(self.X[rows] - self.origin)
        return sums

    def squared_distances(self, point: Floats, scales: Floats) -> Floats:
        return _core.squared_distances(self._centred(), point - self.origin, scales)

    def _centred(self) -> "_core._Centred":
        return matrix.buffers(self.X), self.origin, self.threads

    def in_users_columns(self, discriminant: Discriminant) -> Discriminant:
        coef = discriminant.coef / self.scale
        intercept = discriminant.intercept - coef @ self.shift
        return Discriminant(coef if self.kept is None else self.kept.widen(coef), intercept)


def _centre_and_spread(sample: Any) -> tuple[Floats, Floats]:
    """Of a sparse column, zero and the root mean square of its entries: rare is not narrow."""
    columns = sample.shape[1]
    if matrix.is_sparse(sample):
        squares = np.bincount(sample.indices, sample.data**2, columns)
        counts = np.bincount(sample.indices, sample.data != 0, columns)
        return np.zeros(columns), np.sqrt(squares / np.maximum(counts, 1))
    low, high = np.quantile(sample, [0.01, 0.99], axis=0, method="nearest")
    # Clipping withstands outliers, but would make a rare indicator constant.
    clipped = np.where(low < high, np.clip(sample, low, high), sample)
    return clipped.mean(axis=0), np.where(np.ptp(clipped, axis=0) > 0, clipped.std(axis=0), 0)


def _share_a_scale(spread: Floats) -> bool:
    if not spread.any():
        return True
    low, middle, high = np.quantile(spread[spread > 0], [0.1, 0.5, 1], method="lower")
    return bool(middle <= _ALIKE * low and high <= _ALIKE * middle)


def _size(X: Any) -> Floats:
    """A scale for a column that the sample shows no spread in: its range, or 1."""
    high, low = X.max(axis=0), X.min(axis=0)
    if matrix.is_sparse(X):
        high, low = high.toarray().ravel(), low.toarray().ravel()
    return np.asarray(np.where(high > low, np.subtract(high, low, dtype=np.float64), 1.0))


def _rescaled(X: Any, shift: Floats, scale: Floats) -> Any:
    if matrix.is_sparse(X):
        return sparse.csr_array((X.data / scale[X.indices], X.indices, X.indptr), X.shape)
    scaled = np.empty(X.shape, np.promote_types(X.dtype, np.float32))
    np.subtract(X, shift, out=scaled)
    return np.divide(scaled, scale, out=scaled)
