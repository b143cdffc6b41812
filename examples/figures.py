"""Draw the illustrations of the README and the manual, into docs/img."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image
from quasisecant import Trainer, losses, plot, train

FOLDER = Path(__file__).parents[1] / "docs" / "img"
ROWS, OUTLIERS = 100, 15
LAM = 0.01
COLOURS = np.array(["tab:blue", "tab:orange"])
VIEW = {"xlim": (-4.5, 11.8), "ylim": (-4, 6)}
# The losses of Figures 1 to 7 of Zhao, Mammadov and Yearwood (2010).
PAPER_FIGURES = (
    ["square"],
    ["hinge"],
    ["squared_hinge", "exponential", "logistic"],
    ["psi", "piecewise_sigmoid"],
    ["ramp"],
    ["normalized_sigmoid", "two_layer"],
    ["smoothed_01"],
)

Table = tuple[NDArray[np.float64], NDArray[np.intp]]


def save(figure: Figure, path: Path) -> None:
    """Write a PNG with a palette, which takes about a third of the bytes."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.open(buffer).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def clouds(rows: int, rng: np.random.Generator) -> Table:
    """Two classes of `rows` rows each, side by side."""
    y = np.repeat([0, 1], rows)
    return rng.normal(size=(2 * rows, 2)) * [0.6, 1.3] + np.outer(2 * y - 1, [1.3, 0]), y


def boundary(ax: Axes, model: Trainer, **style: object) -> None:
    w, b = model.coef_[0], model.intercept_[0]
    nearest = -b * w / (w @ w)
    ax.axline(nearest, nearest + np.array([-w[1], w[0]]), **style)


def outlier() -> Figure:
    rng = np.random.default_rng(0)
    (X, y), test = clouds(ROWS, rng), clouds(5000, rng)
    far = rng.normal([10, 4.5], 0.4, size=(OUTLIERS, 2))
    X_all, y_all = np.vstack([X, far]), np.append(y, np.zeros(OUTLIERS, int))
    plane = np.meshgrid(np.linspace(*VIEW["xlim"]), np.linspace(*VIEW["ylim"]))
    figure = Figure(figsize=(9, 3.1), layout="constrained")
    for ax, loss in zip(figure.subplots(1, 2), ("hinge", "ramp"), strict=True):
        clean, spoiled = Trainer(loss, LAM).fit(X, y), Trainer(loss, LAM).fit(X_all, y_all)
        scores = spoiled.decision_function(np.reshape(plane, (2, -1)).T).reshape(plane[0].shape)
        ax.contourf(*plane, scores, [-1e9, 0, 1e9], colors=COLOURS, alpha=0.1)
        ax.scatter(*X_all.T, c=COLOURS[y_all], s=14, linewidths=0)
        boundary(ax, spoiled, color="black", linewidth=2, label="fit with the outliers")
        boundary(ax, clean, color="darkgrey", linestyle=(0, (3, 3)), label="fit without them")
        ax.text(10, 2.6, f"{OUTLIERS} outliers", color=COLOURS[0], ha="center")
        ax.set(**VIEW, xticks=[], yticks=[])
        ax.set_title(f"{loss}: test accuracy {clean.score(*test):.0%} → {spoiled.score(*test):.0%}")
        ax.legend(loc="lower right", frameon=False)
    return figure


def all_losses() -> Figure:
    names, columns = losses.names(), 6
    rows = -(-len(names) // columns)
    figure = Figure(figsize=(11, 1.8 * rows), layout="constrained")
    for number, name in enumerate(names, 1):
        ax = plot.loss_curves(name, ax=figure.add_subplot(rows, columns, number))
        ax.get_legend().remove()
        ax.axvline(0, color="0.85", linewidth=0.8, zorder=0)
        ax.set(xlabel="", ylabel="", ylim=(-0.15, 3), xticks=range(-2, 3), yticks=range(4))
        ax.set_title(name, fontsize="small")
        ax.label_outer()
    figure.supxlabel("margin", fontsize="medium")
    figure.supylabel("loss", fontsize="medium")
    return figure


def paper_losses() -> Figure:
    figure = Figure(figsize=(11, 5), layout="constrained")
    for number, names in enumerate(PAPER_FIGURES, 1):
        ax = plot.loss_curves(names, ax=figure.add_subplot(2, 4, number))
        ax.set_title(f"Figure {number}")
        # Room for the legend above a bounded loss.
        ax.set_ylim(top=1.35 * ax.get_ylim()[1])
    return figure


def curves() -> Figure:
    """The guide's example."""
    rng = np.random.default_rng(0)
    loans = pd.DataFrame({"age": rng.uniform(18, 80, 5000), "debt": rng.gamma(2, 8000, 5000)})
    risk = ((loans.age - 50) / 20) ** 2 + np.minimum(loans.debt, 25_000) / 10_000 - 3
    loans["late"] = risk + rng.logistic(size=5000) > 0
    figure = plot.curves(train(loans, "late")).figure
    assert isinstance(figure, Figure)
    return figure


def pair() -> Figure:
    """The guide's example of two columns that interact."""
    rng, worst = np.random.default_rng(0), {"Bergen": 3, "Lyon": 12, "Turin": 19}
    shifts = pd.DataFrame(
        {"hour": rng.uniform(0, 24, 20_000), "site": rng.choice([*worst], 20_000)}
    )
    risk = 3 * np.exp(-(((shifts.hour - shifts.site.map(worst)) / 3) ** 2)) - 2
    shifts["fault"] = risk + rng.logistic(size=20_000) > 0
    figure = plot.curves(train(shifts, "fault"), "hour × site").figure
    assert isinstance(figure, Figure)
    return figure


def main() -> None:
    save(curves(), FOLDER / "curves.png")
    save(pair(), FOLDER / "pair.png")
    save(outlier(), FOLDER / "outlier.png")
    save(all_losses(), FOLDER / "losses.png")
    save(paper_losses(), FOLDER / "paper_losses.png")


if __name__ == "__main__":
    main()
