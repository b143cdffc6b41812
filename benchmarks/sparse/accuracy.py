"""What sparse models keep, and how well they predict, under wrong labels."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from quasisecant import Encoder, Trainer, TrainerCV
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split

from benchmarks.datasets import frames
from benchmarks.parallel import in_parallel
from benchmarks.sparse import problems
from benchmarks.store import Record

LOSSES = "logistic", "ramp", "smoothed_01"
L1_RATIO = 0.9
DRAWS, SPLITS = 10, 3
NOISE_COLUMNS = 300

# A test score in percent, and the number of columns kept.
Outcome = tuple[float, int]


def _generated(loss: str, noise: str, seed: int) -> Outcome:
    """λ is chosen on the validation rows, and the model is of the training rows alone."""
    training, validation, test = problems.few_that_matter(noise, seed)
    both = [np.concatenate(pair) for pair in zip(training, validation, strict=True)]
    folds = [np.split(np.arange(len(both[1])), 2)]
    lam = TrainerCV(loss, cv=folds, l1_ratio=L1_RATIO).fit(*both).lam_
    model = Trainer(loss, lam, l1_ratio=L1_RATIO).fit(*training)
    return 100 * model.score(*test), np.count_nonzero(model.coef_)


def _genes(loss: str, X: Any, y: Any, train: Any, test: Any) -> Outcome:
    given = y[train] ^ (np.random.default_rng(test[0]).random(len(train)) < 0.1)
    model = TrainerCV(loss, l1_ratio=L1_RATIO).fit(X[train], given)
    return 100 * model.score(X[test], y[test]), np.count_nonzero(model.coef_)


def _bank(loss: str, folder: Path, seed: int) -> Outcome:
    frame = frames.load(folder, "bank")
    features = sparse.csr_array(Encoder().fit_transform(frame.drop(columns="target"))).toarray()
    noise = np.random.default_rng(0).standard_normal((len(frame), NOISE_COLUMNS))
    X, y = np.column_stack([features, noise]), frame["target"].to_numpy()
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    w = TrainerCV(loss, scoring="roc_auc", l1_ratio=L1_RATIO).fit(X, y).coef_[0]
    return 100 * roc_auc_score(y_test, X_test @ w), np.count_nonzero(w)


def selection(folder: Path) -> Iterator[Record]:
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    genes = [problems.wide(folder, name) for name in ("colon", "leukemia", "prostate")]
    cases = {
        f"Generated, {noise}": (_generated, [(noise, seed) for seed in range(DRAWS)])
        for noise in problems.NOISES
    }
    cases["Three gene sets, 10% flipped"] = (
        _genes,
        [(X, y, *fold) for X, y in genes for fold in folds.split(X, y)],
    )
    cases["Bank with noise columns, AUC"] = _bank, [(folder, seed) for seed in range(SPLITS)]
    for name, (task, calls) in cases.items():
        for loss in LOSSES:
            outcomes = list(in_parallel(task, ((loss, *call) for call in calls)))
            score, columns = np.mean(outcomes, axis=0)
            yield {"data": name, "loss": loss, "score": score, "columns": columns}
