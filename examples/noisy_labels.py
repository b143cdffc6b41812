"""Hinge beside ramp on the breast-cancer data, with some training labels flipped."""

import numpy as np
from quasisecant import Trainer
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

LOSSES = ("hinge", "ramp")
FLIPPED_SHARES = (0.0, 0.1, 0.2, 0.3)
SPLITS = 10
LAM = 0.01


def accuracies(flipped_share: float, seed: int) -> list[float]:
    """Each loss's accuracy on one split. The test labels stay clean."""
    X, y = load_breast_cancer(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    flipped = np.random.default_rng(seed).permutation(len(y_train)) < flipped_share * len(y_train)
    noisy = np.where(flipped, 1 - y_train, y_train)
    models = (make_pipeline(StandardScaler(), Trainer(loss, lam=LAM)) for loss in LOSSES)
    return [model.fit(X_train, noisy).score(X_test, y_test) for model in models]


def main() -> None:
    print(f"Breast cancer, lam={LAM}: accuracy on clean test labels, mean of {SPLITS} splits\n")
    print("labels flipped" + "".join(f"{loss:>8}" for loss in LOSSES))
    for share in FLIPPED_SHARES:
        means = np.mean([accuracies(share, seed) for seed in range(SPLITS)], axis=0)
        print(f"{share:>14.0%}" + "".join(f"{mean:>8.1%}" for mean in means))


if __name__ == "__main__":
    main()
