"""What earlier releases stored opens whole."""

import json
import pickle
import re
from importlib.util import find_spec

import dask.array as da
import numpy as np
import pytest
from matplotlib.figure import Figure
from quasisecant import Trainer, load, losses, plot, save
from scipy.special import softmax
from sklearn.base import clone

from tests.fixtures import pinning
from tests.support.releases import RELEASES

NEEDS_EMBEDDER = [
    pytest.mark.skipif(
        not find_spec("sentence_transformers"), reason="needs sentence-transformers"
    ),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
    pytest.mark.xdist_group("embedder"),
]


def each_pinned(wanted):
    return pytest.mark.parametrize(
        ("release", "name"),
        [
            pytest.param(release, name, marks=NEEDS_EMBEDDER * ("embedding" in name))
            for release in RELEASES
            for name in release.expected
            if wanted(release, name)
        ],
        ids=str,
    )


PRINTED = "report", "explanation"
each_release = pytest.mark.parametrize("release", RELEASES, ids=str)
each_model = each_pinned(lambda _, name: name not in ("loss", "comparison", *PRINTED))
each_trainer = each_pinned(lambda _, name: name.startswith(("trainer", "dask")))


def assert_holds(found, expected, name=""):
    """`found` has every key of `expected`, with the same value up to the last digits."""
    if isinstance(expected, dict):
        assert expected.keys() <= found.keys()
        for key in expected:
            assert_holds(found[key], expected[key], name)
    elif np.asarray(expected).dtype.kind == "f":
        # An embedder computes in float32, whose last digits depend on the processor.
        atol = 1e-5 if "embedding" in name else 1e-14
        np.testing.assert_allclose(found, expected, rtol=1e-10, atol=atol)
    else:
        assert found == expected


def legend(draw, *arguments):
    ax = draw(*arguments, ax=Figure().add_subplot())
    return [text.get_text() for text in ax.get_legend().get_texts()]


@each_model
def test_a_pickled_model_has_its_predictions_and_attributes(release, name):
    model, (X, _) = release.unpickled(name), release.inputs(name)
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_holds(pinning.outputs(each, X), release.expected[name], name)


@each_release
def test_a_stored_logistic_difference_gets_the_probabilities_of_the_loss_that_it_had(
    release, tmp_path
):
    """No release stored that loss, so another's model is given its name. Its μ was always 1."""
    X, _ = release.inputs("trainer_multiclass")
    stored = vars(release.unpickled("trainer_multiclass")) | {"loss": "logistic_difference"}
    del stored["_calibration"]
    unpickled, path = Trainer.__new__(Trainer), tmp_path / "model.json"
    unpickled.__setstate__(stored)
    save(unpickled, path)
    document = json.loads(path.read_text()) | {"version": 3}
    del document["fitted"]["floors"]
    path.write_text(json.dumps(document))
    odds = 1 + (np.e - 1) * softmax(unpickled.decision_function(X), axis=1)
    for model in unpickled, load(path):
        np.testing.assert_allclose(model.predict_proba(X), odds / odds.sum(axis=1, keepdims=True))


@each_model
def test_a_pickled_model_can_be_saved(release, name, tmp_path):
    model, (X, _) = release.unpickled(name), release.inputs(name)
    save(model.to_trainer() if name.startswith("dask") else model, tmp_path / "model.json")
    expected = {key: value for key, value in release.expected[name].items() if key != "n_rounds_"}
    assert_holds(pinning.outputs(load(tmp_path / "model.json"), X), expected, name)


@each_pinned(lambda release, name: (release.folder / f"{name}.json").exists())
def test_a_model_file_has_its_predictions_and_attributes(release, name):
    model = load(release.folder / f"{name}.json")
    assert_holds(pinning.outputs(model, release.inputs(name)[0]), release.expected[name], name)


@each_pinned(lambda _, name: name in PRINTED)
def test_a_pickled_result_prints_as_it_did(release, name):
    assert str(release.unpickled(name)) == release.expected[name]["text"]


