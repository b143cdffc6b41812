"""What `train` gives at its defaults, on any table. Margins are multiples of a standard error."""

import io
import re
import warnings
from contextlib import ExitStack, redirect_stderr
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from quasisecant import train
from quasisecant._encoder import sampling
from quasisecant._trainer.partitions import mapped
from quasisecant._workflows import batches, finishing, folds
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.properties.tables import Recipe, recipes

NEW_ROWS = 20_000
# With thousands of examples, fewer standard errors than this would raise false alarms.
ERRORS = 5
# A table that is read in batches is searched on a sample of this share of its rows.
SAMPLED = 0.5
# Five of its rows count most of the 6,000, and are in any sample.
A_FEW_HEAVY_ROWS = Recipe(
    seed=127,
    rows=6000,
    columns=("mostly zeros",),
    classes=5,
    rarest=0.02,
    strength=0.5,
    common=0.0,
    missing=0.0,
    sentinels=0,
    flipped=0.2,
    weights="counts",
    order="drawn",
)

batch_rows = st.integers(50, 3000)
# New rows hold a few levels and missing values that a small table lacked.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(unseen in training|in training none|far outside)"
)


def trained(frame, batch, in_partitions=False):
    """The model and its report. With a `batch`, the table takes the route of a large one."""
    limits = [
        (batches, "ONE_BATCH", 0),
        (batches, "_SLICE", batch),
        (sampling, "_FEWEST_ROWS", 0),
        (sampling, "_MOST_ROWS", max(int(SAMPLED * len(frame)), 500)),
        (finishing, "_ENTRIES", 10_000),
        (folds, "_RARE_ROWS", 300),
        (mapped, "MOST_ROWS", 0 if in_partitions else mapped.MOST_ROWS),
    ]
    with ExitStack() as stack:
        for limit in limits if batch else []:
            stack.enter_context(patch.object(*limit))
        report = stack.enter_context(redirect_stderr(io.StringIO()))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", ".*(better than guessing|is the only row)")
        model = train(frame, "y", weight="w" if "w" in frame else None, verbose=True)
    return model, " ".join(report.getvalue().split())


def chances(model, frame, classes):
    """With a column for every class, also for one that the training rows lacked."""
    table = np.zeros((len(frame), classes))
    table[:, model.classes_] = model.predict_proba(frame.drop(columns=["y", "w"], errors="ignore"))
    return table


def log_losses(model, frame, classes):
    return -np.log(np.maximum(chances(model, frame, classes)[np.arange(len(frame)), frame.y], 1e-6))


def weights_of(frame):
    return frame["w"].to_numpy() if "w" in frame else np.ones(len(frame))


def plain_logistic_regression(frame):
    frame = frame[weights_of(frame) > 0]
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(
        frame.drop(columns=["y", "w"], errors="ignore"),
        frame.y,
        logisticregression__sample_weight=weights_of(frame),
    )


def effective_rows(recipe, frame):
    weights = weights_of(frame)
    return recipe.rows if recipe.weights == "counts" else weights.sum() ** 2 / (weights @ weights)


def price_of_weights(model, rows):
    """By Akaike, fitting a weight that is truly 0 adds 1 / (2 rows) to the log loss on new rows."""
    weights = (len(model.classes_) - 1) * (model[-1].n_features_in_ + 2)
    return (weights + ERRORS * np.sqrt(2 * weights)) / (2 * rows)


@settings(max_examples=40)
@given(recipes, st.none() | batch_rows)
@example(A_FEW_HEAVY_ROWS, 50)
def test_the_model_is_sound_and_its_report_holds_on_new_rows(recipe, batch):
    frame, new = recipe.training_rows(), recipe.new_rows(NEW_ROWS)
    model, report = trained(frame, batch)
    rows, weights = effective_rows(recipe, frame), weights_of(frame)

    rates = np.bincount(frame.y, weights, recipe.classes) / weights.sum()
    with warnings.catch_warnings():
        if recipe.weights == "counts":  # Without their counts, the rows have another rate of gaps.
            warnings.filterwarnings("ignore", ".*are missing, far more")
        means = np.average(chances(model, frame, recipe.classes), axis=0, weights=weights)
    judges = rows / 5 if "Held-out" in report else rows * (SAMPLED if batch else 1)
    assert (np.abs(means - rates) < ERRORS / 2 * np.sqrt((rates + 1 / rows) / judges)).all()

    losses = log_losses(model, new, recipe.classes)
    # The report is of models that saw fewer rows than the last one did.
    price = price_of_weights(model, rows)
    handicap = price * (1 / (0.8 * SAMPLED) - 1 if batch else 1 / 4)
    error = losses.std() * np.sqrt(1 / judges + 1 / NEW_ROWS)
    reported = float(re.search(r"log loss ([\d.]+)", report)[1])
    assert -ERRORS * error < reported - losses.mean() < ERRORS * error + handicap
    if recipe.classes == 2:
        auc = roc_auc_score(new.y, model.decision_function(new))
        error = np.sqrt(1 / (12 * rates.min() * rates.max() * judges))
        assert float(re.search(r"AUC ([\d.]+)", report)[1]) == pytest.approx(
            auc, abs=ERRORS * error
        )

    excess = losses - log_losses(plain_logistic_regression(frame), new, recipe.classes)
    assert excess.mean() < price + ERRORS * excess.std() / np.sqrt(NEW_ROWS)


@given(recipes, batch_rows, batch_rows, st.booleans())
def test_the_size_of_a_batch_changes_nothing_that_matters(recipe, one, other, in_partitions):
    frame, new = recipe.training_rows(), recipe.new_rows(NEW_ROWS)
    whole, first, second = (
        trained(frame, *route)[0] for route in [(None,), (one,), (other, in_partitions)]
    )
    assert first[-1].lam_ == second[-1].lam_
    # The two differ only as far as the solvers' tolerances let them.
    rows = effective_rows(recipe, frame)
    means = [chances(model, new, recipe.classes).mean(axis=0) for model in (first, second)]
    assert_allclose(*means, atol=0.5 / np.sqrt(rows))
    own, of_other, of_whole = (log_losses(m, new, recipe.classes) for m in (first, second, whole))
    price = price_of_weights(whole, rows)
    assert own.mean() == pytest.approx(of_other.mean(), abs=price / 2)
    # A sample chooses λ and the knots with more chance in them than all rows do.
    error = (own - of_whole).std() / np.sqrt(NEW_ROWS)
    assert abs(own.mean() - of_whole.mean()) < price + ERRORS * error
