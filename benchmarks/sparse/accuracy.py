"""What sparse models keep, and how well they predict, under wrong labels."""

from argparse import Namespace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from quasisecant import Encoder, Trainer, TrainerCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split

from benchmarks import boosting
from benchmarks.markdown import table
from benchmarks.sparse import peers, problems

LOSSES = "logistic", "ramp", "smoothed_01"
COLUMNS = [title for loss in LOSSES for title in (f"`{loss}`", "columns")]
L1_RATIO = 0.9


def _one_draw(noise: str, seed: int) -> list[float]:
    """λ is chosen on the validation rows, and the model is of the training rows alone."""
    training, validation, test = problems.few_that_matter(noise, seed)
    both = [np.concatenate(pair) for pair in zip(training, validation, strict=True)]
    found = []
    for loss in LOSSES:
        folds = [np.split(np.arange(len(both[1])), 2)]
        lam = TrainerCV(loss, cv=folds, l1_ratio=L1_RATIO).fit(*both).lam_
        model = Trainer(loss, lam, l1_ratio=L1_RATIO).fit(*training)
        found += [100 * model.score(*test), np.count_nonzero(model.coef_)]
    return found


def generated(args: Namespace) -> None:
    rows = {
        noise: np.array(Parallel(-1)(delayed(_one_draw)(noise, seed) for seed in range(args.draws)))
        for noise in problems.NOISES
    }
    table("Ten columns of 1,000 matter: accuracy, and columns kept", COLUMNS, rows)


def _one_fold(X: Any, y: Any, flipped: float, seed: int, train: Any, test: Any) -> list[float]:
    given = y[train] ^ (np.random.default_rng(seed).random(len(train)) < flipped)
    models = (TrainerCV(loss, l1_ratio=L1_RATIO).fit(X[train], given) for loss in LOSSES)
    return [
        figure
        for model in models
        for figure in (100 * model.score(X[test], y[test]), np.count_nonzero(model.coef_))
    ]


def wide(args: Namespace) -> None:
    rows, folds = {}, StratifiedKFold(5, shuffle=True, random_state=0)
    for name in "colon", "leukemia", "prostate":
        X, y = problems.wide(args.folder, name)
        for flipped in 0, 0.1:
            each = enumerate(folds.split(X, y))
            found = Parallel(-1)(delayed(_one_fold)(X, y, flipped, i, *fold) for i, fold in each)
            rows[f"{name}, {flipped:.0%} flipped"] = np.mean(found, axis=0, keepdims=True)
    table("Gene expression: accuracy over five folds, and columns kept", COLUMNS, rows)


def _liblinear(X: Any, y: Any) -> Any:
    """Its weights, at the λ of the best held-out AUC."""
    lams, scores = np.geomspace(0.03, 3e-4, 9), []
    for train, test in StratifiedKFold(5).split(X, y):
        models = peers.liblinear(X[train], y[train], lams, 1e-3)
        scores.append([roc_auc_score(y[test], X[test] @ each[:-1]) for each in models])
    return peers.liblinear(X, y, lams[[np.mean(scores, axis=0).argmax()]], 1e-4)[0, :-1]


def bank(args: Namespace) -> None:
    frame, found = boosting.load(args.folder, "bank"), []
    X, y = Encoder().fit_transform(frame.drop(columns="target")), frame["target"].to_numpy()
    X = np.column_stack(
        [
            X.toarray() if hasattr(X, "toarray") else X,
            np.random.default_rng(0).standard_normal((len(y), 300)),
        ]
    )
    for seed in range(3):
        rows, test, labels, truth = train_test_split(X, y, stratify=y, random_state=seed)
        searches = (TrainerCV(loss, scoring="roc_auc", l1_ratio=1) for loss in LOSSES)
        models = [*(each.fit(rows, labels).coef_[0] for each in searches), _liblinear(rows, labels)]
        pairs = ((100 * roc_auc_score(truth, test @ w), np.count_nonzero(w)) for w in models)
        found.append([figure for pair in pairs for figure in pair])
    columns = [*COLUMNS, "LIBLINEAR", "columns"]
    table("bank with 300 columns of noise: AUC", columns, {"": np.mean(found, 0, keepdims=True)})
