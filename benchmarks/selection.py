"""`TrainerCV`: its speed against other searches, its log loss, and how well it finds wrong labels.

Run it with `python -m benchmarks selection DATA_FOLDER`, after installing the `bench` group.
"""

import argparse
import sys
import warnings
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cleanlab.rank import get_label_quality_scores
from joblib import Parallel, delayed, parallel_config
from numpy.typing import NDArray
from quasisecant import Trainer, TrainerCV
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict

from benchmarks import noise, tables, workloads
from benchmarks.markdown import table, verdict
from benchmarks.robustness import KINDS, spoiled
from benchmarks.tables import Labels, Split
from benchmarks.timing import hardware, interleaved

ROWS, SEEDS = 100_000, 5
FOLDS = StratifiedKFold(5)
LOSSES = ("ramp", "logistic")
MULTICLASS_LAMS = (1.0, 1e-1, 1e-2, 1e-3)
MULTICLASS, MUSIC = "many classes, 20% wrong", "music, crowd labels"
# Each case's tables, its noise and its list of λ.
CASES = {
    **{
        case: (tables.BINARY, spoil, None)
        for case, spoil in {"clean": noise.clean, **KINDS}.items()
    },
    MULTICLASS: (tables.MULTICLASS, noise.uniform, MULTICLASS_LAMS),
}


def speed(folder: Path) -> None:
    X, y, _ = workloads.dense(2 * ROWS)
    training, test = (X[:ROWS], y[:ROWS]), (X[ROWS:], y[ROWS:])
    lams = np.geomspace(1, 1e-5, 11)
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


class Outcome(NamedTuple):
    """The figures of one split, times 100. Average precision is NaN where no label is wrong."""

    precisions: list[float]
    log_losses: list[float]


def _outcome(data: Split, truth: Labels, lams: Sequence[float] | None) -> Outcome:
    with warnings.catch_warnings(action="ignore"):  # A worker does not inherit the filters.
        ours = [TrainerCV(loss, lams, cv=FOLDS).fit(data.X, data.y) for loss in LOSSES]
        peer = LogisticRegressionCV(cv=FOLDS, scoring="neg_log_loss", max_iter=1000)
        doubts = [search.suspicion_ for search in ours]
        for C in 1.0, np.ravel(peer.fit(data.X, data.y).C_)[0]:
            model = LogisticRegression(C=C, max_iter=1000)
            chances = cross_val_predict(model, data.X, data.y, cv=FOLDS, method="predict_proba")
            doubts.append(-get_label_quality_scores(data.y, chances))
    wrong = data.y != truth
    return Outcome(
        [100 * average_precision_score(wrong, each) if wrong.any() else np.nan for each in doubts],
        [100 * log_loss(data.y_test, each.predict_proba(data.X_test)) for each in [*ours, peer]],
    )


@cache
def _outcomes(folder: Path, case: str) -> list[list[Outcome]]:
    """For each table of a case, one outcome a seed. Both sections read the same fits."""
    if case == MUSIC:
        crowd, gold = (tables.music(folder, labels) for labels in ("crowd", "gold"))
        return [[_outcome(crowd, gold.y, MULTICLASS_LAMS)]]
    names, spoil, lams = CASES[case]
    jobs = (
        delayed(_outcome)(data, clean.y, lams)
        for name in names
        for data, clean in zip(
            *(spoiled(folder, name, each, SEEDS) for each in (spoil, noise.clean)), strict=True
        )
    )
    with parallel_config("loky", inner_max_num_threads=1):
        done = Parallel(n_jobs=-1)(jobs)
    return [done[i : i + SEEDS] for i in range(0, len(done), SEEDS)]


def _rows(folder: Path, cases: Sequence[str], field: str) -> dict[str, NDArray[np.float64]]:
    """For each case, the mean over its tables, of shape (seeds, columns)."""
    rows = {}
    for case in cases:
        print(f"{field}: {case}", file=sys.stderr, flush=True)
        by_table = _outcomes(folder, case)
        rows[case] = np.mean([[getattr(each, field) for each in own] for own in by_table], axis=0)
    return rows


def suspicion(folder: Path) -> None:
    rows = _rows(folder, [*KINDS, MULTICLASS, MUSIC], "precisions")
    peers = ["cleanlab, C = 1", "cleanlab, C tuned"]
    columns = [*(f"`suspicion_`, `{loss}`" for loss in LOSSES), *peers]
    table("Average precision on the wrong labels, in percent", columns, rows)
    for column, peer in enumerate(peers, len(LOSSES)):
        for case, scores in rows.items():
            lead = float(np.mean(scores[:, 0] - scores[:, column]))
            verdict(f"`{LOSSES[0]}` is at least {peer}, on {case}", lead, lead >= 0)


def calibration(folder: Path) -> None:
    columns = [*(f"`{loss}`" for loss in LOSSES), "`LogisticRegressionCV`"]
    rows = _rows(folder, [*CASES, MUSIC], "log_losses")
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
