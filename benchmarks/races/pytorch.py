"""Softmax regression by PyTorch's L-BFGS, in float32 with the strong Wolfe line search."""

import os
from contextlib import suppress
from time import perf_counter
from typing import Any

import numpy as np
import torch
from scipy import sparse

from benchmarks.races.peers import CORES, Array, Fit, Setting, Solver

# PyTorch's default history is cheap beside a dense pass, but would dwarf a sparse one.
DENSE_HISTORY, SPARSE_HISTORY = 100, 10


class Reached(Exception):
    """The objective is at its goal."""


class SparseProduct(torch.autograd.Function):
    """X W, with a stored transpose for the gradient, so that no step has to convert X."""

    @staticmethod
    def forward(context: Any, W: torch.Tensor, X: torch.Tensor, Xt: torch.Tensor) -> torch.Tensor:
        context.transpose = Xt
        return X @ W

    @staticmethod
    def backward(context: Any, residuals: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return context.transpose @ residuals, None, None


def tensor(X: Any) -> torch.Tensor:
    if not sparse.issparse(X):
        return torch.from_numpy(np.ascontiguousarray(X, np.float32))
    X = X.tocsr().astype(np.float32).sorted_indices()
    return torch.sparse_csr_tensor(*map(torch.from_numpy, (X.indptr, X.indices, X.data)), X.shape)


def prepare(X: Any, y: Array, C: float) -> Solver:
    """A solver that stops the clock at the first evaluation that is at the setting's goal."""
    torch.set_num_threads(int(os.environ.get("OMP_NUM_THREADS", CORES)))
    lam, labels, classes = 1 / (2 * C * len(y)), torch.from_numpy(y).long(), int(y.max()) + 1
    rows, transpose = tensor(X), tensor(X.T) if sparse.issparse(X) else None
    history = DENSE_HISTORY if transpose is None else SPARSE_HISTORY

    def scores(W: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        if transpose is None:
            return torch.addmm(b, rows, W)
        return SparseProduct.apply(W, rows, transpose) + b

    def solve(setting: Setting) -> Fit:
        start = perf_counter()
        W = torch.zeros(X.shape[1], classes, requires_grad=True)
        b = torch.zeros(classes, requires_grad=True)
        optimiser = torch.optim.LBFGS(
            [W, b],
            max_iter=setting.max_iter,
            tolerance_grad=setting.tol,
            tolerance_change=setting.tol,
            history_size=history,
            line_search_fn="strong_wolfe",
        )

        def closure() -> torch.Tensor:
            optimiser.zero_grad()
            value = torch.nn.functional.cross_entropy(scores(W, b), labels) + lam * W.square().sum()
            if value.item() <= setting.goal:
                raise Reached
            value.backward()
            return value

        with suppress(Reached):
            optimiser.step(closure)
        seconds = perf_counter() - start
        return Fit(seconds, W.detach().double().numpy(), b.detach().double().numpy())

    solve(Setting(0, goal=np.inf))  # The first optimiser of a process imports for seconds.
    return solve
