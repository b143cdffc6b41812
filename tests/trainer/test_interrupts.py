"""Ctrl-C is heard within a second, whatever is running."""

import signal
import threading
import time
from functools import partial

import numpy as np
import pytest
from quasisecant import Trainer, TrainerCV

from tests.support.processes import in_fresh_process

ENDLESS = {"tol": 1e-14, "max_iter": 10**9}


def rows(count, columns, classes=2):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((count, columns), dtype=np.float32)
    return X, rng.permutation(count) % classes


def many_classes():
    return partial(Trainer("logistic", **ENDLESS).fit, *rows(60_000, 100, 5_000))


def one_vs_rest():
    return partial(Trainer("square").fit, *rows(20_000, 20, 1_000))


def prediction():
    model = Trainer("logistic").fit(*rows(4, 2))
    model.coef_, model.intercept_ = np.ones((3_000, 4_000)), np.zeros(3_000)
    model.classes_, model.n_features_in_ = np.arange(3_000), 4_000
    return partial(model.predict, np.ones((10_000, 4_000), np.float32))


def dual():
    return partial(Trainer("hinge", 1e-9, solver="dual", **ENDLESS).fit, *rows(300_000, 30))


def auc():
    return partial(Trainer("auc", 1e-9, **ENDLESS).fit, *rows(2_000_000, 4))


def folds():
    everything = np.arange(60_000)
    model = TrainerCV("logistic", [1e-4], cv=[(everything, everything[:9])] * 2, **ENDLESS)
    return partial(model.fit, *rows(60_000, 400, 3_000))


def classic():
    X, y = rows(200_000, 30)
    X *= np.logspace(-3, 3, 30, dtype=np.float32)
    return partial(Trainer("hinge", 1e-9, solver="classic", **ENDLESS).fit, X, X[:, 0] + y > 0.5)


STAGES = [classic, many_classes, one_vs_rest, prediction, dual, auc, folds]


def delays():
    """In processor time, which other programs on the machine do not stretch."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    found, sent = {}, []

    def interrupt():
        sent.append(time.process_time())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    for stage in STAGES:
        call, timer = stage(), threading.Timer(0.7, interrupt)
        call.func.__self__.n_jobs = 1
        timer.start()
        try:
            call()
        except KeyboardInterrupt:
            found[stage.__name__] = time.process_time() - sent[-1]
        timer.cancel()
    return found


@pytest.fixture(scope="module")
def heard():
    return in_fresh_process(delays)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="signals the main thread")
@pytest.mark.parametrize("stage", [stage.__name__ for stage in STAGES])
def test_ctrl_c_is_heard_within_a_second(heard, stage):
    assert heard[stage] < 1
