"""`explain` ranks columns, speaks in the data's units, and its reasons add up to the score."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from quasisecant import Encoder, Trainer, explain, load, plot, save
from sklearn.pipeline import make_pipeline

from tests.support.commands import (
    QUICK,
    in_an_empty_folder,  # noqa: F401
    libsvm,
    records,
    run,
    write,
)
from tests.support.loans import loans

X, Y = loans()


def fitted(curves, frame=X, y=Y):
    return make_pipeline(Encoder(curves=curves), Trainer("logistic", 1e-3)).fit(frame, y)


def test_columns_are_ranked_by_the_spread_of_what_they_add():
    model = fitted(curves=True)
    ranked = explain(model).to_frame().groupby("column", sort=False)["importance"].first()
    assert list(ranked.index[:2]) == ["age", "debt"]
    spreads = explain(model, X).to_frame().groupby("column")["effect"].std()
    assert_allclose(ranked[["age", "debt"]], spreads[["age", "debt"]], rtol=0.05)


def test_straight_lines_and_the_intercept_give_the_score_from_the_raw_data():
    model = fitted(False, frame := X[["age", "debt"]])
    effects = explain(model).to_frame().set_index("feature")["effect"]
    assert_allclose(
        frame @ effects[frame.columns] + effects["(intercept)"], model.decision_function(frame)
    )


def test_the_knots_give_the_score_by_interpolation():
    model = fitted(True, frame := X[["age"]])
    *knots, intercept = explain(model).to_frame()[["value", "effect"]].to_numpy()
    curve = np.interp(frame["age"], *np.transpose(knots))
    assert_allclose(curve + intercept[1], model.decision_function(frame), atol=1e-12)


@pytest.mark.parametrize("curves", [False, True])
@pytest.mark.parametrize("y", [Y, Y + (X["debt"] > 20_000)], ids=["two", "three"])
def test_a_rows_reasons_add_up_to_its_score(curves, y):
    model = fitted(curves, y=y)
    found = explain(model, X[:30], top=2).to_frame()
    scores = model.decision_function(X[:30]).reshape(30, -1).max(axis=1)
    assert_allclose(found.groupby("row")["effect"].sum(), scores)
    assert set(found["feature"][found["column"] == "age"]) == {"age"}


def test_the_command_gives_the_same_reasons():
    save(model := fitted(curves=True), "model.json")
    X[:5].to_parquet("rows.parquet")
    found = records(run("explain", "model.json", "--rows", "rows.parquet"))
    assert_allclose(
        [float(each["effect"]) for each in found], explain(model, X[:5]).columns["effect"]
    )


def test_an_estimator_without_an_encoder_is_explained_by_feature():
    model = Trainer("logistic").fit(numbers := X[["age", "debt"]] / [20, 1e4], Y)
    found = explain(model, numbers[:3]).to_frame()
    assert_allclose(found.groupby("row")["effect"].sum(), model.decision_function(numbers[:3]))
    with pytest.raises(ValueError, match="top"):
        explain(model, top=0)


def test_the_effects_of_libsvm_columns_are_in_the_files_units():
    run("train", write(libsvm(), "data.svm"), *QUICK, "-o", "model.json")
    model, row = load("model.json"), np.array([[3.0, 0, 40]])
    effects = explain(model).to_frame().set_index("feature")["effect"]
    score = effects[["index 1", "index 3", "(intercept)"]] @ [3, 40, 1]
    assert score == pytest.approx(model.decision_function(row)[0])


def test_close_knots_have_names_of_their_own():
    frame = X[["age"]].round() + 1.7e12
    names = Encoder(curves=True).fit(frame).get_feature_names_out()
    assert len(set(names)) == len(names) > 5


def test_a_placeholder_date_can_be_drawn():
    days = X["day"].dt.strftime("%Y-%m-%d").where(X["age"] < 70, "9999-12-31")
    ax = plot.curves(fitted(True, days.to_frame()), ax=Figure().add_subplot())
    ax.figure.savefig("curve.png")
    assert ax.get_xlim()[0] < ax.lines[0].get_xdata()[0]
