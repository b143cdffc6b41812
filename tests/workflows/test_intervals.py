"""A cross-validated interval allows for the rows that the folds' models share."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from quasisecant import train
from quasisecant._search.overlap import variance_factor
from quasisecant._trainer.intervals import Sample, auc
from quasisecant._workflows import fitting
from scipy.special import softmax

pytestmark = pytest.mark.filterwarnings("ignore:.*(better than guessing|predicts)")


def table(rng, rows, signal, classes=2):
    X = rng.normal(size=(rows, 10))
    chances = softmax(signal * X[:, :classes], axis=1)
    y = (rng.random((rows, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def reported_auc(frame):
    model = train(frame, "y", loss="logistic", lam=0.1)
    return next(score for score in model[-1].scores_ if score["metric"] == "auc")


def test_the_interval_of_a_model_of_noise_covers_one_half():
    """An interval for independent rows covers it in about 84 of 100 tables."""
    rng = np.random.default_rng(0)
    scores = [reported_auc(table(rng, 200, 0)) for _ in range(100)]
    assert np.mean([each["low"] < 0.5 < each["high"] for each in scores]) > 0.9


def factor_of(frame, **options):
    with patch.object(fitting, "variance_factor", wraps=variance_factor) as recorded:
        train(frame, "y", **options)
    return variance_factor(*recorded.call_args.args)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("signal", "least", "most"), [(0, 1.6, 2), (2, 1, 1.1)])
def test_the_variance_doubles_for_noise_and_stays_for_a_clear_rule(classes, signal, least, most):
    assert least <= factor_of(table(np.random.default_rng(0), 3000, signal, classes)) <= most


@pytest.mark.filterwarnings("ignore:.*is the only row")
def test_a_stray_label_does_not_widen_the_interval():
    frame = table(np.random.default_rng(0), 3000, 2)
    frame.loc[0, "y"] = 2
    assert factor_of(frame) < 1.1


def test_a_table_of_counts_has_the_factor_of_its_rows():
    rng = np.random.default_rng(0)
    levels = np.r_[rng.integers(4, size=14_700), np.arange(4, 154).repeat(2)]
    frame = pd.DataFrame({"c": [f"level {each}" for each in levels]})
    frame["y"] = rng.random(len(levels)) < 0.2 + 0.2 * (levels % 4)
    counts = frame.value_counts().reset_index(name="w")
    of_counts = factor_of(counts, weight="w", lam=1e-4)
    assert of_counts == pytest.approx(factor_of(frame, lam=1e-4), abs=0.05)


def test_an_interval_widens_by_the_root_of_the_factor():
    rng = np.random.default_rng(0)
    is_positive, scores = rng.random(5000) < 0.5, rng.normal(size=5000)
    plain, doubled = (
        auc(is_positive, scores, Sample(np.ones(5000), variance_factor=factor)) for factor in (1, 2)
    )
    assert doubled.value == plain.value
    assert (doubled.high - doubled.low) / (plain.high - plain.low) == pytest.approx(2**0.5, 0.01)
