"""BFGS and L-BFGS with a weak Wolfe search, which Lewis and Overton (2013) apply to kinks."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.linalg import blas

from benchmarks.nonsmooth.problems import Evaluation, Vector

# Wolfe's c₁ and c₂, and the trials after which a search has failed.
SUFFICIENT, CURVATURE, TRIALS = 1e-4, 0.5, 60
PAIRS = 10


class InverseHessian(Protocol):
    def apply(self, vector: Vector) -> Vector: ...
    def update(self, step: Vector, change: Vector) -> None: ...


class Bfgs:
    """The whole matrix, of which BLAS keeps one triangle. The first pair sets its scale."""

    def __init__(self) -> None:
        self.matrix: Vector | None = None

    def apply(self, vector: Vector) -> Vector:
        if self.matrix is None:
            return vector / np.linalg.norm(vector)
        return np.asarray(blas.dsymv(1.0, self.matrix, vector))

    def update(self, step: Vector, change: Vector) -> None:
        curvature = step @ change
        if self.matrix is None:
            self.matrix = np.eye(len(step), order="F") * (curvature / (change @ change))
        image = self.apply(change) / curvature
        other = 0.5 * (1 + image @ change) / curvature * step - image
        blas.dsyr2(1.0, step, other, a=self.matrix, overwrite_a=True)


class Lbfgs:
    """The latest pairs, over the identity. If it `rescales`, each pair sets that one's scale."""

    def __init__(self, rescales: bool) -> None:
        self.pairs: deque[tuple[Vector, Vector, float]] = deque(maxlen=PAIRS)
        self.rescales, self.scale = rescales, 1.0

    def apply(self, vector: Vector) -> Vector:
        if not self.pairs:
            return vector / np.linalg.norm(vector)
        result, factors = vector.copy(), []
        for step, change, curvature in reversed(self.pairs):
            factors.append(step @ result / curvature)
            result -= factors[-1] * change
        result *= self.scale
        for (step, change, curvature), factor in zip(self.pairs, reversed(factors), strict=True):
            result += (factor - change @ result / curvature) * step
        return result

    def update(self, step: Vector, change: Vector) -> None:
        if self.rescales or not self.pairs:
            self.scale = step @ change / (change @ change)
        self.pairs.append((step, change, step @ change))


def descend(function: Callable[[Vector], Evaluation], x: Vector, inverse: InverseHessian) -> None:
    """Steps until a search fails. The caller learns of the progress through `function`."""
    value, gradient = function(x)
    while (slope := gradient @ (direction := -inverse.apply(gradient))) < 0:
        low, length, high = 0.0, 1.0, np.inf
        for _ in range(TRIALS):
            new_value, new_gradient = function(x + length * direction)
            if not new_value < value + SUFFICIENT * length * slope:
                high = length
            elif new_gradient @ direction < CURVATURE * slope:
                low = length
            else:
                break
            length = 2 * low if high == np.inf else (low + high) / 2
        else:
            return
        inverse.update(length * direction, new_gradient - gradient)
        x, value, gradient = x + length * direction, new_value, new_gradient
