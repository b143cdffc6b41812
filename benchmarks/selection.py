"""`TrainerCV`: its speed against other searches, its log loss, and how well it finds wrong labels.

Run it with `python -m benchmarks.selection DATA_FOLDER`, after installing the `bench` group.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cleanlab.rank import get_label_quality_scores
from quasisecant import Trainer, TrainerCV
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict

from benchmarks import noise, tables, workloads
from benchmarks.markdown import table
from benchmarks.robustness import KINDS, spoiled
from benchmarks.tables import Split
from benchmarks.timing import hardware, interleaved

ROWS, SEEDS = 100_000, 3
FOLDS = StratifiedKFold(5)


def speed(folder: Path) -> None:
    X, y, _ = workloads.dense(2 * ROWS)
    training, test = (X[:ROWS], y[:ROWS]), (X[ROWS:], y[ROWS:])
    lams = TrainerCV("logistic").fit(*training).cv_results_["param_lam"]
    Cs = 1 / (2 * lams * 0.8 * ROWS)
    searches: dict[str, Any] = {}
    for loss in "ramp", "logistic":
        searches[f"`TrainerCV`, `{loss}`"] = TrainerCV(loss, lams, cv=FOLDS)
        for jobs in 1, -1:
            grid = GridSearchCV(Trainer(loss), {"lam": lams}, cv=FOLDS, n_jobs=jobs)
            searches[f"`GridSearchCV`, `{loss}`, `n_jobs={jobs}`"] = grid
    for jobs in 1, -1:
        peer = LogisticRegressionCV(Cs=Cs, cv=FOLDS, n_jobs=jobs)
        searches[f"`LogisticRegressionCV`, `n_jobs={jobs}`"] = peer
    tasks = {name: partial(search.fit, *training) for name, search in searches.items()}
    print(
        f"{hardware()}; {len(lams)} values of λ\n\n| Search | Seconds | Accuracy |\n|---|---|---|"
    )
    for name, seconds in interleaved(tasks, 3).items():
        print(f"| {name} | {seconds:.2f} | {100 * searches[name].score(*test):.2f} |", flush=True)


def _tuned_logistic(data: Split) -> Any:
    return LogisticRegressionCV(cv=FOLDS, scoring="neg_log_loss", max_iter=1000).fit(*data[:2])


def _precisions(data: Split, truth: Any) -> list[float]:
    """Average precision on the wrong labels: ours, and cleanlab's over two logistic regressions."""
    doubts = [TrainerCV(cv=FOLDS).fit(data.X, data.y).suspicion_]
    for C in 1.0, _tuned_logistic(data).C_.item(0):
        model = LogisticRegression(C=C, max_iter=1000)
        chances = cross_val_predict(model, data.X, data.y, cv=FOLDS, method="predict_proba")
        doubts.append(-get_label_quality_scores(data.y, chances))
    return [100 * average_precision_score(data.y != truth, doubt) for doubt in doubts]


def suspicion(folder: Path) -> None:
    def over(names: list[str], spoil: Any) -> Any:
        def of(name: str) -> list[list[float]]:
            versions = (spoiled(folder, name, each, SEEDS) for each in (spoil, noise.clean))
            return [_precisions(data, clean.y) for data, clean in zip(*versions, strict=True)]

        return np.mean([of(name) for name in names], axis=0)

    rows = {case: over(tables.BINARY, spoil) for case, spoil in KINDS.items()}
    rows["many classes, 20% wrong"] = over(tables.MULTICLASS, noise.uniform)
    crowd, gold = (tables.music(folder, labels) for labels in ("crowd", "gold"))
    rows["music, crowd labels"] = np.array([_precisions(crowd, gold.y)])
    columns = ["`suspicion_`", "cleanlab, C = 1", "cleanlab, C tuned"]
    table("Average precision on the wrong labels, in percent", columns, rows)


def calibration(folder: Path) -> None:
    def losses(data: Split) -> list[float]:
        models = [TrainerCV(loss, cv=FOLDS).fit(*data[:2]) for loss in ("ramp", "logistic")]
        chances = (model.predict_proba(data.X_test) for model in [*models, _tuned_logistic(data)])
        return [100 * log_loss(data.y_test, each) for each in chances]

    rows = {
        case: np.mean(
            [list(map(losses, spoiled(folder, name, spoil, SEEDS))) for name in tables.BINARY], 0
        )
        for case, spoil in {"clean": noise.clean, **KINDS}.items()
    }
    columns = ["`ramp`", "`logistic`", "`LogisticRegressionCV`"]
    table("Log loss on clean test labels, times 100", columns, rows)


def main() -> None:
    sections = {run.__name__: run for run in (speed, suspicion, calibration)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    args = parser.parse_args()
    # The ends of a grid collapse or converge slowly, and their scores show it.
    warnings.simplefilter("ignore")
    for name in args.only:
        sections[name](args.folder)


if __name__ == "__main__":
    main()
