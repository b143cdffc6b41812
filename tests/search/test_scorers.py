"""Scorers and splitters get from a search what scikit-learn's own searches give them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from quasisecant import Trainer, TrainerCV, compare, load, losses, save
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, log_loss, make_scorer, zero_one_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import datasets
from tests.support.checks import may_collapse
from tests.support.releases import RELEASES

X, SIGNS = datasets.noisy(90, 3)
y = (SIGNS > 0).astype(int)
COLUMNS = dict(zip("abc", X.T, strict=True))
FRAME = pd.DataFrame(COLUMNS, index=np.arange(90)[::-1])
WEIGHTS, GROUPS = 1 + np.arange(90) % 7 * 5, np.arange(90) % 9
LAMS = [0.1, 0.01]

scorers_take_weights = pytest.mark.skipif(
    sklearn.__version__.startswith("1.6."),
    reason="scikit-learn 1.6, the reference here, neither passes weights to scorers nor asks them",
)


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


def search(**options):
    return TrainerCV("logistic", LAMS, **{"cv": 3, "tol": 1e-10} | options)


def assert_as_grid_search(options, X=X, y=y, base=None, **keywords):
    base = base or Trainer("logistic", tol=1e-10)
    grid = GridSearchCV(base, {"lam": LAMS}, return_train_score=True, **{"cv": 3} | options)
    ours = search(**options).fit(X, y, **keywords)
    grid.fit(X, y, **keywords)
    for key in "mean_test_score", "mean_train_score":
        np.testing.assert_allclose(ours.cv_results_[key], grid.cv_results_[key])
    assert ours.best_score_ == pytest.approx(grid.best_score_)


def summed_cost():
    return make_scorer(zero_one_loss, normalize=False, greater_is_better=False)


class Recording(KFold):
    def split(self, X, y=None, groups=None):
        self.seen = X, y, groups
        return super().split(X)


@scorers_take_weights
@pytest.mark.parametrize("form", [np.asarray, list, pd.Series])
def test_a_scorer_gets_the_weights_unscaled(form):
    assert_as_grid_search({"scoring": summed_cost()}, sample_weight=form(WEIGHTS))


@pytest.mark.parametrize(
    "scoring", [lambda model, X, y: model.score(X, y), make_scorer(lambda y, p: np.mean(y == p))]
)
def test_a_scorer_without_weights_gets_none_and_the_user_is_told(scoring):
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        search(scoring=scoring).fit(X, y, WEIGHTS)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        assert_as_grid_search({"scoring": scoring}, sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (FRAME, pd.Series(y, FRAME.index, dtype="Int8")),
        (pl.DataFrame(COLUMNS), pl.Series(y)),
        (pa.table(COLUMNS), pa.chunked_array([y])),
        (X.tolist(), y.tolist()),
        (sparse.csr_array(X), y),
    ],
)
def test_scorers_and_splitters_get_the_users_containers(rows, labels):
    seen = set()

    def scoring(model, X, y):
        seen.add((type(X), type(y)))
        return accuracy_score(np.asarray(y), model.predict(X))

    cv = Recording(3)
    search(scoring=scoring, cv=cv).fit(rows, labels, groups=GROUPS)
    for given, passed in zip(cv.seen, (rows, labels, GROUPS), strict=True):
        assert given is passed
    compare(rows, labels, ["hinge"], cv=2, scoring=scoring, lams=[0.1])
    assert seen == {(type(rows), type(labels))}


def test_each_model_that_a_scorer_sees_describes_itself():
    seen, tried = [], ["logistic", losses.Ramp(-0.5)]
    TrainerCV(tried, LAMS, cv=2, scoring=lambda model, *_: seen.append(model) or 0).fit(FRAME, y)
    assert {(m.loss_, m.lam_) for m in seen} == {(loss, lam) for loss in tried for lam in LAMS}
    for model in seen:
        assert (model.loss, model.lams) == (model.loss_, [model.lam_])
        assert model.feature_names_in_.tolist() == list("abc")


def test_a_score_that_is_no_number_is_named():
    with pytest.raises(ValueError, match="must return one number"):
        search(scoring=lambda *_: {"accuracy": 1}).fit(X, y)


@may_collapse
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_that_a_test_fold_lacks_is_scored_by_log_loss():
    rare = np.where(np.isin(np.arange(90), [10, 70]), 2, y)

    def by_hand(model, X, y):
        return -log_loss(y, model.predict_proba(X), labels=[0, 1, 2])

    named, manual = (search(scoring=each).fit(X, rare) for each in ("neg_log_loss", by_hand))
    assert named.best_score_ == pytest.approx(manual.best_score_)


def test_the_second_of_two_named_classes_is_the_positive_one():
    named = search(scoring="neg_brier_score").fit(X, np.array(["no", "yes"])[y])
    assert named.best_score_ == search(scoring="neg_brier_score").fit(X, y).best_score_


def test_other_keywords_need_routing():
    with pytest.raises(ValueError, match=r"\['cost'\].*enable_metadata_routing"):
        search().fit(X, y, cost=WEIGHTS)


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("wanted", [True, False, "cost"])
def test_routing_gives_scorer_and_splitter_what_they_request(wanted):
    options = {
        "scoring": summed_cost().set_score_request(sample_weight=wanted),
        "cv": GroupKFold(3),
    }
    base = Trainer("logistic", tol=1e-10).set_fit_request(sample_weight=True)
    extra = {"cost": WEIGHTS[::-1]} if wanted == "cost" else {}
    assert_as_grid_search(options, base=base, sample_weight=WEIGHTS, groups=GROUPS, **extra)


@scorers_take_weights
@pytest.mark.usefixtures("routing")
def test_routing_refuses_weights_that_the_scorer_has_neither_requested_nor_declined():
    undecided = make_scorer(accuracy_score).set_score_request(sample_weight=None)
    with pytest.raises(UnsetMetadataPassedError):
        search(scoring=undecided).fit(X, y, WEIGHTS)


@pytest.mark.usefixtures("routing")
def test_routing_refuses_what_nobody_has_asked_for():
    with pytest.raises(TypeError, match="not routed"):
        search().fit(X, y, cost=WEIGHTS)


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_routing_reaches_a_search_inside_a_pipeline_and_a_cross_validation(cv):
    scoring = summed_cost().set_score_request(sample_weight="cost")
    inner = search(cv=cv, scoring=scoring).set_fit_request(sample_weight=True)
    scaler = StandardScaler(with_mean=False, with_std=False).set_fit_request(sample_weight=False)
    params = {"sample_weight": WEIGHTS, "groups": GROUPS, "cost": WEIGHTS[::-1]}
    found = cross_validate(
        make_pipeline(scaler, inner),
        X,
        y,
        cv=GroupKFold(2),
        scoring=lambda *_: 0,
        params=params,
        return_estimator=True,
        return_indices=True,
    )
    rows = found["indices"]["train"][0]
    alone = clone(inner).fit(X[rows], y[rows], **{key: params[key][rows] for key in params})
    assert found["estimator"][0][-1].best_score_ == alone.best_score_


@pytest.mark.usefixtures("routing")
def test_weights_that_the_search_declines_go_to_the_scorer_alone():
    scoring = summed_cost().set_score_request(sample_weight=True)
    model = search(scoring=scoring).set_fit_request(sample_weight=False).fit(X, y, WEIGHTS)
    np.testing.assert_array_equal(
        model.coef_, Trainer("logistic", model.lam_, tol=1e-10).fit(X, y).coef_
    )


def test_a_comparison_scores_with_unscaled_weights():
    options = {"cv": 2, "lams": [0.1], "scoring": summed_cost()}
    once, tenfold = (
        compare(X, y, ["hinge"], sample_weight=c * WEIGHTS, **options) for c in (1, 10)
    )
    np.testing.assert_allclose(tenfold.scores, 10 * once.scores)


def test_the_best_score_outlives_files_and_pickles_and_score_stays_accuracy(tmp_path):
    model = search(scoring="neg_log_loss").fit(X, y)
    assert model.score(X, y) == np.mean(model.predict(X) == y)
    save(model, tmp_path / "model.json")
    kept = (
        load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(model)),
        RELEASES[0].unpickled("trainer_cv"),
    )
    for each in model, *kept:
        assert each.best_score_ == each.cv_results_["mean_test_score"].max()
    assert not hasattr(pickle.loads(pickle.dumps(search())), "best_score_")


@pytest.mark.parametrize("kind", [Trainer, TrainerCV])
def test_a_nested_parameter_is_set_on_a_copy_of_the_loss(kind):
    shared = losses.Ramp()
    for loss in "ramp", shared:
        model = kind(loss).set_params(loss__s=-0.5)
        assert clone(model).get_params()["loss__s"] == -0.5
        held = model.loss
        assert model.set_params(**model.get_params()).loss is held
    assert shared == losses.Ramp()


def test_a_nested_parameter_needs_a_single_loss():
    with pytest.raises(ValueError, match="loss__s needs a single loss"):
        TrainerCV(["ramp", "hinge"]).set_params(loss__s=-0.5)
