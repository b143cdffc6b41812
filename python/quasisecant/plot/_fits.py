"""Pictures of losses and of how a model was fitted."""

from itertools import groupby
from typing import Any

import numpy as np
from matplotlib import pyplot, ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from quasisecant import _loss
from quasisecant._custom.function import UntrainableError, call
from quasisecant._labels import calibration
from quasisecant._linear import is_multilabel, phases_of
from quasisecant._search import audit_of
from quasisecant._transductive import TransductiveTrainer, known_labels
from quasisecant.plot._canvas import add_legend, axes_of, fitted_step, literal

# The margins drawn on each side of zero, unless a kink lies further out.
_REACH = 2.5
# Where an unbounded loss leaves the picture, so that it does not flatten the bounded ones.
_CEILING = 4.0
# Objectives that differ by this factor get a logarithmic axis.
_LOG_RANGE = 100
# Margins past this multiple of their sizes' upper quartile would squeeze the rest into a few bars.
_FAR = 4
_POINTS = 501
_BINS = 40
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


def validation_curve(search: Any, *, ax: Axes | None = None) -> Axes:
    """Training and test score against λ, for each loss of a fitted `TrainerCV`.

    A band spans one standard deviation of the test score over the folds. A star is the choice.
    """
    search = fitted_step(search, "cv_results_", "lam_", "loss_", kind="TrainerCV")
    results = search.cv_results_
    lams = np.asarray(results["param_lam"], dtype=float)
    tried = [_loss.get(loss) for loss in results["param_loss"]]
    ax = axes_of(ax)
    # A user's loss need not be hashable.
    for loss in (loss for number, loss in enumerate(tried) if loss not in tried[:number]):
        rows = np.flatnonzero([each == loss for each in tried])
        rows = rows[np.argsort(lams[rows])]
        x, name = lams[rows], _label(loss)
        train, test = results["mean_train_score"][rows], results["mean_test_score"][rows]
        spread = results["std_test_score"][rows]
        colour = ax.plot(x, test, marker="o", markersize=4, label=f"{name}, test")[0].get_color()
        ax.plot(x, train, "--", marker=".", markersize=4, color=colour, label=f"{name}, training")
        ax.fill_between(x, test - spread, test + spread, color=colour, alpha=0.12, linewidth=0)
        if loss == _loss.get(search.loss_):
            choice = search.lam_, test[x == search.lam_][0]
    ax.plot(*choice, "k*", markersize=12, label=f"chosen, λ = {search.lam_:g}")
    if lams.min() > 0:
        ax.set_xscale("log")
    elif lams.max() > 0:
        least = lams[lams > 0].min()
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)))
        ax.set_xlim(-0.1 * least, 1.5 * lams.max())
    scoring = "accuracy" if search.scoring is None else search.scoring
    name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
    ax.set(xlabel="λ", ylabel=literal(name))
    add_legend(ax)
    return ax


