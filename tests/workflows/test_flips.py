"""The flip rate of `train`, and its probabilities with and without `denoise`."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from quasisecant import train
from scipy.special import softmax

from tests.support.commands import in_an_empty_folder, refusal, run  # noqa: F401


def table(rows, classes=2, flipped=0.0, seed=0):
    """With each row's true probabilities, which are those before the flips."""
    rng, slopes = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(3, classes))
    X = rng.normal(size=(rows, 3))
    logits = X @ (4 * (slopes - slopes.mean(axis=1, keepdims=True)) / slopes.std())
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    y = np.where(rng.random(rows) < flipped, (y + rng.integers(1, classes, rows)) % classes, y)
    return pd.DataFrame(X, columns=list("abc")).assign(y=y), softmax(logits, axis=1)


@pytest.mark.parametrize("rows", [6000, 60_000], ids=["one batch", "several"])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_report_gives_the_rate_at_which_labels_were_flipped(rows, classes):
    table(rows, classes, flipped=0.2)[0].to_csv("data.csv", index=False)
    said = " ".join(run("train", "data.csv").stderr.split())
    assert float(re.search(r"flip rate: ([\d.]+)%", said)[1]) == pytest.approx(20, abs=2.5)
    assert "overlap can look the same" in said
    assert "quasisecant audit" in said
    assert "Warning" not in said


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_of_the_given_labels_or_with_denoise_of_the_true_class(classes):
    frame, (new, true) = table(20_000, classes, flipped=0.2)[0], table(2000, classes, seed=1)
    as_given, denoised = train(frame, "y"), train(frame, "y", denoise=True)
    flipped = 0.8 * true + 0.2 * (1 - true) / (classes - 1)
    assert np.abs(as_given.predict_proba(new) - flipped).mean() < 0.02
    assert np.abs(denoised.predict_proba(new) - true).mean() < 0.03
    assert_array_equal(as_given.predict(new), denoised.predict(new))


def test_probabilities_follow_labels_that_are_wrong_in_one_class_only():
    frame, (new, true) = table(10_000)[0], table(2000, seed=1)
    frame.loc[np.arange(len(frame)) % 5 < 2, "y"] = 0
    chances = train(frame, "y").predict_proba(new)[:, 1]
    assert chances[true[:, 1] > 0.999].mean() == pytest.approx(0.6, abs=0.04)
    assert chances[true[:, 1] < 0.001].mean() < 0.02


@pytest.mark.parametrize("seed", range(6))
def test_a_weak_signal_is_not_taken_for_a_strong_one_with_flips(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=3000)})
    frame["y"] = 0.3 * frame.x + rng.logistic(size=3000) > 0
    assert train(frame, "y", denoise=True).predict_proba(frame)[:, 1].std() < 0.12


def test_labels_without_signal_get_no_flip_rate():
    frame = table(2000)[0].assign(y=np.random.default_rng(1).integers(2, size=2000))
    with pytest.warns(UserWarning, match="better than guessing"):
        assert train(frame, "y")[-1].loss_ == "logistic"


def test_a_stray_class_neither_hides_the_flips_nor_gets_a_part_of_them():
    frame, (new, true) = table(20_000, flipped=0.2)[0], table(2000, seed=1)
    frame.loc[:7, "y"] = 2
    assert train(frame, "y").predict_proba(frame)[:, 2].mean() < 3 * 8 / len(frame)
    assert np.abs(train(frame, "y", denoise=True).predict_proba(new)[:, :2] - true).mean() < 0.04


@pytest.mark.parametrize("seed", range(3))
def test_a_scorer_chooses_lam_and_leaves_the_flips_to_the_likelihood(seed):
    model = train(table(6000, flipped=0.2, seed=seed)[0], "y", scoring="accuracy")
    assert model[-1].loss_ != "logistic"


@pytest.mark.parametrize("option", ["--loss=ramp", "--class-weight=balanced", "--relabel"])
def test_denoise_is_refused_where_no_even_flip_rate_is_fitted(option):
    table(100)[0].to_csv("data.csv", index=False)
    assert "--denoise" in refusal("train", "data.csv", "--denoise", option, status=2)
