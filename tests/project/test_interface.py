"""A program that follows the last release's manual keeps working."""

import json

import pytest
from sklearn.base import clone

from tests.fixtures import pinning
from tests.support.releases import RELEASES

SHOWN = json.loads(pinning.INTERFACE.read_text(encoding="utf-8"))
LAST = RELEASES[-1]
# The changelog gives the argument that restores each of these defaults.
for name in (
    "quasisecant.Trainer",
    "quasisecant.TransductiveTrainer",
    "quasisecant.dask.DaskTrainer",
):
    for key, described in SHOWN["names"][name.rpartition(".")[0]][name].items():
        if key in ("lam", "unlabeled_weight"):
            described["default"] = "'auto'"


@pytest.mark.parametrize("module", pinning.MODULES)
def test_no_documented_name_or_parameter_is_lost_or_changed(module):
    if module == "quasisecant.onnx":
        pytest.importorskip("onnxruntime")
    names = pinning.names_in(module)
    for name, parameters in SHOWN["names"][module].items():
        assert name in names
        for key, described in parameters.items():
            assert described.items() <= names[name].get(key, {}).items(), (name, key)
        for key in names[name].keys() - parameters.keys():
            added = names[name][key]
            assert "default" in added or added["kind"].startswith("VAR_"), (name, key)


def test_no_command_or_flag_is_lost_or_changed():
    commands = pinning.commands()
    for command, flags in SHOWN["commands"].items():
        assert flags.keys() <= commands[command].keys(), command
        for flag, now in commands[command].items():
            if flag not in flags:
                assert not now["required"], (command, flag)
                continue
            assert set(flags[flag]["choices"]) <= set(now["choices"]), (command, flag)
            assert now | {"choices": []} == flags[flag] | {"choices": []}, (command, flag)


@pytest.mark.parametrize("name", [n for n in LAST.expected if n.startswith(("trainer", "dask"))])
def test_a_new_fit_has_every_documented_attribute(name):
    model, expected = clone(LAST.unpickled(name)).fit(*LAST.inputs(name)), LAST.expected[name]
    assert expected.keys() - set(pinning.METHODS) <= set(pinning.fitted_attributes(model))
    assert model.history_.keys() == expected["history_"].keys()
    assert getattr(model, "cv_results_", {}).keys() >= expected.get("cv_results_", {}).keys()
