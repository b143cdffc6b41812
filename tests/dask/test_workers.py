"""A fit outlives its workers, and the limits on their memory."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from quasisecant import Trainer
from quasisecant.dask import DaskTrainer
from quasisecant.dask._cluster import Cluster

from tests.support.checks import assert_same_bits
from tests.support.clusters import cut, problem, two_workers


def test_a_worker_that_is_killed_changes_no_bit(monkeypatch):
    X, y = problem()
    chunks, gather, killed = cut(X, 9_000, 9_000, 9_000), Cluster.gather, []

    def gather_after_a_kill(cluster, tasks):
        if cluster.rounds == 5:
            address = next(address for address, keys in client.has_what().items() if keys)
            killed.append(client.run(lambda: psutil.Process().pid)[address])
            psutil.Process(killed[0]).kill()
        return gather(cluster, tasks)

    with two_workers() as client:
        calm = DaskTrainer("hinge", client=client).fit(chunks, y)
        monkeypatch.setattr(Cluster, "gather", gather_after_a_kill)
        shaken = DaskTrainer("hinge", client=client).fit(chunks, y)
    assert len(killed) == 1
    assert_same_bits(shaken, calm)


def test_parquet_larger_than_the_workers_trains_without_filling_the_client(tmp_path):
    limit, files = 550e6, 80
    X, y = problem(20_000, 100)
    table = pd.DataFrame(X.round()).rename(columns=str)
    table.assign(label=y).to_parquet(tmp_path / "0.parquet")
    for number in range(1, files):  # Repeating the rows leaves the optimum where it is.
        (tmp_path / f"{number}.parquet").hardlink_to(tmp_path / "0.parquet")
    assert files * X.nbytes > 2 * limit

    with two_workers(memory_limit=limit, local_directory=tmp_path / "spill") as client:
        lazy = dd.read_parquet(sorted(tmp_path.glob("*.parquet")))
        tracemalloc.start()
        try:
            model = DaskTrainer("logistic", 1e-3, client=client).fit(lazy[list(table)], lazy.label)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 0.2 * files * X.nbytes
    local = Trainer("logistic", 1e-3).fit(table, y)
    assert model.objective_ == pytest.approx(local.objective_, rel=1e-5)
    np.testing.assert_allclose(model.coef_, local.coef_, atol=1e-2)
