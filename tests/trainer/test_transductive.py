"""`TransductiveTrainer` minimises its objective, gains from unlabelled rows, never collapses."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Trainer, TransductiveTrainer, load, plot, save
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support import reference
from tests.support.checks import assert_same_bits, may_collapse
from tests.support.own_losses import Welsch


def clusters(classes=2, rows=900, labelled=6, seed=0, shares=None):
    """Clusters in 40 noisy columns, of which a few labelled rows give a poor picture."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, rows, p=shares)
    truth[: labelled * classes] = np.tile(np.arange(classes), labelled)
    X = rng.normal(size=(rows, 40)) + 3.5 * np.eye(40)[truth] + 1
    return X, np.where(np.arange(rows) < labelled * classes, truth, np.nan), truth


X, y, TRUTH = clusters()
KNOWN = ~np.isnan(y)
each_count = pytest.mark.parametrize("classes", [2, 4])


def objective(model, X, y, coef, intercept):
    scores, known = X @ coef.T + intercept, ~np.isnan(y)
    if len(coef) == 1:
        own = np.where(y[known] == 1, 1, -1) * scores[known, 0]
        costs = reference.LOSSES["symmetric_ramp"](scores[~known, 0])
    else:
        chosen = np.where(known, y, scores.argmax(axis=1))[:, None] == np.arange(len(coef))
        margins = scores[chosen] - logsumexp(np.where(chosen, -np.inf, scores), axis=1)
        own, costs = margins[known], np.clip(1 - margins[~known], 0, 0.7)
    labelled = reference.for_classes(model.loss, len(model.classes_))(own).mean()
    return labelled + model.unlabeled_weight_ * costs.mean() + model.lam_ * np.square(coef).sum()


@each_count
@pytest.mark.parametrize("loss", ["ramp", "hinge", "logistic", "smoothed_01"])
def test_it_ends_at_a_minimum_among_the_models_with_its_mean_scores(classes, loss):
    X, y, _ = clusters(classes)
    model = TransductiveTrainer(loss, 0.02, unlabeled_weight=0.3).fit(X, y)
    value = objective(model, X, y, model.coef_, model.intercept_)
    assert model.converged_
    assert model.objective_ == pytest.approx(value, rel=1e-12)
    assert model.history_["objective"][-1] == pytest.approx(value, rel=1e-9)
    mean, rng = X[np.isnan(y)].mean(axis=0), np.random.default_rng(0)
    steps = [
        *rng.normal(0, 3e-3, (100, *model.coef_.shape)),
        0.03 * model.coef_,
        -0.03 * model.coef_,
    ]
    for step in steps:
        moved = objective(model, X, y, model.coef_ + step, model.intercept_ - step @ mean)
        assert moved > value * (1 - 3e-3)


@each_count
def test_unlabelled_clusters_improve_on_the_labelled_rows(classes):
    X, y, truth = clusters(classes)
    known = ~np.isnan(y)
    errors = 1 - TransductiveTrainer(lam=0.02).fit(X, y).score(X, truth)
    assert errors < 0.7 * (1 - Trainer(lam=0.02).fit(X[known], y[known]).score(X, truth))


def test_the_mean_score_is_the_weighted_mean_label():
    weights = np.random.default_rng(0).integers(0, 4, len(y)) + KNOWN
    model = TransductiveTrainer(lam=0.02, unlabeled_weight=0.3).fit(X, y, weights)
    held = np.average(model.decision_function(X[~KNOWN]), weights=weights[~KNOWN])
    assert held == pytest.approx(np.average(2 * y[KNOWN] - 1, weights=weights[KNOWN]), abs=1e-9)


