"""The manual's plots. Our methods are blue, and each also has a marker or a line of its own."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, PercentFormatter

from benchmarks.publish.formats import race_names, unstacked
from benchmarks.store import read

Styles = dict[str, dict[str, Any]]

DARK, LIGHT, RED, ORANGE, GREY = "#08519c", "#6baed6", "#d62728", "#ff9f40", "#666666"
SAME_LOSS = "Ours, with the peer's loss"
LINES: Styles = {
    "ramp": {"color": DARK, "linewidth": 2.5, "zorder": 3},
    "smoothed_01": {"color": LIGHT, "linewidth": 2},
    "LinearSVC": {"color": RED, "linestyle": "--"},
    "LogisticRegression": {"color": ORANGE, "linestyle": "-."},
    "cleanlab": {"color": GREY, "linestyle": ":"},
}


def _legend(figure: Figure) -> Figure:
    """One for all panels, below them."""
    handles = {}
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
        handles |= {
            label: line for line, label in zip(*ax.get_legend_handles_labels(), strict=True)
        }
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=6, frameon=False)
    return figure


def _dots(ax: Axes, frame: pd.DataFrame, styles: Styles) -> None:
    """A line for each row of the frame, and on it a marker for each column."""
    for name, style in styles.items():
        if name in frame and frame[name].notna().any():
            ax.plot(frame[name], range(len(frame)), linestyle="", label=name, **style)
    ax.set_yticks(range(len(frame)), frame.index)
    ax.set_ylim(len(frame) - 0.5, -0.5)
    ax.grid(color="0.9")
    ax.set_axisbelow(True)


def _rising(section: str, rows: int) -> Figure:
    figure = Figure((10, 0.5 + 2.8 * rows), layout="constrained")
    panels = read(section).groupby("noise", sort=False)
    for ax, (title, records) in zip(figure.subplots(rows, 3).flat, panels, strict=True):
        means = records.groupby("wrong")[list(LINES)].mean()
        for name, style in LINES.items():
            ax.plot(means[name], label=name, **style)
        ax.set_title(str(title), fontsize="medium")
        ax.set_xticks(means.index[:: len(means) // 5 + (len(means) > 5)])
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        if ax.get_subplotspec().is_last_row():
            ax.set_xlabel("Wrong training rows")
    figure.supylabel("Accuracy on clean test rows, %", fontsize="medium")
    return _legend(figure)


def robustness() -> Figure:
    return _rising("robustness.rising", 2)


def breakdown() -> Figure:
    return _rising("breakdown.rising", 1)


def speed() -> Figure:
    two, many = read("speed.races"), read("many_classes.races")
    panels = {
        "Two classes, against SVMs": two.query("loss != 'logistic'"),
        "Two classes, against logistic regression": two.query("loss == 'logistic'"),
        "Many classes, against logistic regression": many,
    }
    styles: Styles = {
        "Fastest peer": {"color": RED, "marker": "X", "markersize": 9},
        "Peers stopped short": {"color": RED, "marker": ">", "markersize": 9},
        SAME_LOSS: {"color": "black", "marker": "s", "fillstyle": "none", "markersize": 8},
        "smoothed_01": {"color": LIGHT, "marker": "D"},
        "ramp": {"color": DARK, "marker": "o"},
    }
    figure = Figure((9.5, 7), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True, height_ratios=[7, 7, 5])
    for ax, (title, races) in zip(axes, panels.items(), strict=True):
        races = races.assign(name=race_names(races))
        races["loss"] = races["loss"].replace(["hinge", "logistic"], SAME_LOSS)
        frame, peers = unstacked(races, "name", "loss", "seconds"), races.groupby("name").first()
        frame["Fastest peer"] = peers["peer seconds"].where(peers["peer"].notna())
        frame["Peers stopped short"] = peers["peer seconds"].where(peers["peer"].isna())
        _dots(ax, frame, styles)
        winners = (
            peers["peer"]
            .reindex(frame.index)
            .fillna("")
            .str.replace("LogisticRegression", "scikit-learn")
        )
        names = ax.secondary_yaxis("right")
        names.set_yticks(range(len(frame)), winners, color=RED, fontsize="small")
        names.tick_params(length=0)
        names.spines["right"].set_visible(False)
        ax.set_title(title, fontsize="medium")
    axes[-1].set(xscale="log", xlabel="Seconds for a fit (further left is faster)")
    axes[-1].xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes[-1].xaxis.set_major_formatter(FormatStrFormatter("%g"))
    return _legend(figure)


def boosting() -> Figure:
    aucs = unstacked(read("boosting.ranking"), ["condition", "data"], "method", "AUC")
    styles: Styles = {
        "EBM": {"color": ORANGE, "marker": "s"},
        "train": {"color": DARK, "marker": "o"},
    }
    figure = Figure((10, 3.6), layout="constrained")
    axes = figure.subplots(1, 3, sharex=True, sharey=True)
    for ax, condition in zip(axes, aucs.index.unique("condition"), strict=True):
        frame = aucs.loc[condition]
        ax.axvline(0, color=RED, linewidth=1, label="LightGBM")
        _dots(ax, frame.sub(frame["LightGBM"], axis=0), styles)
        ax.set_title(condition, fontsize="medium")
    axes[1].set_xlabel("Test AUC less LightGBM's, in points (further right is better)")
    return _legend(figure)


def real_noise() -> Figure:
    sets = read("real_noise.by_set").sort_values("wrong")
    sets.index = sets["data"] + sets["wrong"].map(", {:.0f}% wrong".format)
    columns = {
        "cleanlab": "cleanlab",
        "Relabeler": "Relabeler",
        "Relabeler verified": "Relabeler, 100 rows verified",
        "logistic on gold": "Logistic regression on gold labels",
    }
    gains = sets[list(columns)].sub(sets["logistic"], axis=0).rename(columns=columns)
    marks = (GREY, "X"), (LIGHT, "D"), (DARK, "o"), ("black", "|")
    styles = {n: {"color": c, "marker": m} for n, (c, m) in zip(gains, marks, strict=True)}
    ax = (figure := Figure((9, 4.6), layout="constrained")).subplots()
    ax.axvline(0, color=RED, linewidth=1)
    _dots(ax, gains, styles)
    ax.set_xlabel("Accuracy less that of logistic regression on the given labels, in points")
    return _legend(figure)


def paper_accuracy() -> Figure:
    sets = read("paper.accuracy").groupby("data", sort=False)
    styles: Styles = {
        "paper": {"color": RED, "marker": "X"},
        "classic": {"color": "black", "marker": "s", "fillstyle": "none", "markersize": 8},
        "default": {"color": DARK, "marker": "o"},
        "default, raw": {"color": LIGHT, "marker": "D", "markersize": 4},
    }
    figure = Figure((11, 4.6), layout="constrained")
    grid = figure.subplots(2, len(sets), sharex="col", sharey=True)
    for column, (name, records) in zip(grid.T, sets, strict=True):
        for ax, part in zip(column, ("training", "test"), strict=True):
            _dots(ax, unstacked(records, "loss", "source", part), styles)
            ax.set_title(f"{name}, {part}", fontsize="medium")
    grid[1, len(sets) // 2].set_xlabel("Accuracy, %")
    return _legend(figure)


def paper_lambda() -> Figure:
    figure = Figure((11, 5.4), layout="constrained")
    grid = figure.subplots(2, 3, sharex=True, sharey="col")
    panels = read("paper.curves").groupby(["scaling", "data", "loss"], sort=False)
    for ax, ((scaling, name, loss), records) in zip(grid.flat, panels, strict=True):
        ax.semilogx("lam", "training", ".--", data=records, color=LIGHT, label="training")
        ax.semilogx("lam", "test", ".-", data=records, color=DARK, label="test")
        ax.set_title(f"{name}, {scaling}, {loss}", fontsize="medium")
    grid[1, 1].set_xlabel("λ")
    figure.supylabel("Accuracy, %", fontsize="medium")
    return _legend(figure)


ALL = robustness, breakdown, speed, boosting, real_noise, paper_accuracy, paper_lambda
