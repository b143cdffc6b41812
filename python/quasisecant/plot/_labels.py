"""Pictures of how labels went wrong."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from quasisecant._relabeler import tallies
from quasisecant._relabeler.estimator import required_findings
from quasisecant._relabeler.tallies import FEWEST_VOTES, most_confused
from quasisecant.plot._canvas import axes_of, fitted_step, literal

# More classes or annotators than these would leave no room for their names, or for the numbers.
_NAMED, _NUMBERED = 30, 12


def confusion(model: Any, *, ax: Axes | None = None) -> Axes:
    """A `Relabeler`'s ``confusion_``. Of more than 30 classes, it shows the 30 most confused."""
    model = fitted_step(model, "confusion_", kind="Relabeler")
    shown, count = most_confused(model.confusion_, _NAMED), len(model.classes_)
    shares = model.confusion_[np.ix_(shown, shown)]
    names, places = [literal(str(name)) for name in model.classes_[shown]], range(len(shown))
    ax = axes_of(ax)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(
        image, ax=ax, label="share of the true class", format=ticker.PercentFormatter(1)
    )
    size = "medium" if len(shown) <= _NUMBERED else "x-small"
    ax.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor", fontsize=size)
    ax.set_yticks(places, names, fontsize=size)
    ax.set(xlabel="given label", ylabel="true class")
    if len(shown) < count:
        ax.set_title(f"The {len(shown)} most confused of {count:,} classes")
    if len(shown) <= _NUMBERED:
        for row, column in np.argwhere(shares >= 0.005):
            share = shares[row, column]
            colour = "white" if share > 0.6 else "black"
            ax.text(column, row, f"{share:.0%}", ha="center", va="center", c=colour, size="small")
    return ax


def annotators(model: Any, *, ax: Axes | None = None) -> Axes:
    """A `Relabeler`'s ``annotators_``, the worst at the top. More than 30 go without names.

    Those with under 20 votes are left out.
    """
    model = fitted_step(model, "annotators_", kind="Relabeler")
    if model.annotators_ is None:
        raise ValueError("this plot needs a Relabeler that was fitted with votes")
    found = required_findings(model)
    voters = tallies.annotators(found.annotators, found.vote_counts)
    if not (ranked := [each for each in voters if each.is_ranked]):
        raise ValueError(f"no annotator has the {FEWEST_VOTES} votes that a ranking needs")
    names, accuracies, _ = zip(*ranked, strict=True)
    ax, places, named = axes_of(ax), np.arange(len(names)) + 1, len(names) <= _NAMED
    ax.barh(places, accuracies, height=0.8 if named else 1)
    if named:
        ax.set_yticks(places, [literal(str(name)) for name in names], fontsize="small")
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.set(xlim=(0, 1), ylim=(len(names) + 0.6, 0.4), xlabel="votes that are right")
    ax.set_ylabel("annotator" if named else "annotators, by rank")
    return ax