@each_count
def test_integer_weights_give_the_objective_of_repeated_rows(classes):
    X, y, _ = clusters(classes)
    counts = np.random.default_rng(0).integers(0, 3, len(y)) + ~np.isnan(y)
    rows = np.repeat(np.arange(len(y)), counts)
    model = TransductiveTrainer("logistic", 0.02, unlabeled_weight=0.3).fit(X, y, counts)
    # Two fits cannot be compared: even the order of the rows changes which local minimum is found.
    repeated = objective(model, X[rows], y[rows], model.coef_, model.intercept_)
    assert model.objective_ == pytest.approx(repeated, rel=1e-12)
    assert model.history_["objective"][-1] == pytest.approx(repeated, rel=1e-9)


def test_many_classes_keep_their_shares():
    shares = [0.6, 0.25, 0.1, 0.05]
    X, _, truth = clusters(4, 2000, 0, shares=shares)
    y = np.where(np.arange(2000) < 150, truth, np.nan)
    scores = (
        TransductiveTrainer(lam=0.01, unlabeled_weight=0.3).fit(X, y).decision_function(X[150:])
    )
    assert_allclose(softmax(scores, axis=1).mean(axis=0), np.bincount(truth[:150]) / 150, atol=0.02)


@each_count
def test_sparse_and_narrow_rows_give_the_dense_model(classes):
    X, y, _ = clusters(classes)
    dense = TransductiveTrainer("logistic", 0.02, unlabeled_weight=0.3).fit(X, y)
    padded = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 5000))], format="csr")
    for rows in padded, X.astype(np.float32):
        model = clone(dense).fit(rows, y)
        assert model.objective_ == pytest.approx(dense.objective_, rel=5e-3)
        assert np.mean(model.predict(rows) == dense.predict(X)) > 0.99


def test_the_threads_do_not_change_the_model():
    X, y, _ = clusters(3, 20_000)
    assert_same_bits(*(TransductiveTrainer(n_jobs=n).fit(X, y) for n in (1, 2)))


NAMES = np.array(["no", "yes"])[TRUTH]
TEXT = [str(name) if known else None for name, known in zip(NAMES, KNOWN, strict=True)]


@pytest.mark.parametrize(
    ("labels", "marker"),
    [
        (TEXT, None),
        ([np.nan if name is None else name for name in TEXT], None),
        (pd.Series(TEXT, dtype="category"), None),
        (pd.Series(y).astype("Int64"), None),
        (pl.Series(TEXT), None),
        (np.ma.array(TRUTH, mask=~KNOWN), None),
        (np.where(KNOWN, TRUTH, -1), -1),
        (np.array([name or -1 for name in TEXT], dtype=object), -1),
        (np.array([name or -1 for name in TEXT]), -1),
        (pd.Series([name or "-1" for name in TEXT]), -1),
        (np.where(KNOWN, NAMES, "?"), "?"),
        (np.where(KNOWN | (np.arange(len(y)) % 2 > 0), y, -1), -1),
    ],
)
def test_every_spelling_of_a_gap_gives_the_same_model(labels, marker):
    model = TransductiveTrainer(missing_label=marker).fit(X, labels)
    assert_same_bits(model, TransductiveTrainer().fit(X, y))
    assert model.classes_.tolist() in ([0, 1], ["no", "yes"])
    assert model.score(X, labels) == 1


def test_without_gaps_or_without_their_weight_it_is_trainer():
    assert_same_bits(TransductiveTrainer().fit(X, TRUTH), Trainer().fit(X, TRUTH))
    ignoring = TransductiveTrainer("hinge", unlabeled_weight=0).fit(X, y)
    alone = Trainer("hinge").fit(X[KNOWN], y[KNOWN])
    assert ignoring.objective_ == pytest.approx(alone.objective_, rel=1e-4)


