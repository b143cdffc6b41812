"""The plots draw the numbers they promise."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from quasisecant import Encoder, Relabeler, Trainer, TrainerCV, explain, load, losses, save, train
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.loans import loans

pytest.importorskip("matplotlib").use("agg")
pyplot, plot = import_module("matplotlib.pyplot"), import_module("quasisecant.plot")

FLIPPED = [3, 50, 77]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def blobs(classes=2):
    """Classes far apart, with the labels of `FLIPPED` wrong."""
    centres = 6 * np.eye(classes)
    X, y = make_blobs(120, centers=centres, random_state=0)
    y[FLIPPED] = (y[FLIPPED] + 1) % classes
    return X, y


def labelled(ax):
    return {line.get_label(): line for line in ax.lines if not line.get_label().startswith("_")}


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(ax):
    return next(line.get_xdata() for line in ax.lines if line.get_marker() == "|")


def counts(ax):
    return [sum(bar.get_height() for bar in bars) for bars in ax.containers]


def test_every_plot_returns_the_axes_it_was_given_or_new_ones():
    X, y = blobs()
    search = TrainerCV(lams=[0.1], cv=2).fit(X, y)
    relabeler = Relabeler().fit(X, votes=np.column_stack([y, y]))
    calls = {
        "curves": (make_pipeline(Encoder(curves=True), Trainer("logistic")).fit(*loans()),),
        "coefficient_path": (TrainerCV("logistic", cv=2, l1_ratio=1).fit(X, y),),
        "loss_curves": (),
        "validation_curve": (search,),
        "margins": (search, X, y),
        "convergence": (search,),
        "confusion": (relabeler,),
        "annotators": (relabeler,),
        "strongest_features": (search,),
    }
    without_lines = {"confusion", "annotators", "strongest_features"}
    assert sorted(calls) == plot.__all__
    for name, args in calls.items():
        draw, ax = getattr(plot, name), pyplot.figure().add_subplot()
        assert draw(*args) is not ax
        assert not ax.has_data()
        assert draw(*args, ax=ax) is ax
        assert ax.has_data() if name in without_lines else ax.lines
        ax.figure.canvas.draw()
        with pytest.raises(ValueError, match="ax must be"):
            draw(*args, ax=ax.figure)


def test_a_numpy_number_is_labelled_as_a_plain_one():
    ramps = [losses.Ramp(np.float32(-0.5)), losses.Ramp(np.int64(-2))]
    assert legend(plot.loss_curves(ramps)) == ["ramp (s=-0.5)", "ramp (s=-2)"]


def test_a_missing_matplotlib_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import quasisecant, quasisecant.plot"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: quasisecant.plot needs matplotlib" in result.stderr
    assert "quasisecant[plot]" in result.stderr


def test_by_default_every_loss_has_a_line_of_its_own_style():
    lines = labelled(plot.loss_curves())
    assert list(lines) == losses.names()
    assert len({(line.get_color(), line.get_linestyle()) for line in lines.values()}) == len(lines)


def test_a_loss_curve_follows_the_formula_through_a_distant_kink():
    ax = plot.loss_curves(losses.Ramp(s=-7))
    t, values = labelled(ax)["ramp (s=-7)"].get_data()
    np.testing.assert_allclose(values, np.clip(1 - t, 0, 8))
    assert {-7, 1} <= set(t)
    assert ax.get_xlim()[0] < -7
    assert ax.get_ylim()[1] > 8


@pytest.mark.parametrize(("name", "limits", "value"), [("zero_one", [1, 0], 1), ("psi", [2, 1], 1)])
def test_a_jump_is_a_gap_with_a_dot_at_its_value(name, limits, value):
    curve, rings, dot = plot.loss_curves(name).lines
    assert np.nanmax(np.abs(np.diff(curve.get_ydata()))) < 0.05
    assert rings.get_xydata().tolist() == [[0, limit] for limit in limits]
    assert dot.get_xydata().tolist() == [[0, value]]


@pytest.mark.parametrize(("given", "message"), [("nope", "unknown"), ([], "empty"), (3, "unknown")])
def test_bad_losses_are_refused_before_a_figure_opens(given, message):
    with pytest.raises(ValueError, match=message):
        plot.loss_curves(given)
    assert not pyplot.get_fignums()


def test_the_validation_curve_sorts_each_loss_by_lam_and_stars_the_choice():
    tried = {"hinge": "hinge", "ramp": "ramp", "ramp (s=-2)": losses.Ramp(s=-2)}
    X, y = make_blobs(120, centers=[[0, 0], [2, 1]], random_state=0)
    search = TrainerCV(list(tried.values()), [0.01, 1, 0.1], cv=3).fit(X, y)
    results, ax = search.cv_results_, plot.validation_curve(search)
    lines = labelled(ax)
    for name, loss in tried.items():
        rows = [results["params"].index({"loss": loss, "lam": lam}) for lam in (0.01, 0.1, 1)]
        for label, key in ("test", "mean_test_score"), ("training", "mean_train_score"):
            lams, scores = lines[f"{name}, {label}"].get_data()
            assert lams.tolist() == [0.01, 0.1, 1]
            assert scores.tolist() == results[key][rows].tolist()
    assert ax.lines[-1].get_xydata().tolist() == [[search.lam_, results["mean_test_score"].max()]]
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", "accuracy")


@pytest.mark.parametrize("lams", [[0], [0, 0.01, 0.1]])
def test_a_lam_of_zero_stays_in_view(lams):
    ax = plot.validation_curve(TrainerCV("logistic", lams, cv=2).fit(*blobs()))
    ax.figure.canvas.draw()
    assert ax.get_xlim()[0] < 0 <= max(lams) < ax.get_xlim()[1]


def test_dollar_signs_in_a_users_text_are_not_mathematics():
    def scorer(model, X, y):
        return model.score(X, y)

    scorer.__name__ = r"$\nonsense{$"
    X, y = blobs(3)
    labels = np.array([r"$\oops$", "_low", "a: $b^$"])[y]
    search = TrainerCV("square", [0.1], cv=2, scoring=scorer).fit(X, labels)
    curve = plot.validation_curve(search)
    assert curve.get_ylabel() == r"\$\nonsense{\$"
    for ax in curve, plot.convergence(search), plot.margins(search, X, labels):
        ax.figure.canvas.draw()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [Trainer(), Trainer("square"), LogisticRegression()], ids=str)
def test_without_suspicion_the_rows_of_negative_margin_are_marked(model, classes):
    X, y = blobs(classes)
    labels = np.array(["a", "b", "c"])[y]
    scores = model.fit(X, labels).decision_function(X)
    if classes == 2:
        scores = np.column_stack([0 * scores, scores])
    ax = plot.margins(model, X, labels)
    np.testing.assert_allclose(ticks(ax), [scores[i, y[i]] - scores[i].max() for i in FLIPPED])
    assert counts(ax) == [3, 117]
    assert legend(ax) == ["negative margin (3)", "other rows (117)"]
    assert all(bar.get_center()[0] < 0 for bar in ax.containers[0] if bar.get_height())


@pytest.mark.parametrize("classes", [2, 3])
def test_suspicion_marks_the_training_rows_and_no_others(classes):
    X, y = blobs(classes)
    model = make_pipeline(StandardScaler(), TrainerCV(lams=[0.01])).fit(X, y)
    assert legend(plot.margins(model, X, y))[0] == "suspicion above 0.5 (3)"
    for rows in slice(100), slice(None, None, -1):
        assert legend(plot.margins(model, X[rows], y[rows]))[0] == "negative margin (3)"


def test_a_loaded_search_is_drawn_by_its_margins(tmp_path):
    X, y = blobs()
    save(TrainerCV(lams=[0.01]).fit(X, y), path := tmp_path / "model.json")
    assert legend(plot.margins(load(path), X, y))[0] == "negative margin (3)"


def test_a_row_that_was_never_held_out_is_no_suspect():
    X, y = blobs()
    cv = ShuffleSplit(1, test_size=0.3, random_state=0)
    held_out = set(next(cv.split(X))[1]) & set(FLIPPED)
    assert len(held_out) < len(FLIPPED)
    ax = plot.margins(TrainerCV(lams=[0.01], cv=cv).fit(X, y), X, y)
    assert counts(ax) == [len(held_out), len(y) - len(held_out)]


def test_margins_that_are_all_zero_are_counted():
    X, y = blobs()
    model = Trainer().fit(X, y)
    model.coef_[:], model.intercept_[:] = 0, 0
    assert counts(plot.margins(model, X, y)) == [0, 120]


def test_an_outlier_does_not_squeeze_the_histogram():
    X, y = blobs()
    model = Trainer().fit(X, y)
    X[FLIPPED[0]] *= 1e4
    ax = plot.margins(model, X, y)
    assert counts(ax) == [3, 117]
    assert sum(bar.get_height() > 0 for bar in ax.containers[1]) > 5
    assert "(1 beyond" in ax.get_xlabel()


def test_a_long_legend_covers_no_curve():
    search = TrainerCV(["hinge", "ramp", "logistic"], [0.1, 0.01], cv=2).fit(*blobs())
    for ax in plot.loss_curves(), plot.validation_curve(search):
        ax.figure.canvas.draw()
        assert not ax.get_legend().get_window_extent().overlaps(ax.get_window_extent())


def test_margins_refuses_labels_that_do_not_fit():
    X, y = blobs()
    model, both = Trainer().fit(X, y), np.column_stack([y, 1 - y])
    with pytest.raises(ValueError, match="X has 120 rows"):
        plot.margins(model, X, y[1:])
    with pytest.raises(ValueError, match=r"y holds 2, but the model's classes are \[0, 1\]"):
        plot.margins(model, X, y + 1)
    with pytest.raises(ValueError, match="multilabel"):
        plot.margins(Trainer().fit(X, both), X, both)


@pytest.mark.parametrize(("loss", "classes"), [("ramp", 2), ("square", 3)])
def test_convergence_draws_every_step_and_joins_no_two_stages(loss, classes):
    model = Trainer(loss).fit(*blobs(classes))
    history, ax = model.history_, plot.convergence(model)
    drawn = [line.get_xydata() for line in ax.lines]
    np.testing.assert_array_equal(np.vstack(drawn).T, [history["passes"], history["objective"]])
    changes = np.flatnonzero(history["stage"][1:] != history["stage"][:-1]) + 1
    assert np.cumsum([len(points) for points in drawn])[:-1].tolist() == changes.tolist()
    assert loss in legend(ax)
    assert len(legend(ax)) < len(drawn)


def test_a_model_that_is_unfitted_or_of_another_kind_is_refused():
    X, y = blobs()
    for draw in plot.validation_curve, plot.convergence, lambda model: plot.margins(model, X, y):
        with pytest.raises(NotFittedError):
            draw(TrainerCV())
        with pytest.raises(ValueError, match="got str"):
            draw("ramp")
    with pytest.raises(ValueError, match="needs a fitted TrainerCV"):
        plot.validation_curve(Trainer().fit(X, y))


def test_convergence_colours_by_the_stored_phases_and_not_by_the_stages_names(tmp_path):
    model = Trainer("ramp").fit(*blobs())
    phases = legend(plot.convergence(model))
    model.history_["stage"] = np.array([f"step {i}" for i in range(model.n_iter_)])
    save(model, tmp_path / "model.json")
    for each in model, load(tmp_path / "model.json"):
        assert legend(plot.convergence(each)) == phases


def test_the_curves_are_those_of_explain_with_the_strongest_first():
    model = make_pipeline(Encoder(curves=True), Trainer("logistic")).fit(*loans())
    panels, table = plot.curves(model).figure.axes, explain(model).to_frame()
    assert [ax.get_xlabel() for ax in panels[:2]] == ["age", "debt"]
    assert len(panels) == 4
    expected = table.loc[table["column"] == "age", ["value", "effect"]]
    np.testing.assert_allclose(panels[0].lines[0].get_xydata(), expected)
    with pytest.raises(ValueError, match="columns must be among"):
        plot.curves(model, ["shop"])
    with pytest.raises(ValueError, match="curves=True"):
        plot.curves(make_pipeline(Encoder(), Trainer("logistic")).fit(*loans()))


def test_a_pair_is_drawn_without_what_its_columns_add_alone():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, 20_000))
    scores = 2 * a - b + 3 * (a - 0.5) * (b - 0.5) + rng.logistic(size=20_000)
    frame = pd.DataFrame({"a": a, "$b$": np.array(["low", "high"])[b], "y": scores > 0})
    ax = plot.curves(train(frame, "y", loss="logistic"), "a × $b$")
    levels = [label.get_text() for label in ax.get_yticklabels()]
    expected = np.array([{"low": [0.75, -0.75], "high": [-0.75, 0.75]}[name] for name in levels])
    assert np.asarray(ax.collections[0].get_array()) == pytest.approx(expected, abs=0.1)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", r"\$b\$")
