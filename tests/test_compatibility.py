"""The pickles of release 0.1 open whole, and its public interface still holds."""

import json
import pickle
import warnings
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from fixtures import pinning
from matplotlib.figure import Figure
from quasisecant import Trainer, load, losses, plot, save
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

RELEASE = Path(__file__).parent / "fixtures" / "release_0_1"
EXPECTED = json.loads((RELEASE / "expected.json").read_text(encoding="utf-8"))
INTERFACE = json.loads((RELEASE / "interface.json").read_text(encoding="utf-8"))
ESTIMATORS = [name for name in EXPECTED if name.startswith(("trainer", "dask"))]
MODELS = [*ESTIMATORS, "pipeline_table", "pipeline_libsvm"]


def unpickled(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        return pickle.loads((RELEASE / f"{name}.pickle").read_bytes())


def assert_holds(found, expected):
    """`found` has every key of `expected`, with the same value up to the last digits."""
    if isinstance(expected, dict):
        assert expected.keys() <= found.keys()
        for key in expected:
            assert_holds(found[key], expected[key])
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-14)
    else:
        assert found == expected


def legend(draw, *arguments):
    ax = draw(*arguments, ax=Figure().add_subplot())
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", MODELS)
def test_a_pickled_model_has_its_predictions_and_attributes(name):
    model, (X, _) = unpickled(name), pinning.inputs(RELEASE, name)
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_holds(pinning.outputs(each, X), EXPECTED[name])


@pytest.mark.parametrize("name", MODELS)
def test_a_pickled_model_can_be_saved(name, tmp_path):
    model, (X, _) = unpickled(name), pinning.inputs(RELEASE, name)
    save(model.to_trainer() if name.startswith("dask") else model, tmp_path / "model.json")
    expected = {key: value for key, value in EXPECTED[name].items() if key != "n_rounds_"}
    assert_holds(pinning.outputs(load(tmp_path / "model.json"), X), expected)


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickled_model_fits_again_to_the_same_objective(name, warm_start):
    model = unpickled(name).set_params(warm_start=warm_start)
    model.fit(*pinning.inputs(RELEASE, name))
    assert model.objective_ == pytest.approx(EXPECTED[name]["objective_"], rel=1e-4)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_new_fit_has_every_attribute_of_the_release(name):
    model = clone(unpickled(name)).fit(*pinning.inputs(RELEASE, name))
    assert EXPECTED[name].keys() - set(pinning.METHODS) <= set(pinning.fitted_attributes(model))
    assert model.history_.keys() == EXPECTED[name]["history_"].keys()
    assert getattr(model, "cv_results_", {}).keys() >= EXPECTED[name].get("cv_results_", {}).keys()


def test_a_pickled_model_remembers_its_columns_and_its_kind_of_target():
    X, y = pinning.inputs(RELEASE, "trainer")
    with pytest.raises(ValueError, match="same order"):
        unpickled("trainer").predict(X[["b", "a", "c"]])
    with pytest.raises(ValueError, match="cannot switch between multilabel"):
        unpickled("trainer_multilabel").set_params(warm_start=True).fit(X.to_numpy(), y)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickled_history_is_drawn_with_one_label_a_phase(name):
    stages = EXPECTED[name]["history_"]["stage"]
    phases = [stage.split(": ")[-1].split(", rounded")[0] for stage in stages]
    assert legend(plot.convergence, unpickled(name)) == list(dict.fromkeys(phases))


@pytest.mark.parametrize("name", ["trainer_cv", "trainer_cv_multiclass"])
def test_a_pickled_search_draws_its_choice_and_its_suspects(name):
    model, expected = unpickled(name), EXPECTED[name]
    assert f"chosen, λ = {expected['lam_']:g}" in legend(plot.validation_curve, model)
    suspects = np.sum(np.array(expected["suspicion_"]) > 0.5)
    drawn = legend(plot.margins, model, *pinning.inputs(RELEASE, name))
    assert f"suspicion above 0.5 ({suspects})" in drawn


def test_a_pickled_dask_model_predicts_lazily():
    model, (X, _) = unpickled("dask_multiclass"), pinning.inputs(RELEASE, "dask_multiclass")
    for method in pinning.METHODS:
        found = getattr(model, method)(da.from_array(X, 25)).compute()
        assert_holds(found.tolist(), EXPECTED["dask_multiclass"][method])


def test_a_pickled_loss_has_its_parameters_and_values():
    loss = unpickled("loss")
    assert loss == losses.PiecewiseSigmoid(theta=0.4, gamma=0.2)
    for method, expected in EXPECTED["loss"].items():
        assert_holds(getattr(loss, method)(pinning.MARGINS), expected)
    assert unpickled("trainer").loss == losses.Ramp(s=-0.5)


def test_a_pickled_comparison_prints_as_it_did():
    comparison, expected = unpickled("comparison"), EXPECTED["comparison"]
    assert (str(comparison), comparison._repr_html_()) == (expected["text"], expected["html"])
    assert_holds(comparison.to_frame().to_dict(), expected["frame"])


def test_predictions_follow_assigned_weights():
    X, y = pinning.inputs(RELEASE, "trainer")
    for model in unpickled("trainer"), Trainer().fit(X, y):
        model.coef_, model.intercept_ = np.array([[0, 2, 0]]), np.array([1])
        np.testing.assert_allclose(model.decision_function(X), 2 * X["b"] + 1)
        model.intercept_[0] = 100
        assert model.predict(X).all()


def test_no_public_name_or_parameter_is_lost_or_changed():
    names = pinning.interface()["names"]
    for name, parameters in INTERFACE["names"].items():
        assert name in names
        for key, described in parameters.items():
            assert described.items() <= names[name].get(key, {}).items(), (name, key)
        for key in names[name].keys() - parameters.keys():
            added = names[name][key]
            assert "default" in added or added["kind"].startswith("VAR_"), (name, key)


def test_no_command_or_flag_is_lost_or_changed():
    commands = pinning.interface()["commands"]
    for command, flags in INTERFACE["commands"].items():
        assert flags.keys() <= commands[command].keys(), command
        for flag, now in commands[command].items():
            if flag not in flags:
                assert not now["required"], (command, flag)
                continue
            assert set(flags[flag]["choices"]) <= set(now["choices"]), (command, flag)
            assert now | {"choices": []} == flags[flag] | {"choices": []}, (command, flag)