def test_an_unannounced_minus_one_is_pointed_out():
    with pytest.warns(UserWarning, match="pass missing_label=-1"):
        TransductiveTrainer("logistic").fit(X, np.where(np.arange(len(y)) < 600, TRUTH, -1))


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.7, 0.2, 0.1]])
@pytest.mark.parametrize(("lam", "weight"), [(10, 0.3), (0.5, 100), (1e-3, 100)])
@pytest.mark.filterwarnings("ignore:The minimum put almost all unlabelled rows")
@may_collapse
def test_it_never_collapses_to_one_class(shares, lam, weight):
    X, _, truth = clusters(len(shares), 1500, 0, shares=shares)
    X += np.random.default_rng(1).normal(0, 3, X.shape)
    y = np.where(np.arange(1500) < 200, truth, np.nan)
    model = TransductiveTrainer(lam=lam, unlabeled_weight=weight).fit(X, y)
    predicted = np.bincount(model.predict(X[200:]).astype(int), minlength=len(shares)) / 1300
    assert predicted.max() < 1 - 0.2 * (1 - shares[0])
    assert model.objective_ == pytest.approx(objective(model, X, y, model.coef_, model.intercept_))


def test_a_fit_that_had_to_be_shifted_says_so_and_beats_the_constant_classifier():
    X, _, truth = clusters(2, 1500, 0, shares=[0.9, 0.1])
    with pytest.warns(UserWarning, match="intercepts were shifted"):
        model = TransductiveTrainer(lam=10).fit(X, np.where(np.arange(1500) < 200, truth, np.nan))
    assert model.score(X, truth) > np.mean(truth == 0) + 0.03


@may_collapse
def test_a_penalty_that_drops_most_of_many_classes_leaves_a_model_that_knows_them():
    rng = np.random.default_rng(0)
    truth = rng.choice(40, 1500, p=np.arange(20, 60) / 1580)
    X = (rng.normal(size=(40, 30))[truth] + rng.normal(0, 0.7, (1500, 30))) / 12
    y = np.where(rng.random(1500) < 0.4, truth, np.nan)
    with pytest.warns(UserWarning, match="the model is the start of the fit"):
        model = TransductiveTrainer(lam=1e-2, unlabeled_weight=0.3).fit(X, y)
    assert model.score(X, truth) > 0.8
    assert model.objective_ == pytest.approx(objective(model, X, y, model.coef_, model.intercept_))


@each_count
@pytest.mark.parametrize("factor", [1e4, 1e100])
def test_one_extreme_unlabelled_row_does_not_move_the_others(classes, factor):
    X, y, _ = clusters(classes)
    without = TransductiveTrainer(lam=0.02).fit(X[:-1], y[:-1])
    X[-1] *= factor
    model = TransductiveTrainer(lam=0.02).fit(X, y)
    assert np.mean(model.predict(X) == without.predict(X)) > 0.98
    assert model.objective_ == pytest.approx(objective(model, X, y, model.coef_, model.intercept_))


def test_a_stray_gap_is_pointed_out():
    with pytest.warns(UserWarning, match="So few rows lack a label"):
        TransductiveTrainer().fit(X, np.r_[np.nan, TRUTH[1:]])


