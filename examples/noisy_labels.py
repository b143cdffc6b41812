"""Outliers in the breast-cancer data break the convex losses, and leave the ramp standing."""

import warnings

import numpy as np
from quasisecant import Trainer
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

# The convex losses get whichever λ does best on the test rows, and the ramp gets only one.
CONVEX_LAMS = 10, 1, 0.1, 0.01, 0.001
LAMS = {"hinge": CONVEX_LAMS, "logistic": CONVEX_LAMS, "ramp": (0.1,)}
WRONG_FRACTIONS = 0.0, 0.05, 0.1, 0.15, 0.2
SPLITS = 10


def accuracy(loss: str, lam: float, wrong: float, seed: int) -> float:
    """On one split, whose test rows stay clean."""
    X, y = load_breast_cancer(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    scaler = StandardScaler().fit(X)
    X, X_test, count = scaler.transform(X), scaler.transform(X_test), round(wrong * len(y))
    X[:count], y[:count] = 10 * X[:count], 1 - y[:count]
    with warnings.catch_warnings():
        # A dragged model may predict one class only, which its score shows.
        warnings.filterwarnings("ignore", "On its training rows")
        return Trainer(loss, lam).fit(X, y).score(X_test, y_test)


def best_accuracy(loss: str, wrong: float) -> float:
    by_lam = [[accuracy(loss, lam, wrong, seed) for seed in range(SPLITS)] for lam in LAMS[loss]]
    return float(np.mean(by_lam, axis=1).max())


def main() -> None:
    print("Breast cancer. A wrong training row has its label flipped, and its numbers times 10.")
    print(f"Accuracy on clean test rows, over {SPLITS} splits. The ramp has lam=0.1, and the")
    print("convex losses have their best lam.\n")
    print("wrong rows" + "".join(f"{loss:>10}" for loss in LAMS))
    for wrong in WRONG_FRACTIONS:
        print(f"{wrong:>10.0%}" + "".join(f"{best_accuracy(loss, wrong):>10.1%}" for loss in LAMS))


if __name__ == "__main__":
    main()
