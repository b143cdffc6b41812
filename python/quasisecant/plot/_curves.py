"""A picture of a model's curves and pairs."""

from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib import dates, pyplot
from matplotlib.axes import Axes

from quasisecant._data.types import Floats
from quasisecant._encoder.dates import Date
from quasisecant._encoder.terms import BoundTerm
from quasisecant._explain.parts import parts_of
from quasisecant.plot._canvas import axes_of, literal
from quasisecant.plot._pairs import heat_map

# More columns or classes than these would make a picture too full to read.
_COLUMNS, _CLASSES, _ACROSS = 6, 6, 3
_BINS = 25
_DAY = 86_400
# Matplotlib draws the years 1 to 9999, and a tick may lie beyond the axis.
_DRAWABLE_DAYS = np.array(["1001", "8999"], "datetime64[D]").astype(float)


def curves(model: Any, columns: Sequence[str] | None = None, *, ax: Axes | None = None) -> Axes:
    """What each number adds to the score, over a histogram of its training values.

    A pair is a heat map of what its two columns add together, beyond what each adds alone. Its name
    is as in `explain`, such as "hour × origin".

    `model` is a pipeline from `train`, or one that starts with ``Encoder(curves=True)``. By default
    it draws the six that move the score most, side by side, and returns the first Axes. `ax` takes
    one.
    """
    parts = parts_of(model)
    curved = {
        part.name: place
        for place, part in enumerate(parts.columns or ())
        if (len(part.columns) == 2 if isinstance(part, BoundTerm) else part.is_curved)
    }
    if not curved:
        raise ValueError("this plot needs a pipeline with curves, as from Encoder(curves=True)")
    sizes = np.max([parts.importances(weights) for weights in parts.final.coef_], axis=0)
    if columns is None:
        columns = sorted(curved, key=lambda name: -sizes[curved[name]])[
            : _COLUMNS if ax is None else 1
        ]
    names = [columns] if isinstance(columns, str) else list(columns)
    if not names or not set(names) <= curved.keys() or (ax is not None and len(names) > 1):
        raise ValueError(f"columns must be among {list(curved)}, and only one if ax is given")

    if ax is None:
        across, down = min(len(names), _ACROSS), ceil(len(names) / _ACROSS)
        figure = pyplot.figure(figsize=(1 + 3.2 * across, 0.4 + 2.6 * down), layout="constrained")
        panels = [figure.add_subplot(down, across, i + 1) for i in range(len(names))]
    else:
        panels = [axes_of(ax)]
    every_label = [literal(str(label)) for label in parts.labels()]
    labels, first = every_label[:_CLASSES], None
    for number, (panel, name) in enumerate(zip(panels, names, strict=True)):
        column: Any = (parts.columns or ())[curved[name]]
        if isinstance(column, BoundTerm):
            own = slice(*parts.starts[curved[name] : curved[name] + 2])
            heat_map(panel, column, parts.final.coef_[:, own], every_label)
            continue
        effects = (
            parts.terms(curved[name], w, parts.main_effects(w)).effects for w in parts.final.coef_
        )
        _curve(panel, column, zip(labels, effects, strict=False))
        if first is not None:
            panel.sharey(first)
        elif len(labels) > 1:
            panel.legend(panel.lines, labels, title="class", fontsize="small")
        if first is None or number % _ACROSS == 0:
            panel.set_ylabel(f"score for {labels[0]}" if len(labels) == 1 else "score")
        first = first or panel
    return panels[0]


def _curve(panel: Axes, column: Any, lines: Iterable[tuple[str, Floats]]) -> None:
    """Each line is a class, and the column's effects on its score."""
    unit = 1 if not isinstance(column, Date) else 3600 if column.time_of_day else _DAY
    knots, values = (
        np.array(column.curve.knots) / unit,
        np.array(column.curve.percentiles) / unit,
    )
    counts, edges = np.histogram(values.clip(knots[0], knots[-1]), _BINS, (knots[0], knots[-1]))
    # The histogram fills the lower part of the panel, whatever the scale of the curve.
    panel.stairs(
        0.4 * counts / counts.max(),
        edges,
        fill=True,
        color="0.85",
        transform=panel.get_xaxis_transform(),
    )
    for label, effects in lines:
        panel.plot(knots, effects[: len(knots)], marker="o", markersize=3, label=label)
    if unit == _DAY:
        panel.set_xlim(*np.clip(panel.get_xlim(), *_DRAWABLE_DAYS))
        locator = dates.AutoDateLocator(maxticks=5, minticks=2)  # type: ignore[no-untyped-call]
        formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        panel.xaxis.set(major_locator=locator, major_formatter=formatter)
    else:
        panel.locator_params("x", nbins=4)
    panel.set_xlabel(literal(column.name))