@may_collapse
@parametrize_with_checks(
    [TransductiveTrainer()],
    expected_failed_checks=lambda _: dict.fromkeys(
        [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
        "As for Trainer, the check asks for more digits than the tolerance gives.",
    ),
)
def test_scikit_learn_accepts_the_estimator(estimator, check):
    check(estimator)


def test_the_weight_rises_in_steps_and_a_warm_start_takes_only_the_last():
    def weights(model):
        stages = (stage.partition(":")[0].split() for stage in model.history_["stage"])
        return list(dict.fromkeys(float(s[1]) for s in stages if s[0] == "unlabeled_weight"))

    model = TransductiveTrainer(lam=0.02, unlabeled_weight=0.5, warm_start=True).fit(X, y)
    assert weights(model) == [0.005, 0.015, 0.05, 0.15, 0.5]
    first = model.objective_
    assert weights(model.fit(X, y)) == [0.5]
    assert model.objective_ == pytest.approx(first, rel=5e-3)


@pytest.mark.parametrize("limit", [1, 15])
def test_the_iteration_limit_covers_all_steps(limit):
    with pytest.warns(ConvergenceWarning):
        model = TransductiveTrainer("logistic", max_iter=limit).fit(X, y)
    assert (model.n_iter_, model.converged_) == (limit, False)


def test_it_takes_a_users_loss_and_a_search():
    model = TransductiveTrainer(Welsch(), "auto", missing_label=-1)
    search = GridSearchCV(model, {"unlabeled_weight": [0, 0.3]}, cv=2)
    assert search.fit(X, np.where(KNOWN, TRUTH, -1)).score(X, TRUTH) > 0.9


@each_count
def test_it_saves_and_loads(classes, tmp_path):
    X, y, _ = clusters(classes)
    model = TransductiveTrainer("logistic", 0.02, unlabeled_weight=0.2, missing_label=-1).fit(X, y)
    save(model, tmp_path / "model.json")
    for other in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert (type(other), other.get_params()) == (TransductiveTrainer, model.get_params())
        assert_same_bits(other, model)
        assert_array_equal(other.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("parameters", "rows", "labels", "cause"),
    [
        ({}, X, np.full(len(y), np.nan), "no label at all"),
        ({}, X, np.where(y == 1, 1, np.nan), "one class only"),
        ({}, X, y[1:], "inconsistent numbers"),
        ({}, X, np.c_[y, y], "1d array"),
        ({}, np.r_[X[:-1], np.full((1, 40), np.nan)], y, "NaN"),
        ({"unlabeled_weight": -1}, X, y, "unlabeled_weight must be"),
        ({"unlabeled_weight": "1"}, X, y, "unlabeled_weight must be"),
        ({"missing_label": [-1, 0]}, X, y, "one label"),
        ({}, X, np.array([name or -1 for name in TEXT], dtype=object), "pass missing_label=-1"),
        ({"fit_intercept": False}, X, y, "fit_intercept=True"),
        ({"loss": "auc"}, X, y, "no single margin"),
        ({"loss": "square"}, *clusters(3)[:2], "no single margin"),
        ({"loss": "symmetric_ramp"}, X, y, "use 'ramp'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(parameters, rows, labels, cause):
    with pytest.raises(ValueError, match=cause):
        TransductiveTrainer(**parameters).fit(rows, labels)


def test_weights_that_leave_no_label_are_refused():
    with pytest.raises(ValueError, match="zero in every row that has a label"):
        TransductiveTrainer().fit(X, y, 1.0 * ~KNOWN)


def test_the_plot_of_margins_leaves_the_unlabelled_rows_out():
    ax = plot.margins(TransductiveTrainer().fit(X, y), X, y)
    assert sum(bar.get_height() for bar in ax.patches) == KNOWN.sum()
    pyplot.close("all")


def test_unlabelled_rows_do_no_harm_where_the_classes_overlap():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(1500, 8)), rng.choice([-1, 1], 1500)]
    truth = X[:, 0] + rng.logistic(size=1500) > 1.5
    scores = []
    for known in rng.random((8, 1500)) < 0.07:
        y = np.where(known, truth, np.nan)
        with warnings.catch_warnings(action="ignore"):
            models = [TransductiveTrainer(unlabeled_weight=w).fit(X, y) for w in (0, 1, "auto")]
        scores.append([model.score(X, truth) for model in models])
    alone, fixed, automatic = np.mean(scores, axis=0)
    assert fixed < alone - 0.02
    assert automatic > alone - 0.01


def test_the_automatic_fit_is_that_at_its_weight_and_a_file_keeps_the_weight(tmp_path):
    model = TransductiveTrainer().fit(X, y)
    assert model.unlabeled_weight_ > 0
    assert_same_bits(model, TransductiveTrainer(unlabeled_weight=model.unlabeled_weight_).fit(X, y))
    save(model, tmp_path / "model.json")
    assert load(tmp_path / "model.json").unlabeled_weight_ == model.unlabeled_weight_


def test_one_label_a_class_can_check_nothing_so_the_other_rows_are_left_out():
    assert TransductiveTrainer().fit(*clusters(3, labelled=1)[:2]).unlabeled_weight_ == 0
