"""Pictures of how a model was fitted."""

from itertools import groupby
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from quasisecant._data.partial_labels import known_labels
from quasisecant._data.types import Floats
from quasisecant._search.estimator import audit_of
from quasisecant._trainer.linear import is_multilabel, phases_of
from quasisecant._trainer.probabilities import suspicion
from quasisecant._trainer.transductive import TransductiveTrainer
from quasisecant.losses import _loss
from quasisecant.plot._canvas import add_legend, axes_of, fitted_step, literal
from quasisecant.plot._losses import label_of

# Objectives that differ by this factor get a logarithmic axis.
_LOG_RANGE = 100
# Margins past this multiple of their sizes' upper quartile would squeeze the rest into a few bars.
_FAR = 4
_BINS = 40


def validation_curve(search: Any, *, ax: Axes | None = None) -> Axes:
    """Training and test score against λ, for each loss of a fitted `TrainerCV`.

    A band spans one standard deviation of the test score over the folds. A star is the choice.
    """
    search = fitted_step(search, "cv_results_", "lam_", "loss_", kind="TrainerCV")
    results = search.cv_results_
    lams = np.asarray(results["param_lam"], dtype=float)
    ratios = results.get("param_l1_ratio", np.zeros(len(lams)))
    tried = list(zip(map(_loss.get, results["param_loss"]), ratios, strict=True))
    ax = axes_of(ax)
    # A user's loss need not be hashable.
    for loss, ratio in (each for number, each in enumerate(tried) if each not in tried[:number]):
        rows = np.flatnonzero([each == (loss, ratio) for each in tried])
        rows = rows[np.argsort(lams[rows])]
        x, name = lams[rows], label_of(loss) + f", l1_ratio {ratio:g}" * bool(np.ptp(ratios))
        train, test = results["mean_train_score"][rows], results["mean_test_score"][rows]
        spread = results["std_test_score"][rows]
        colour = ax.plot(x, test, marker="o", markersize=4, label=f"{name}, test")[0].get_color()
        ax.plot(x, train, "--", marker=".", markersize=4, color=colour, label=f"{name}, training")
        ax.fill_between(x, test - spread, test + spread, color=colour, alpha=0.12, linewidth=0)
        if (loss, ratio) == (_loss.get(search.loss_), search.l1_ratio_):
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
    again = suspicion(audit.logits, codes)
    return bool(np.allclose(again, audit.suspicion, equal_nan=True))


def _edges(margin: Floats) -> Floats:
    """Even bins with an edge at zero, so that no bar mixes right and wrong predictions."""
    low, high = min(margin.min(), 0.0), max(margin.max(), 0.0)
    width = (high - low) / _BINS or 1.0
    edges = width * np.arange(np.floor(low / width), np.floor(high / width) + 2)
    edges[0] = min(edges[0], low)  # Rounding must not drop the worst row.
    return np.asarray(edges)
