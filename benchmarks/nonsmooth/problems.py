"""Twenty standard nonsmooth problems.

They come from the collections of Lukšan and Vlček and of Haarala, Miettinen and Mäkelä.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import hilbert

Vector = NDArray[np.float64]
Evaluation = tuple[float, Vector]
# A function of two variables, applied elementwise: its values and both partial derivatives.
Terms = tuple[Vector, Vector, Vector]

SOLVERS = ("quasisecant", "classic")
N = 50
HILBERT = hilbert(N)


@dataclass(frozen=True)
class Problem:
    """A function with its standard start, and its published values there and at the optimum."""

    name: str
    function: Callable[[Vector], Evaluation]
    x0: ArrayLike
    initial: float
    optimum: float

    def evaluate(self, x: ArrayLike) -> Evaluation:
        """The value and a subgradient. A distant probe may overflow, which the solver must bear."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.function(np.asarray(x, dtype=np.float64))

    def error(self, value: float) -> float:
        """|f − f*| / (1 + |f*|)."""
        return abs(value - self.optimum) / (1 + abs(self.optimum))


def chain(terms: Callable[[Vector, Vector], Terms]) -> Callable[[Vector], Evaluation]:
    """Sum a function of two variables over neighbours. With two unknowns, that is the function."""

    def function(x: Vector) -> Evaluation:
        values, da, db = terms(x[:-1], x[1:])
        return values.sum(), np.append(da, 0) + np.append(0, db)

    return function


def largest(*pieces: tuple[Vector, ArrayLike, ArrayLike]) -> Terms:
    active = np.argmax([piece[0] for piece in pieces], axis=0)
    values, da, db = (np.choose(active, part) for part in zip(*pieces, strict=True))
    return values, da, db


def cb_common(a: Vector, b: Vector) -> tuple[Terms, Terms]:
    e = 2 * np.exp(b - a)
    return ((2 - a) ** 2 + (2 - b) ** 2, 2 * a - 4, 2 * b - 4), (e, -e, e)


def cb2(a: Vector, b: Vector) -> Terms:
    return largest((a**2 + b**4, 2 * a, 4 * b**3), *cb_common(a, b))


def cb3_pieces(a: Vector, b: Vector) -> tuple[Terms, ...]:
    return (a**4 + b**2, 4 * a**3, 2 * b), *cb_common(a, b)


def cb3(a: Vector, b: Vector) -> Terms:
    return largest(*cb3_pieces(a, b))


def dem(a: Vector, b: Vector) -> Terms:
    return largest((5 * a + b, 5, 1), (b - 5 * a, -5, 1), (a**2 + b**2 + 4 * b, 2 * a, 2 * b + 4))


def ql(a: Vector, b: Vector) -> Terms:
    excess, da, db = largest((0 * a, 0, 0), (4 - 4 * a - b, -4, -1), (6 - a - 2 * b, -1, -2))
    return a**2 + b**2 + 10 * excess, 2 * a + 10 * da, 2 * b + 10 * db


def circle(a: Vector, b: Vector, inside: float, outside: float) -> Terms:
    """−a plus a multiple of r = a² + b² − 1 that changes on the unit circle."""
    r = a**2 + b**2 - 1
    factor = np.where(r > 0, outside, inside)
    return factor * r - a, 2 * factor * a - 1, 2 * factor * b


def lq(a: Vector, b: Vector) -> Terms:
    values, da, db = circle(a, b, 0, 1)
    return values - b, da, db - 1


def mifflin1(a: Vector, b: Vector) -> Terms:
    return circle(a, b, 0, 20)


def mifflin2(a: Vector, b: Vector) -> Terms:
    return circle(a, b, 0.25, 3.75)


def crescent_pieces(a: Vector, b: Vector) -> tuple[Terms, ...]:
    r = a**2 + (b - 1) ** 2 - 1
    return (b + r, 2 * a, 2 * b - 1), (b - r, -2 * a, 3 - 2 * b)


def crescent(a: Vector, b: Vector) -> Terms:
    return largest(*crescent_pieces(a, b))


