"""The ten problems of Haarala, Miettinen and Mäkelä (2004), in any number of unknowns."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from benchmarks.nonsmooth import problems
from benchmarks.nonsmooth.problems import Evaluation, Problem, Terms, Vector, chain

# The two ends of the chain lower Mifflin 2's minimum by this much, as at n = 50.
MIFFLIN_ENDS = 0.147


def largest_sum(
    pieces: Callable[[Vector, Vector], tuple[Terms, ...]],
) -> Callable[[Vector], Evaluation]:
    """The largest of several sums over neighbours."""

    def function(x: Vector) -> Evaluation:
        values, da, db = max(pieces(x[:-1], x[1:]), key=lambda piece: piece[0].sum())
        return values.sum(), np.append(da, 0) + np.append(0, db)

    return function


def mxhilb(n: int) -> Callable[[Vector], Evaluation]:
    """A Hilbert matrix is constant along its antidiagonals, so its product is a convolution."""
    entries, size = 1 / np.arange(1, 2 * n), fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(entries, size)

    def function(x: Vector) -> Evaluation:
        image = fft.irfft(spectrum * fft.rfft(x[::-1], size), size)[n - 1 : 2 * n - 1]
        row = abs(image).argmax()
        return abs(image[row]), np.sign(image[row]) * entries[row : row + n]

    return function


def active_faces(x: Vector) -> Evaluation:
    (size, slope), total = problems.maxl(x), x.sum()
    if abs(total) >= size:
        size, slope = abs(total), np.full(len(x), np.sign(total))
    return np.log1p(size), slope / (1 + size)


def haarala(n: int) -> list[Problem]:
    """Their values at the start are not published for every n, and are left as NaN."""
    indices = np.arange(1.0, n + 1)
    ones, zigzag = np.ones(n), np.resize([-1.5, 2], n)
    table = {
        "MAXQ": (problems.maxq, np.where(indices <= n / 2, indices, -indices), 0),
        "MXHILB": (mxhilb(n), ones, 0),
        "Chained LQ": (chain(problems.lq), -0.5 * ones, -(n - 1) * np.sqrt(2)),
        "Chained CB3 I": (chain(problems.cb3), 2 * ones, 2 * (n - 1)),
        "Chained CB3 II": (largest_sum(problems.cb3_pieces), 2 * ones, 2 * (n - 1)),
        "Active faces": (active_faces, ones, 0),
        "Brown 2": (chain(problems.brown2), np.resize([-1.0, 1], n), 0),
        "Chained Mifflin 2": (
            chain(problems.mifflin2),
            -ones,
            -(n - 1) / np.sqrt(2) - MIFFLIN_ENDS,
        ),
        "Chained Crescent I": (largest_sum(problems.crescent_pieces), zigzag, 0),
        "Chained Crescent II": (chain(problems.crescent), zigzag, 0),
    }
    return [Problem(name, f, x0, np.nan, optimum) for name, (f, x0, optimum) in table.items()]
