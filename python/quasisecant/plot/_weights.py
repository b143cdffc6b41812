"""A picture of a model's weights."""

from collections.abc import Sequence
from textwrap import shorten
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from quasisecant._trainer.linear import class_names
from quasisecant._workflows.explain import strongest
from quasisecant.plot._canvas import axes_of, fitted_step, literal

# More classes than these would make a picture too tall to read.
_CLASSES = 6
_INCHES_PER_BAR = 0.2


def strongest_features(
    model: Any, top: int = 8, *, classes: Sequence[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """The `top` features of each class, named by a pipeline. By default, of the first six."""
    final = fitted_step(model, "coef_", "classes_", kind="linear classifier")
    known = class_names(final).tolist()
    names_of = dict(zip(final.classes_.tolist(), known, strict=True))
    wanted = known[:_CLASSES] if classes is None else [names_of.get(each, each) for each in classes]
    if unknown := [label for label in wanted if label not in known]:
        raise ValueError(f"the model has no class {unknown[0]!r}")
    shown = [each for each in strongest(model, top) if each.label in wanted]
    own_figure, ax = ax is None, axes_of(ax)
    places, names, bars, start = list[int](), list[str](), [], 0
    for _, features, weights in shown:
        bars.append(ax.barh(start + np.arange(len(weights)), weights))
        places += range(start, start + len(weights))
        names += [literal(shorten(str(name), 50, placeholder="…")) for name in features]
        start += len(weights) + 1
    ax.set_yticks(places, names, fontsize="small")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(xlabel="weight in favour of the class", ylim=(start - 1, -1))
    labels = [literal(str(each.label)) for each in shown]
    ax.legend(bars, labels, title="class", loc="upper left", bbox_to_anchor=(1, 1))
    if classes is None and len(known) > _CLASSES:
        ax.set_title(f"The first {_CLASSES} of {len(known):,} classes")
    if own_figure and isinstance(figure := ax.figure, Figure):
        figure.set_figheight(max(figure.get_figheight(), 1 + _INCHES_PER_BAR * start))
    return ax
