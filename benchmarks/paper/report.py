"""The paper's tables beside ours, and paired tests of its claims, as Markdown."""

from collections.abc import Mapping, Sequence

import numpy as np
from quasisecant import losses
from scipy import stats

from benchmarks.paper.runs import FOLDS, LOSSES, SETS, TEST, TRAIN, Array

BySet = Mapping[str, Array]
Rows = Sequence[Sequence[str]]

# Table II of the paper, training and test accuracy, in the order of `LOSSES`.
ACCURACY = {
    "liver": [(73.34, 72.62), (71.08, 71.45), (70.60, 69.90), (72.98, 72.62), (73.40, 72.62)],
    "diabetes": [(78.90, 77.98), (77.18, 77.06), (77.33, 77.22), (77.42, 76.66), (78.79, 76.92)],
    "heart": [(85.93, 84.07), (85.76, 84.44), (85.68, 85.19), (85.51, 83.70), (86.91, 83.70)],
    "australian": [(88.71, 86.23), (87.21, 85.65), (87.65, 87.39), (86.31, 85.51), (87.79, 85.36)],
    "vote": [(96.76, 94.23), (94.46, 94.23), (94.97, 94.21), (94.56, 94.23), (97.34, 94.23)],
}
# Table III of the paper, in milliseconds.
TIME = {
    "liver": [531, 437, 31, 812, 625],
    "diabetes": [2858, 2593, 47, 3281, 3578],
    "heart": [5188, 5047, 62, 5703, 5250],
    "australian": [5562, 5187, 46, 6921, 5891],
    "vote": [2250, 1109, 47, 2078, 2843],
}
# How far below a published test accuracy, in points, still counts as reproducing it.
TOLERANCE = 2.5
# Nadeau and Bengio's term for folds that share training rows: test rows over training rows.
OVERLAP = 1 / (FOLDS - 1)
NOISY = ("liver", "diabetes")
HEADS = [f"`{loss}`" for loss in LOSSES]
CONVEX = np.array([losses.get(loss).convex for loss in LOSSES])


def show(title: str, columns: Sequence[str], rows: Rows) -> None:
    lines = [columns, ["---"] * len(columns), *rows]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    print(f"\n### {title}\n\n{body}", flush=True)


def paired(differences: Array, overlap: float = OVERLAP, digits: int = 1) -> str:
    """The mean over folds with a 95% interval, in bold where that excludes zero."""
    count, mean = len(differences), differences.mean()
    half = stats.t.ppf(0.975, count - 1) * differences.std(ddof=1) * np.sqrt(1 / count + overlap)
    text = f"{round(mean, digits) + 0.0:+.{digits}f} ± {half:.{digits}f}".replace("-", "−")
    return f"**{text}**" if abs(mean) > half else text


def _accuracy_cells(results: Array) -> list[str]:
    shuffles = results.reshape(-1, FOLDS, *results.shape[1:]).mean(axis=1)
    return [
        f"{loss[:, TRAIN].mean():.1f} / {loss[:, TEST].mean():.1f}"
        + (f" ({loss[:, TEST].std(ddof=1):.1f})" if len(loss) > 1 else "")
        for loss in shuffles.swapaxes(0, 1)
    ]


def accuracy(title: str, by_source: Mapping[str, BySet]) -> None:
    """Table II. A set's results have the shape (folds, losses, 3)."""
    rows = []
    for name in SETS:
        rows.append([name, "paper", *(f"{a:.2f} / {b:.2f}" for a, b in ACCURACY[name])])
        rows += [
            ["", source, *_accuracy_cells(own[name])]
            for source, own in by_source.items()
            if name in own
        ]
    show(title, ["Set", "Source", *HEADS], rows)
    print()
    for source, own in by_source.items():
        gaps = {
            f"{name}, {head}": ours - published[TEST]
            for name in own
            for head, ours, published in zip(
                HEADS, own[name][..., TEST].mean(axis=0), ACCURACY[name], strict=True
            )
        }
        short = [f"{cell} ({gap:+.2f})" for cell, gap in gaps.items() if gap < -TOLERANCE]
        print(
            f"- {source}: test accuracy minus the paper's runs from {min(gaps.values()):+.2f} to "
            f"{max(gaps.values()):+.2f}. More than {TOLERANCE} below: {'; '.join(short) or 'none'}."
        )


