"""What a pass costs beside its two matrix products, and how a fit's time grows with the problem."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from quasisecant import Trainer

from benchmarks import embeddings
from benchmarks.many_classes.common import line, yes_no
from benchmarks.racing import ROUNDS
from benchmarks.resources import alone, header
from benchmarks.timing import interleaved

# The target: a pass costs at most this many times its products.
MOST_PRODUCTS = 1.3


def products_ms(X: NDArray[np.floating], classes: int) -> float:
    """The scores and the gradient by BLAS, in the type of X and the faster of two layouts."""
    W = np.random.default_rng(0).standard_normal((classes, X.shape[1])).astype(X.dtype)
    by_row, by_class = X @ W.T, W @ X.T
    layouts = (
        lambda: np.matmul(X, W.T, out=by_row).T @ X,
        lambda: np.matmul(W, X.T, out=by_class) @ X,
    )
    return min(alone(layout, 9) for layout in layouts)


def pass_ms(problem: embeddings.Problem) -> tuple[float, float]:
    """Milliseconds for each of the passes that a longer fit adds to a shorter, and their number."""
    X, y, lam = problem
    # A small penalty makes the fit long, so that the two limits can be far apart.
    make = partial(Trainer, "logistic", lam / 10)
    steps = make().fit(X, y).n_iter_
    short, long = make(max_iter=max(steps // 4, 1)), make(max_iter=max(3 * steps // 4, 2))
    seconds = interleaved({model: partial(model.fit, X, y) for model in (short, long)}, ROUNDS)
    passes = long.n_passes_ - short.n_passes_
    return 1e3 * (seconds[long] - seconds[short]) / (passes or np.nan), passes


def report_pass(scale: float) -> None:
    X, y, lam = embeddings.generated(round(20_000 * scale), 384, 100)
    classes = len(np.unique(y))
    print(
        f"\nA `logistic` pass over {len(X):,} × {X.shape[1]} with {classes} classes. Its time is "
        "the difference in time over the difference in passes between two `max_iter`, so it "
        "includes the solver's own work."
    )
    header("Type", "Pass, ms", "Passes timed", "Two products, ms", "Ratio", "At most", "Met")
    for kind in ("float32", "float64"):
        typed = X.astype(kind)
        (ours, passes), blas = pass_ms((typed, y, lam)), products_ms(typed, classes)
        met = yes_no(ours <= MOST_PRODUCTS * blas) if ours > 0 else "unknown"
        times = f"{ours:.1f}", f"{passes:.0f}", f"{blas:.1f}"
        line(kind, *times, f"{ours / blas:.2f}", f"{MOST_PRODUCTS:g}", met)


def report_scaling(scale: float) -> None:
    rows, columns, classes = round(20_000 * scale), 64, 10
    shapes = {
        "base": (rows, columns, classes),
        "ten times the rows": (10 * rows, columns, classes),
        "ten times the columns": (rows, 10 * columns, classes),
        "ten times the classes": (rows, columns, 10 * classes),
    }
    header("`logistic` fit", "Rows × columns × classes", "Seconds", "Passes", "Times the base")
    seconds = {}
    for name, shape in shapes.items():
        X, y, lam = embeddings.generated(*shape)
        model = Trainer("logistic", lam)
        seconds[name] = alone(partial(model.fit, X, y), ROUNDS) / 1e3
        size, growth = " × ".join(f"{n:,}" for n in shape), seconds[name] / seconds["base"]
        line(name, size, f"{seconds[name]:.3f}", f"{model.n_passes_:.0f}", f"{growth:.1f}×")
