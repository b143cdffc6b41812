"""Pictures of a model's weights."""

from collections.abc import Sequence
from textwrap import shorten
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from quasisecant._data.types import Floats
from quasisecant._explain.parts import feature_names, strongest
from quasisecant._search.estimator import coef_path_of
from quasisecant._trainer.linear import class_names
from quasisecant.losses import _loss
from quasisecant.plot._canvas import add_legend, axes_of, fitted_step, literal

# More classes than these would make a picture too tall to read.
_CLASSES = 6
_INCHES_PER_BAR = 0.2
# A path shows the weights that are largest at the chosen λ in colour, and so many more in grey.
_NAMED, _GREY = 10, 300
_COUNTS_SHOWN = 7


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


def coefficient_path(search: Any, *, ax: Axes | None = None) -> Axes:
    """The weights against λ, for the chosen loss of a `TrainerCV` with an `l1_ratio` above 0.

    They are means over the folds, and the upper axis counts the columns kept. A model file keeps no
    weights of the path, so for a loaded search the counts alone are drawn.
    """
    final = fitted_step(search, "cv_results_", "l1_ratio_", kind="TrainerCV")
    if not final.l1_ratio_:
        raise ValueError("this plot needs a TrainerCV that chose an l1_ratio above 0")
    results, ax = final.cv_results_, axes_of(ax)
    rows = np.flatnonzero(
        (results["param_l1_ratio"] == final.l1_ratio_)
        & [_loss.get(loss) == _loss.get(final.loss_) for loss in results["param_loss"]]
    )
    order = np.argsort(results["param_lam"][rows])
    lams, counts = (results[name][rows[order]] for name in ("param_lam", "mean_columns_kept"))
    if lams[0] > 0:
        ax.set_xscale("log")
    if (path := coef_path_of(final)) is None:
        ax.plot(lams, counts, marker="o", markersize=3)
        ax.set_ylabel("columns kept")
    else:
        _draw_weights(ax, search, final, lams, path[order])
        shown = np.unique(np.linspace(0, len(lams) - 1, _COUNTS_SHOWN).round().astype(int))
        top = ax.secondary_xaxis("top")
        top.set_xticks(lams[shown], [f"{count:,.0f}" for count in counts[shown]])
        top.minorticks_off()
        top.set_xlabel("columns kept")
    ax.axvline(final.lam_, color="black", linestyle=":", label=f"chosen, λ = {final.lam_:g}")
    ax.set_xlabel("λ")
    ax.invert_xaxis()
    add_legend(ax)
    return ax


def _draw_weights(ax: Axes, search: Any, final: Any, lams: Floats, path: Any) -> None:
    places = np.unique(path.indices)
    sizes = np.abs(final.coef_.ravel()[places]), abs(path[:, places]).max(axis=0).toarray().ravel()
    places = places[np.lexsort(sizes[::-1])[::-1][: _NAMED + _GREY]]
    weights, names = path[:, places].toarray(), feature_names(search, final)
    ax.plot(lams, weights[:, _NAMED:], color="0.8", linewidth=0.7)
    for place, line in zip(places[:_NAMED], weights.T, strict=False):
        score, column = divmod(place, len(names))
        of_class = f" for {class_names(final)[score]}" if len(final.coef_) > 1 else ""
        # A legend passes over a label that begins with an underscore.
        ax.plot(lams, line, label=literal(f" {shorten(str(names[column]), 40)}{of_class}"))
    ax.set_ylabel("weight")
