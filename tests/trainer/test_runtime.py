"""Threads, forks, signals and memory."""

import os
import re
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from quasisecant import Trainer, losses, objective
from quasisecant._trainer.side_by_side import side_by_side
from scipy import sparse

from tests.support.checks import assert_same_bits
from tests.support.datasets import noisy
from tests.support.processes import PATIENCE, in_fresh_process


def large(rows=60_000, columns=30):
    """Enough float32 rows for the threads, made without temporaries or BLAS threads."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns), dtype=np.float32)
    return X, np.where(X[:, 0] + X[:, 1] > rng.standard_normal(rows), 1.0, -1.0)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["ramp", "logistic"])
def test_any_number_of_threads_gives_the_same_bits(loss, layout):
    X, y = large(40_000, 12)
    one, *others = (Trainer(loss, n_jobs=n).fit(layout(X), y) for n in (1, 2, 8))
    for other in others:
        assert_same_bits(other, one)


def test_eight_fits_at_once_give_the_same_bits():
    X, y = large(20_000, 10)
    alone = Trainer().fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        for model in pool.map(lambda _: Trainer().fit(X, y), range(8)):
            assert_same_bits(model, alone)


def test_a_process_pool_gives_the_same_bits():
    X, y = noisy()
    model = Trainer(losses.Ramp(s=-0.5))
    assert_same_bits(in_fresh_process(model.fit, X, y), model.fit(X, y))


def cores_busy_with_one_job():
    X, y = large(200_000)
    all_threads, this_thread = time.process_time(), time.thread_time()
    Trainer("hinge", n_jobs=1).fit(X, y)
    return (time.process_time() - all_threads) / (time.thread_time() - this_thread)


def test_one_job_uses_one_core():
    assert in_fresh_process(cores_busy_with_one_job) < 1.15


def exit_code_of_a_forked_fit():
    X, y = large()
    expected = Trainer("logistic", n_jobs=2).fit(X, y).objective_
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    same = False
    try:
        signal.alarm(PATIENCE // 4)  # Ends the child if it hangs.
        same = Trainer("logistic", n_jobs=2).fit(X, y).objective_ == expected
    finally:
        os._exit(0 if same else 1)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_forked_child_can_fit_after_its_parent():
    assert in_fresh_process(exit_code_of_a_forked_fit) == 0


def interrupt_then_refit():
    # Without a metric, columns that span six decades keep the solver busy for minutes.
    X, y = large(200_000)
    X *= np.logspace(-3, 3, X.shape[1], dtype=np.float32)
    model = Trainer("hinge", 1e-9, solver="classic", tol=1e-14, max_iter=10**9)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    return model.set_params(**Trainer().get_params()).fit(*noisy())


def test_ctrl_c_stops_a_fit_and_the_estimator_fits_again():
    model = in_fresh_process(interrupt_then_refit)
    assert_same_bits(model, Trainer().fit(*noisy()))


def peak_bytes():
    # `getrusage` would report a peak inherited from the parent.
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_growth_per_byte_of_values(layout):
    X, y = large(200_000, 160)
    (n, d), size = X.shape, X.nbytes
    if layout == "CSR":
        indices = np.tile(np.arange(d, dtype=np.int32), n)
        X = sparse.csr_array((X.ravel(), indices, d * np.arange(n + 1, dtype=np.int32)))
    before = peak_bytes()
    objective(X, y, np.zeros(d), 0.0, n_jobs=2)
    Trainer("logistic", n_jobs=2).fit(X, y).predict(X)
    return (peak_bytes() - before) / size


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("layout", ["dense", "CSR"])
def test_a_large_float32_matrix_is_not_copied(layout):
    assert in_fresh_process(peak_growth_per_byte_of_values, layout) < 0.5


@pytest.mark.parametrize(("workers", "threads", "jobs"), [(4, 5, 5), (4, 4, 9), (2, 16, 3)])
def test_fits_side_by_side_never_hold_more_threads_than_there_are(workers, threads, jobs):
    held, totals, lock = [], [], threading.Lock()

    def job(own, report):
        with lock:
            held.append(own)
            totals.append(sum(held))
        time.sleep(0.01)
        with lock:
            held.remove(own)

    with side_by_side(workers, threads) as run:
        run([job] * jobs)
    assert len(totals) == jobs
    assert max(totals) <= threads
