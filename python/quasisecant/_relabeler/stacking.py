"""P(true class | the base models' scores, the given label), learned on the verified rows."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from quasisecant._data.types import Codes, Floats, Indices
from quasisecant._relabeler.rowwise import log_softmax, softmax


class BaseModels(NamedTuple):
    """Each has the shape (rows, classes), and all but the last are logarithms."""

    baseline: Floats
    gaussians: Floats
    verified_alone: Floats
    votes_likelihood: Floats
    votes_shares: Floats

    def at(self, rows: Indices) -> Floats:
        """Of shape (models, rows, classes)."""
        return np.stack([base_model[rows] for base_model in self])


# Before any row is verified: the weight of each base model, and the precision of that belief.
_PRIOR = np.array([0.3, 0.1, 0.3, 0.2, 1.2])
_PRECISION = np.array([4.0, 4.0, 4.0, 4.0, 1.0])
# The precision of the belief that no class is favoured, overall or under any given label.
_BIAS_PRECISION = 1.0


class Stack(NamedTuple):
    """A softmax over a weighted sum of base models, plus a row of a table for the given label."""

    weights: Floats
    table: Floats
    """Of shape (classes + 1, classes). The last row is for rows without a label."""

    def posterior(self, base_models: BaseModels, given: Codes) -> Floats:
        logits = self.table[given]
        for weight, base_model in zip(self.weights, base_models, strict=True):
            logits += weight * base_model
        return softmax(logits)


def learn(base_models: Floats, given: Codes, truth: Floats) -> Stack:
    """The most probable stack, given each row's weight in each true class."""
    count, classes = len(base_models), truth.shape[1]
    # A label that no row has keeps its prior, so only the others are unknowns.
    labels, place = np.unique(given, return_inverse=True)
    biases = (1 + len(labels)) * classes
    prior = np.concatenate([_PRIOR, np.zeros(biases)])
    precision = np.concatenate([_PRECISION, np.full(biases, _BIAS_PRECISION)])

    def split(x: Floats) -> tuple[Floats, Floats, Floats]:
        return x[:count], x[count : count + classes], x[count + classes :].reshape(-1, classes)

    def objective(x: Floats) -> tuple[float, Floats]:
        weights, bias, table = split(x)
        log_proba = log_softmax(np.tensordot(weights, base_models, 1) + bias + table[place])
        residuals = np.exp(log_proba) * truth.sum(axis=1, keepdims=True) - truth
        by_label = np.zeros(table.shape)
        np.add.at(by_label, place, residuals)
        slopes = np.tensordot(base_models, residuals, 2), residuals.sum(axis=0), by_label.ravel()
        of_prior = precision * (x - prior)
        value = of_prior @ (x - prior) / 2 - np.vdot(truth, log_proba)
        return float(value), np.concatenate(slopes) + of_prior

    # No base model counts against itself.
    bounds = Bounds(np.concatenate([np.zeros(count), np.full(biases, -np.inf)]), np.inf)
    weights, bias, rows = split(minimize(objective, prior, jac=True, bounds=bounds, tol=1e-7).x)
    table = np.tile(bias, (classes + 1, 1))
    table[labels] += rows
    return Stack(weights, table)