@pytest.mark.parametrize("release", RELEASES[1:], ids=str)
def test_a_pickled_relabeler_reports_and_picks_rows(release):
    model = release.unpickled("relabeler_multiclass")
    assert "Verified rows: 20." in str(model.report())
    assert sorted(model.to_verify(60)) == [row for row in range(60) if row % 3]


@pytest.mark.parametrize("warm_start", [False, True])
@each_trainer
def test_a_pickled_model_fits_again_to_the_same_objective(release, name, warm_start):
    model = release.unpickled(name).set_params(warm_start=warm_start)
    if hasattr(model, "cv_results_"):
        # A search may break a tie in the score otherwise, so it is then held to the stored choice.
        searched = clone(model).fit(*release.inputs(name))
        assert searched.best_score_ == pytest.approx(model.best_score_)
        model.set_params(loss=model.loss_, lams=[model.lam_])
    model.fit(*release.inputs(name))
    assert model.objective_ == pytest.approx(release.expected[name]["objective_"], rel=1e-4)


@each_release
def test_a_pickled_model_remembers_its_columns_and_its_kind_of_target(release):
    X, y = release.inputs("trainer")
    with pytest.raises(ValueError, match="same order"):
        release.unpickled("trainer").predict(X[["b", "a", "c"]])
    with pytest.raises(ValueError, match="cannot switch between multilabel"):
        release.unpickled("trainer_multilabel").set_params(warm_start=True).fit(X.to_numpy(), y)


@each_trainer
def test_a_pickled_history_is_drawn_with_one_label_a_phase(release, name):
    stages = release.expected[name]["history_"]["stage"]
    phases = [re.split(", (rounded|smoothing)", stage.split(": ")[-1])[0] for stage in stages]
    assert legend(plot.convergence, release.unpickled(name)) == list(dict.fromkeys(phases))


@each_release
@pytest.mark.parametrize("name", ["trainer_cv", "trainer_cv_multiclass"])
def test_a_pickled_search_draws_its_choice_and_its_suspects(release, name):
    model, expected = release.unpickled(name), release.expected[name]
    assert f"chosen, λ = {expected['lam_']:g}" in legend(plot.validation_curve, model)
    suspects = np.sum(np.array(expected["suspicion_"]) > 0.5)
    drawn = legend(plot.margins, model, *release.inputs(name))
    assert f"suspicion above 0.5 ({suspects})" in drawn


@each_release
def test_a_pickled_dask_model_predicts_lazily(release):
    model, (X, _) = release.unpickled("dask_multiclass"), release.inputs("dask_multiclass")
    for method in pinning.METHODS:
        found = getattr(model, method)(da.from_array(X, 25)).compute()
        assert_holds(found.tolist(), release.expected["dask_multiclass"][method])


@each_release
def test_a_pickled_loss_has_its_parameters_and_values(release):
    loss = release.unpickled("loss")
    assert loss == losses.PiecewiseSigmoid(theta=0.4, gamma=0.2)
    for method, expected in release.expected["loss"].items():
        assert_holds(getattr(loss, method)(pinning.MARGINS), expected)
    assert release.unpickled("trainer").loss == losses.Ramp(s=-0.5)


@each_release
def test_a_pickled_comparison_prints_as_it_did(release):
    comparison, expected = release.unpickled("comparison"), release.expected["comparison"]
    assert (str(comparison), comparison._repr_html_()) == (expected["text"], expected["html"])
    assert_holds(comparison.to_frame().to_dict(), expected["frame"])


@each_release
def test_predictions_follow_assigned_weights(release):
    X, y = release.inputs("trainer")
    for model in release.unpickled("trainer"), Trainer().fit(X, y):
        model.coef_, model.intercept_ = np.array([[0, 2, 0]]), np.array([1])
        np.testing.assert_allclose(model.decision_function(X), 2 * X["b"] + 1)
        model.intercept_[0] = 100
        assert model.predict(X).all()
