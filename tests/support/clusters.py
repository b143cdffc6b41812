"""Local Dask clusters, and data cut into partitions."""

from contextlib import contextmanager
from itertools import pairwise

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster


@contextmanager
def two_workers(**options):
    """A client of two worker processes. It is not the default one, so tests must pass it."""
    settings = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "silence_logs": 50}
    with (
        LocalCluster(
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            **settings,
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def problem(rows=45_000, columns=6, classes=2, seed=0):
    """Classes between parallel planes, with a tenth of the labels drawn at random."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    score = X @ rng.normal(size=columns)
    y = np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
    return X, np.where(rng.random(rows) < 0.1, rng.integers(classes, size=rows), y)


def cut(array, *lengths):
    """A Dask array with chunks of these lengths, and then the rest."""
    edges = [*np.cumsum([0, *lengths]), array.shape[0]]
    chunks = tuple(int(stop - start) for start, stop in pairwise(edges))
    return da.from_array(array, (chunks, *array.shape[1:]), asarray=False)