def brown2(a: Vector, b: Vector) -> Terms:
    def power(u: Vector, v: Vector) -> Terms:
        value = abs(u) ** (v**2 + 1)
        log = np.log(np.where(u == 0, 1, abs(u)))
        return value, (v**2 + 1) * abs(u) ** (v**2) * np.sign(u), 2 * v * value * log

    (f, fa, fb), (g, gb, ga) = power(a, b), power(b, a)
    return f + g, fa + ga, fb + gb


def wolfe(x: Vector) -> Evaluation:
    a, b = x
    if a > abs(b):
        norm = np.hypot(3 * a, 4 * b)
        return 5 * norm, np.array([45 * a, 80 * b]) / norm
    left = min(a, 0)
    return 9 * a + 16 * abs(b) - left**9, np.array([9 - 9 * left**8, np.copysign(16, b)])


def rosen_suzuki(x: Vector) -> Evaluation:
    # Row 0 is the objective q, and the rest are the constraints. Each piece is q + 10 gᵢ.
    square = np.array([[1, 1, 2, 1], [1, 1, 1, 1], [1, 2, 1, 2], [1, 1, 1, 0]])
    linear = np.array([[-5, -5, -21, 7], [1, -1, 1, -1], [-1, 0, 0, -1], [2, -1, 0, -1]])
    mix = np.array([[1, 0, 0, 0], [1, 10, 0, 0], [1, 0, 10, 0], [1, 0, 0, 10]])
    values = mix @ (square @ x**2 + linear @ x - [0, 8, 10, 5])
    return values.max(), mix[values.argmax()] @ (2 * square * x + linear)


def maxl(x: Vector) -> Evaluation:
    return abs(x).max(), np.sign(x) * (np.arange(len(x)) == abs(x).argmax())


def maxq(x: Vector) -> Evaluation:
    value, subgradient = maxl(x)
    return value**2, 2 * value * subgradient


def goffin(x: Vector) -> Evaluation:
    return N * x.max() - x.sum(), N * (np.arange(N) == x.argmax()) - 1.0


def mxhilb(x: Vector) -> Evaluation:
    value, subgradient = maxl(HILBERT @ x)
    return value, subgradient @ HILBERT


def l1hilb(x: Vector) -> Evaluation:
    image = HILBERT @ x
    return abs(image).sum(), np.sign(image) @ HILBERT


SIGNED_INDICES = np.r_[1:11, -11:-21:-1]

PROBLEMS = (
    Problem("CB2", chain(cb2), (1, -0.1), 5.41, 1.9522245),
    Problem("CB3", chain(cb3), (2, 2), 20, 2),
    Problem("DEM", chain(dem), (1, 1), 6, -3),
    Problem("QL", chain(ql), (-1, 5), 56, 7.2),
    Problem("LQ", chain(lq), (-0.5, -0.5), 1, -np.sqrt(2)),
    Problem("Mifflin 1", chain(mifflin1), (0.8, 0.6), -0.8, -1),
    Problem("Mifflin 2", chain(mifflin2), (-1, -1), 4.75, -1),
    Problem("Crescent", chain(crescent), (-1.5, 2), 4.25, 0),
    Problem("Wolfe", wolfe, (3, 2), 60.207973, -8),
    Problem("Rosen-Suzuki", rosen_suzuki, np.zeros(4), 0, -44),
    Problem("Maxq", maxq, SIGNED_INDICES, 400, 0),
    Problem("Maxl", maxl, SIGNED_INDICES, 20, 0),
    Problem("Goffin", goffin, np.arange(1, N + 1) - 25.5, 1225, 0),
    Problem("MXHILB", mxhilb, np.ones(N), 4.4992053, 0),
    Problem("L1HILB", l1hilb, np.ones(N), 68.817218, 0),
    Problem("Chained LQ", chain(lq), np.full(N, -0.5), 49, -(N - 1) * np.sqrt(2)),
    Problem("Chained CB3 I", chain(cb3), np.full(N, 2), 980, 2 * (N - 1)),
    Problem("Chained Mifflin 2", chain(mifflin2), np.full(N, -1), 232.75, -34.795181),
    Problem("Chained Crescent II", chain(crescent), np.resize([-1.5, 2], N), 292.25, 0),
    Problem("Brown 2", chain(brown2), np.resize([-1, 1], N), 98, 0),
)
