"""The memory of large fits, and the time of small ones."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from quasisecant import Trainer
from scipy import sparse

from benchmarks.datasets import workloads
from benchmarks.memory import MB, reset_peak, resident
from benchmarks.store import Record
from benchmarks.timing import interleaved

LOSSES = "ramp", "smoothed_01", "hinge", "logistic"


def wide(rows: int, columns: int = 1_000_000, per_row: int = 50) -> workloads.Workload:
    """Sparse rows of about unit length, split by a plane."""
    rng = np.random.default_rng(0)
    size = rows * per_row
    places = np.arange(size) // per_row, rng.integers(columns, size=size)
    X = sparse.csr_matrix((rng.standard_normal(size) / per_row**0.5, places), (rows, columns))
    return X, np.where(X @ rng.standard_normal(columns) > 0, 1.0, -1.0), 1e-5


def _extra_megabytes(data: Path, loss: str) -> float:
    """The most that a fit holds beyond its inputs, which are mapped from a file."""
    X, y, lam = joblib.load(data, mmap_mode="r")
    X.sum(), y.sum()  # A map's pages count as resident once read, so read them before the baseline.
    Trainer(loss).fit(*workloads.dense(300, 10)[:2])  # Likewise the library's code.
    before = reset_peak()
    Trainer(loss, lam).fit(X, y)
    return (resident("VmHWM") - before) / MB


def memory(_: Path) -> Iterator[Record]:
    """The most of four losses, each in a new process."""
    loaders = {"1M × 100": workloads.dense, "50,000 × 1M sparse": partial(wide, 50_000)}
    for name, load in loaders.items():
        with (
            TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
        ):
            joblib.dump(load(), data := Path(folder) / "workload")
            most = max(pool.map(partial(_extra_megabytes, data), LOSSES))
        yield {"measure": f"Memory beyond X of a fit of {name}, MB", "value": most}


def small_fits(_: Path) -> Iterator[Record]:
    X, y, _lam = workloads.dense(300, 10)
    fits = {loss: partial(Trainer(loss).fit, X, y) for loss in ("logistic", "ramp")}
    for loss, seconds in interleaved(fits, 301).items():
        yield {"measure": f"A `{loss}` fit of 300 × 10, ms", "value": 1000 * seconds}
