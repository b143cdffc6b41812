"""Pictures in the manner of the paper's Figures 1 to 10."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from quasisecant import plot

from benchmarks.paper.runs import FINE_LAMS, FOLDS, LOSSES, TEST, TRAIN, Array
from examples.figures import save

LOSS_FIGURES = (
    ["square"],
    ["hinge"],
    ["squared_hinge", "exponential", "logistic"],
    ["psi", "piecewise_sigmoid"],
    ["ramp"],
    ["normalized_sigmoid", "two_layer"],
    ["smoothed_01"],
)
LAM_FIGURES = (("liver", "smoothed_01"), ("liver", "ramp"), ("australian", "smoothed_01"))


def loss_figures(folder: Path) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    for number, names in enumerate(LOSS_FIGURES, 1):
        ax = plot.loss_curves(names, ax=figure.add_subplot(2, 4, number))
        ax.set_title(f"Figure {number}")
        # Room for the legend above a bounded loss.
        ax.set_ylim(top=1.35 * ax.get_ylim()[1])
    save(figure, folder / "paper_losses.png")


def lam_figures(folder: Path, by_scaling: Mapping[str, Mapping[str, Array]]) -> None:
    """One row for each scaling. A band spans the shuffles."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    grid = figure.subplots(len(by_scaling), len(LAM_FIGURES), sharex=True, sharey="col")
    for row, (scaling, sweeps) in zip(grid, by_scaling.items(), strict=True):
        for number, (ax, (name, loss)) in enumerate(zip(row, LAM_FIGURES, strict=True), 8):
            for part, label, style in (TRAIN, "training", ".--"), (TEST, "test", ".-"):
                scores = sweeps[name][:, LOSSES.index(loss), :, part]
                shuffles = scores.reshape(-1, FOLDS, len(FINE_LAMS)).mean(axis=1)
                ax.semilogx(FINE_LAMS, shuffles.mean(axis=0), style, label=label)
                ax.fill_between(FINE_LAMS, shuffles.min(axis=0), shuffles.max(axis=0), alpha=0.2)
            ax.set_title(f"Figure {number}: {name}, {loss}", fontsize="medium")
        row[0].set_ylabel(f"{scaling} columns\naccuracy, %")
    for ax in grid[-1]:
        ax.set_xlabel("λ")
    grid[0, 0].legend()
    save(figure, folder / "paper_lambda.png")
