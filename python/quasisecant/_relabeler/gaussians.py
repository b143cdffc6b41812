"""Gaussian classes with one shrunk covariance, which make a linear model of the classes' shape."""

import numpy as np

from quasisecant._data.matrix import is_sparse
from quasisecant._data.types import Floats
from quasisecant._relabeler.features import Discriminant, Features
from quasisecant._relabeler.rowwise import class_sums
from quasisecant._trainer import memory

# The share of the covariance that is replaced by its mean variance. More follows the wide
# directions, in which classes form clusters, and less follows the labels.
_SHRINKAGE = 0.4
# With more columns than these, the covariance is taken to be diagonal. The first is for rows of
# which more than the share `_FULL` is not zero.
_MOST_FULL, _MOST_SPARSE, _FULL = 3072, 1024, 0.1
# Every class has this much weight beyond its rows', so that an empty one has a mean.
_SEED = 1e-3


def log_shares(sizes: Floats) -> Floats:
    return np.asarray(np.log((sizes + _SEED) / (sizes + _SEED).sum()))


class Gaussians:
    """The covariance of all rows is decomposed once. That within classes differs by a low rank."""

    def __init__(self, features: Features) -> None:
        self.features = features
        weights, columns = features.weights, features.X.shape[1]
        self._mean = features.cross_products(weights[:, None])[:, 0] / weights.sum()
        self._axes: Floats | None = None
        entries = features.X.nnz if is_sparse(features.X) else np.count_nonzero(features.X)
        is_full = entries > _FULL * len(weights) * columns
        if columns <= (_MOST_FULL if is_full else _MOST_SPARSE):
            memory.require_covariance(columns)
            covariance = features.gram() / weights.sum() - np.outer(self._mean, self._mean)
            variances, self._axes = np.linalg.eigh(covariance, "U")
        else:
            variances = features.sums_of_squares() / weights.sum() - self._mean**2
        variances = np.maximum(variances, 0)
        self.spread = float(variances.sum()) or 1.0
        """The mean squared distance of a row from the mean."""
        self._precisions = 1 / ((1 - _SHRINKAGE) * variances + _SHRINKAGE * self.spread / columns)
        self._dimensions = float(variances @ self._precisions)
        self._distances: Floats | None = None
        if self._axes is None:
            self._distances = features.squared_distances(self._mean, self._precisions)

    def own_scores(self, mass: Floats, temperature: float) -> Floats | float:
        """What each row adds to its own scores, to first order, through the class means.

        It is worked out for wide rows only, where it would make every label confirm itself.
        """
        if self._distances is None:
            return 0.0
        return np.asarray(
            mass / (class_sums(mass) + _SEED) * self._distances[:, None] / temperature
        )

    def fit(
        self, shares: Floats, temperature: float, emphasis: Floats | None = None
    ) -> Discriminant:
        """The model of rows with these class shares. `emphasis` weighs them in the class means.

        Rows are not Gaussian, so the log likelihoods are too sure, and are divided by
        `temperature`.
        """
        plain = shares * self.features.weights[:, None]
        mass = plain if emphasis is None else plain * emphasis[:, None]
        # Both sets of means come from one pass.
        sizes, means = self._means(plain if emphasis is None else np.hstack([plain, mass]))
        count = shares.shape[1]
        plain_sizes, plain_means = sizes[:count], means[:, :count]
        sizes, means = sizes[-count:], means[:, -count:]
        solved = self._precisions[:, None] * means
        if self._axes is not None:
            # Woodbury's identity takes the covariance between the classes out of that of all rows.
            total = self.features.weights.sum()
            between = plain_means * np.sqrt((1 - _SHRINKAGE) * plain_sizes / total)
            scaled = self._precisions[:, None] * between
            inner = np.eye(len(sizes)) - between.T @ scaled
            solved += scaled @ np.linalg.solve(inner, between.T @ solved)
        coef = (solved if self._axes is None else self._axes @ solved).T
        # The error in a mean of few rows adds to its distance from every new row. Left in, it
        # would shut out the small classes.
        error = self._dimensions * np.einsum("ik,ik->k", mass, mass) / sizes**2
        intercept = 0.5 * (error - (means * solved).sum(axis=0))
        intercept -= coef @ self._mean
        return Discriminant(
            coef / temperature, intercept / temperature + log_shares(class_sums(mass))
        )

    def _means(self, mass: Floats) -> tuple[Floats, Floats]:
        """Each class's weight, and as a column its mean less that of all rows, along the axes."""
        sizes = class_sums(mass)
        sums = self.features.cross_products(mass) - np.outer(self._mean, sizes)
        sizes = sizes + _SEED
        return sizes, (sums if self._axes is None else self._axes.T @ sums) / sizes
