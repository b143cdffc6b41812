"""A conic program, in the form that Clarabel solves."""

import clarabel
import numpy as np
from scipy import sparse

# An expression is a row of this many coefficients: a constant, and then one for each variable.
_WIDTH = 2**18
_NO_SOLUTION = "PrimalInfeasible", "DualInfeasible", "NumericalError", "InsufficientProgress"


class Program:
    """Its methods take and give sparse arrays, in which each row is an affine expression."""

    def __init__(self):
        self._used, self._constraints, self._cones = 1, [], []
        self._linear, self._squares = np.zeros(_WIDTH), np.zeros(_WIDTH)

    def variables(self, count):
        self._used += count
        return _picking(np.arange(self._used - count, self._used))

    def ones(self, count):
        return _picking(np.zeros(count, int))

    def add_linear(self, weights, variables):
        self._linear[variables.indices] += weights

    def add_squares(self, weights, variables):
        self._squares[variables.indices] += weights

    def zero(self, expressions):
        self._constraints.append(expressions)
        self._cones.append(clarabel.ZeroConeT(expressions.shape[0]))

    def nonnegative(self, *blocks):
        self._constraints += blocks
        self._cones += [clarabel.NonnegativeConeT(block.shape[0]) for block in blocks]

    def exponential(self, exponents, bounds):
        """exp(exponent) ≤ bound, row by row."""
        count = bounds.shape[0]
        stacked = sparse.csr_array(sparse.vstack([exponents, self.ones(count), bounds]))
        self._constraints.append(stacked[np.arange(3 * count).reshape(3, count).T.ravel()])
        self._cones += [clarabel.ExponentialConeT()] * count

    def exponentials_within_one(self, blocks):
        """Σ exp(block) ≤ 1, row by row."""
        rest = self.ones(blocks[0].shape[0])
        for exponents in blocks:
            self.exponential(exponents, bounds := self.variables(rest.shape[0]))
            rest = rest - bounds
        self.nonnegative(rest)

    def solve(self):
        """A vector whose product with an expression is its value at the minimum, or None."""
        rows, own = sparse.csc_matrix(sparse.vstack(self._constraints)), slice(1, self._used)
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_step_fraction = False, 0.9
        solution = clarabel.DefaultSolver(
            sparse.csc_matrix(sparse.diags(2 * self._squares[own])),
            self._linear[own],
            -rows[:, own],
            rows[:, 0].toarray().ravel(),
            self._cones,
            settings,
        ).solve()
        if str(solution.status).endswith(_NO_SOLUTION):
            return None
        return np.r_[1, solution.x, np.zeros(_WIDTH - self._used)]


def _picking(columns):
    count = len(columns)
    return sparse.csr_array((np.ones(count), columns, np.arange(count + 1)), (count, _WIDTH))
