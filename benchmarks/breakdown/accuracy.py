"""Test accuracy as the fraction of wrong rows rises, beside the peers."""

from pathlib import Path
from typing import Any

import numpy as np
from cleanlab.classification import CleanLearning
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from quasisecant import Trainer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks.breakdown.problems import Case
from benchmarks.many_classes.common import line
from benchmarks.resources import header

WRONG = 0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4
DRAWS = 5
LAM = 0.01
PANELS = {
    "Two Gaussians, 20 columns,\none far cluster": Case(rows=5000),
    "Ten Gaussians, 20 columns,\ntwo far clusters": Case(rows=5000, classes=10, clusters=2),
    "Breast cancer,\none near, wide cluster": Case("breast_cancer", distance="near", spread="wide"),
}
STYLES = {
    "ramp": {"color": "C0", "linewidth": 2.5},
    "smoothed_01": {"color": "C9", "linewidth": 1.5},
    "LinearSVC": {"color": "C3", "linestyle": "--"},
    "Logistic regression": {"color": "C1", "linestyle": "-."},
    "cleanlab": {"color": "C7", "linestyle": ":"},
}


def methods(rows: int, seed: int) -> dict[str, Any]:
    """All at one penalty. cleanlab wraps the logistic regression."""
    C = 1 / (2 * LAM * rows)
    logistic = LogisticRegression(C=C, max_iter=1000)
    return {
        "ramp": Trainer("ramp", LAM),
        "smoothed_01": Trainer("smoothed_01", LAM),
        "LinearSVC": LinearSVC(C=C),
        "Logistic regression": logistic,
        "cleanlab": CleanLearning(logistic, seed=seed, find_label_issues_kwargs={"n_jobs": 1}),
    }


def scores(case: Case, folder: Path) -> list[float]:
    (X, y, *test), _ = case.split(folder)
    models = methods(len(y), case.seed).values()
    return [100 * np.mean(model.fit(X, y).predict(test[0]) == test[1]) for model in models]


def report(folder: Path, seed: int, path: Path) -> None:
    figure = Figure((10, 3.6), layout="constrained")
    header("Problem", "Wrong", *STYLES)
    for ax, (title, case) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        means = []
        for wrong in WRONG:
            draws = (case._replace(wrong=wrong, seed=seed * DRAWS + i) for i in range(DRAWS))
            means.append(np.mean([scores(draw, folder) for draw in draws], axis=0))
            line(title.replace("\n", " "), f"{wrong:.0%}", *(f"{mean:.1f}" for mean in means[-1]))
        for (name, style), curve in zip(STYLES.items(), np.transpose(means), strict=True):
            ax.plot(WRONG, curve, label=name, **style)
        ax.set(title=title, xlabel="Wrong training rows")
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Accuracy on clean test rows, %")
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=len(STYLES), frameon=False)
    figure.savefig(path, dpi=100)
