"""What all the plots share."""

from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

# A longer legend would cover the curves, and goes beside them.
_LEGEND_ROWS = 5


def axes_of(ax: Axes | None) -> Axes:
    if ax is None:
        return pyplot.figure(layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise ValueError(f"ax must be one matplotlib Axes or None, got {type(ax).__name__}")
    return ax


def add_legend(ax: Axes, inside: str = "best") -> None:
    beside = len(ax.get_legend_handles_labels()[1]) > _LEGEND_ROWS
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
    ax.legend(fontsize="small", **(place or {"loc": inside}))


def fitted_step(model: Any, *attributes: str, kind: str) -> Any:
    """The model, or the last step of a pipeline, once it is known to have these attributes."""
    while isinstance(model, Pipeline):
        model = model[-1]
    if hasattr(model, "fit"):
        check_is_fitted(model)
    if not all(hasattr(model, name) for name in attributes):
        raise ValueError(
            f"this plot needs a fitted {kind} with {', '.join(attributes)}, "
            f"got {type(model).__name__}"
        )
    return model


def literal(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")
