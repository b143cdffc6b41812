"""Pictures of losses."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from quasisecant._data.types import Floats
from quasisecant.losses import _loss
from quasisecant.losses._custom.function import UntrainableError, call
from quasisecant.plot._canvas import add_legend, axes_of, literal

# The margins drawn on each side of zero, unless a kink lies further out.
_REACH = 2.5
# Where an unbounded loss leaves the picture, so that it does not flatten the bounded ones.
_CEILING = 4.0
_POINTS = 501
_DASHES = ("-", "--", ":", "-.")


def loss_curves(losses: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each loss against the margin. At a jump, a filled dot is the value and a ring the limit.

    `losses` is a name, a loss object or a list of them. None draws every loss.
    """
    given = _loss.loss_list(_loss.names() if losses is None else losses)
    chosen = [_loss.get(loss) for loss in given]
    corners = [t for loss in chosen for t in (*_known(loss, "kinks", ()), *loss.jumps)]
    reach = max([_REACH, *(1.25 * abs(t) for t in corners)])
    grid = np.union1d(np.linspace(-reach, reach, _POINTS), corners)
    ax = axes_of(ax)
    colours = len(pyplot.rcParams["axes.prop_cycle"])
    for number, loss in enumerate(chosen):
        _draw_loss(ax, loss, grid, _DASHES[number // colours % len(_DASHES)])
    ranges = [_known(loss, "bounds", (_values(loss, grid).min(), np.inf)) for loss in chosen]
    bounded = [high for _, high in ranges if np.isfinite(high)]
    top = max(bounded) if len(bounded) == len(chosen) else max([_CEILING, *bounded])
    bottom = min([0.0, *(low for low, _ in ranges if np.isfinite(low))])
    span = top - bottom or 1.0  # `symmetric_ramp` can be zero everywhere.
    ylim = bottom - 0.05 * span, bottom + 1.08 * span
    ax.set(xlim=(-reach, reach), ylim=ylim, xlabel="margin", ylabel="loss")
    add_legend(ax, "upper right")
    return ax


def label_of(loss: _loss.Loss) -> str:
    """The name, and the parameters that differ from the defaults."""
    parent = None if _loss.is_custom(loss) else _loss.built_in_class(loss)
    defaults = {} if parent is None else parent().get_params()
    changed = ", ".join(
        f"{key}={value:g}"
        if isinstance(value, float | np.integer | np.floating)
        else f"{key}={value!r}"
        for key, value in loss.get_params().items()
        if key not in defaults or value != defaults[key]
    )
    return literal(f"{loss.name} ({changed})" if changed else loss.name)


def _known(loss: _loss.Loss, name: str, otherwise: tuple[float, ...]) -> tuple[float, ...]:
    """A loss that cannot be trained cannot be measured, and its picture may be what shows why."""
    try:
        return tuple(np.ravel(getattr(loss, name)))
    except UntrainableError:
        return otherwise


def _values(loss: _loss.Loss, t: Floats) -> Floats:
    with np.errstate(all="ignore"):  # `np.where` computes the branch that it discards, too.
        return call(loss, "value", t)


def _draw_loss(ax: Axes, loss: _loss.Loss, grid: Floats, dashes: str) -> None:
    jumps = np.array(loss.jumps)
    sides = np.nextafter(jumps[:, None], [-np.inf, np.inf]).ravel()
    t = np.union1d(grid, sides)
    # NaN lifts the pen, so that no line joins the two sides of a jump.
    values = np.where(np.isin(t, jumps), np.nan, _values(loss, t))
    colour = ax.plot(t, values, linestyle=dashes, label=label_of(loss))[0].get_color()
    if len(jumps):
        ax.plot(jumps.repeat(2), loss.value(sides), "o", color=colour, markerfacecolor="white")
        ax.plot(jumps, loss.value(jumps), "o", color=colour)