def convexity(forms: Mapping[str, BySet]) -> None:
    for part, title in (TRAIN, "training"), (TEST, "test"):
        rows = []
        for form, own in forms.items():
            scores = [own[name][..., part] for name in SETS]
            leads = [
                each[:, ~CONVEX].mean(axis=1) - each[:, CONVEX].mean(axis=1) for each in scores
            ]
            rows.append([form, *map(paired, leads)])
        show(f"Non-convex minus convex losses, {title} accuracy", ["λ, solver", *SETS], rows)


def _leads(scores: Array) -> list[str]:
    """`smoothed_01`, the first column, minus each other loss."""
    return [paired(scores[:, 0] - other) for other in scores.T[1:]]


def noisy_sets(forms: Mapping[str, BySet]) -> None:
    rows = [
        [name, form, *_leads(own[name][..., TEST])] for name in NOISY for form, own in forms.items()
    ]
    show("`smoothed_01` minus each loss, test accuracy", ["Set", "λ, solver", *HEADS[1:]], rows)


def sensitivity(by_scaling: Mapping[str, BySet]) -> None:
    """A set's sweeps have the shape (folds, losses, λ, 3)."""
    rows = []
    for scaling, own in by_scaling.items():
        for name in SETS:
            spread = own[name][..., TEST].std(axis=2)
            rows.append([scaling, name, f"{spread[:, 0].mean():.1f}", *_leads(spread)])
    columns = ["Columns", "Set", HEADS[0], *(f"minus {head}" for head in HEADS[1:])]
    show("Standard deviation of test accuracy over λ", columns, rows)


def growth(leads: Mapping[float, BySet]) -> None:
    """For each share of the training rows, the folds' leads of `smoothed_01` over `hinge`."""
    rows = [[f"{share:.0%}", *(paired(own[name]) for name in SETS)] for share, own in leads.items()]
    least, most = min(leads), max(leads)
    gains = (paired(leads[most][name] - leads[least][name]) for name in SETS)
    rows.append([f"{most:.0%} minus {least:.0%}", *gains])
    show("`smoothed_01` minus `hinge`, test accuracy", ["Training rows", *SETS], rows)


def timing(by_solver: Mapping[str, BySet]) -> None:
    """Table III and its claims. A set's times have the shape (folds, losses)."""
    rows = []
    for name in SETS:
        rows.append([name, "paper", *(f"{time:,}" for time in TIME[name])])
        for solver, own in by_solver.items():
            rows.append(["", solver, *(f"{time:.1f}" for time in own[name].mean(axis=0))])
    show("Table III: CPU milliseconds", ["Set", "Source", *HEADS], rows)
    smoothed, square = LOSSES.index("smoothed_01"), LOSSES.index("square")
    others = [LOSSES.index("ramp"), LOSSES.index("normalized_sigmoid")]
    rows = []
    for solver, own in by_solver.items():
        for name in SETS:
            times = own[name]
            others = np.delete(times, square, axis=1)
            gaps = [times[:, smoothed] - times[:, other] for other in others]
            gaps.append(times[:, square] - others[:, others.mean(axis=0).argmin()])
            # The claim is about these very fits, not about new data, so no overlap is allowed for.
            rows.append([solver, name, *(paired(gap, overlap=0, digits=2) for gap in gaps)])
    columns = [f"{HEADS[smoothed]} minus {HEADS[other]}" for other in others]
    columns.append("`square` minus the fastest other")
    show("Differences in CPU milliseconds", ["Solver", "Set", *columns], rows)