def margins(model: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """A histogram of the rows' margins, with the suspect rows in red and ticked below it.

    On the rows that a `TrainerCV` was fitted to, a suspect has ``suspicion_`` above 0.5. On other
    rows, or for another or a loaded model, it has a negative margin. With more than two classes,
    the margin drawn is the label's score minus the best other score, so that it is negative where
    the prediction differs. Far outliers are drawn at the ends of the axis, and its label counts
    them. The unlabelled rows of a `TransductiveTrainer` are left out.
    """
    final = fitted_step(model, "classes_", "decision_function", kind="classifier")
    if is_multilabel(final):
        raise ValueError("margins needs one label a row, but the model is multilabel")
    scores = np.asarray(model.decision_function(X))
    if isinstance(final, TransductiveTrainer):
        y, known = known_labels(y, len(scores), final.missing_label)
        scores = scores[known]
    codes = _codes(y, final.classes_, len(scores))
    if scores.ndim == 1:
        margin = np.where(codes == 1, scores, -scores)
    else:
        own = codes[:, None] == np.arange(scores.shape[1])
        margin = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
    if _suspicion_is_for(final, codes):
        suspect, rule = final.suspicion_ > 0.5, "suspicion above 0.5"
    else:
        suspect, rule = margin < 0, "negative margin"
    what = "margin" if scores.ndim == 1 else "margin over the best other class"
    reach = _FAR * np.quantile(np.abs(margin), 0.75) or np.inf
    if far := np.count_nonzero(np.abs(margin) > reach):
        what += f" ({far:,} beyond ±{reach:.3g}, drawn there)"
        margin = margin.clip(-reach, reach)
    ax = axes_of(ax)
    ax.hist(
        [margin[suspect], margin[~suspect]],
        bins=_edges(margin).tolist(),
        stacked=True,
        color=["tab:red", "tab:blue"],
        label=[f"{rule} ({suspect.sum():,})", f"other rows ({(~suspect).sum():,})"],
    )
    # One suspect among thousands of rows makes a bar too low to see.
    top = ax.get_ylim()[1]
    ax.plot(margin[suspect], np.full(suspect.sum(), -0.025 * top), "|", color="tab:red")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(xlabel=what, ylabel="rows", ylim=(-0.05 * top, top))
    ax.yaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    add_legend(ax)
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The objective against the passes over the data, from ``history_``.

    Each stage has its own objective, so each is a line of its own. Stages that differ only in
    their smoothing, or in their one-vs-rest class, share a colour.
    """
    model = fitted_step(model, "history_", kind="Trainer or TrainerCV")
    history, phases = model.history_, phases_of(model)
    ax = axes_of(ax)
    colours: dict[str, Any] = {}
    for _, run in groupby(range(len(history["stage"])), lambda i: str(history["stage"][i])):
        steps = list(run)
        phase = phases[steps[0]]
        style = {"color": colours[phase]} if phase in colours else {"label": literal(phase)}
        (line,) = ax.plot(history["passes"][steps], history["objective"][steps], ".-", **style)
        colours[phase] = line.get_color()
    values = history["objective"]
    if len(values) and 0 < _LOG_RANGE * values.min() < values.max():
        ax.set_yscale("log")
    ax.set(xlabel="passes over the data", ylabel="objective of the stage")
    if colours:
        add_legend(ax)
    return ax


def _label(loss: _loss.Loss) -> str:
    """The name, and the parameters that differ from the defaults."""
    parent = None if _loss.is_custom(loss) else _loss.built_in_class(loss)
    defaults = {} if parent is None else parent().get_params()
    changed = ", ".join(
        f"{key}={value:g}" if isinstance(value, float) else f"{key}={value!r}"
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


def _values(loss: _loss.Loss, t: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):  # `np.where` computes the branch that it discards, too.
        return call(loss, "value", t)


def _draw_loss(ax: Axes, loss: _loss.Loss, grid: NDArray[np.float64], dashes: str) -> None:
    jumps = np.array(loss.jumps)
    sides = np.nextafter(jumps[:, None], [-np.inf, np.inf]).ravel()
    t = np.union1d(grid, sides)
    # NaN lifts the pen, so that no line joins the two sides of a jump.
    values = np.where(np.isin(t, jumps), np.nan, _values(loss, t))
    colour = ax.plot(t, values, linestyle=dashes, label=_label(loss))[0].get_color()
    if len(jumps):
        ax.plot(jumps.repeat(2), loss.value(sides), "o", color=colour, markerfacecolor="white")
        ax.plot(jumps, loss.value(jumps), "o", color=colour)


def _codes(y: ArrayLike, classes: NDArray[Any], rows: int) -> NDArray[np.uint32]:
    """Each label's index among the model's classes."""
    labels = np.asarray(y)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"y has shape {labels.shape}, but X has {rows} rows")
    index = {label: code for code, label in enumerate(classes.tolist())}
    try:
        return np.array([index[label] for label in labels.ravel().tolist()], dtype=np.uint32)
    except KeyError as error:
        raise ValueError(f"y holds {error}, but the model's classes are {list(index)}") from None


def _suspicion_is_for(model: Any, codes: NDArray[np.uint32]) -> bool:
    audit = audit_of(model)
    if audit is None or audit.suspicion.shape != codes.shape:
        return False
    # A test set can be as long as the training set. Only the training labels give these values.
    again = calibration.suspicion(audit.logits, codes)
    return bool(np.allclose(again, audit.suspicion, equal_nan=True))


def _edges(margin: NDArray[np.float64]) -> NDArray[np.float64]:
    """Even bins with an edge at zero, so that no bar mixes right and wrong predictions."""
    low, high = min(margin.min(), 0.0), max(margin.max(), 0.0)
    width = (high - low) / _BINS or 1.0
    edges = width * np.arange(np.floor(low / width), np.floor(high / width) + 2)
    edges[0] = min(edges[0], low)  # Rounding must not drop the worst row.
    return np.asarray(edges)
