"""The public tables and texts as frames, with their classes numbered from 0 in "target"."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.datasets import tables

SMALL = "diabetes", "heart", "australian", "vote", "wine_quality"
MEDIUM = "credit", "bank", "adult", "mammography", "shoppers", "covertype"
LARGE = "hotels", "readmission", "flights", "kdd99"
# Each file of texts, and its column of true labels.
TEXTS = {
    "agnews": ("noisy/agnews.train.csv.gz", "gold"),
    "polarity": ("noisy/polarity.train.csv.gz", "gold"),
    "trec": ("noisy/trec.train.csv.gz", "gold"),
    "banking77": ("intents/banking77.train.csv.gz", "category"),
}
# These number the rows or the patients.
IDS = "Id", "encounter_id", "patient_nbr"
# A class of fewer test rows has no AUC worth averaging.
FEWEST_TEST_ROWS = 5


def load(folder: Path, name: str) -> pd.DataFrame:
    if name in tables.FILES:
        path, options = tables.FILES[name]
        frame = pd.read_csv(folder / path, **options)
        frame.columns = [*map(str, frame.columns[:-1]), "target"]
    elif name in TEXTS:
        path, labels = TEXTS[name]
        frame = pd.read_csv(folder / path)[["text", labels]].rename(columns={labels: "target"})
    else:
        frame = pd.read_parquet(
            folder / ("large" if name in LARGE else "tables") / f"{name}.parquet"
        )
        frame = frame.rename(columns={frame.columns[-1]: "target"})
    frame = frame.drop(columns=list(IDS), errors="ignore").reset_index(drop=True)
    return frame.assign(target=np.unique(frame["target"], return_inverse=True)[1])


def split(frame: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """Training rows, and a fifth as test rows."""
    return train_test_split(frame, test_size=0.2, stratify=frame["target"], random_state=seed)


def spoiled(frame: pd.DataFrame, flipped: float, scaled: float, rng: Generator) -> pd.DataFrame:
    """With these fractions of the labels changed, and of the rows' numbers times 1,000."""
    numbers, labels = frame.drop(columns="target").select_dtypes("number"), frame["target"]
    factors = np.where(rng.random(len(frame)) < scaled, 1000.0, 1.0)
    is_flipped, classes = rng.random(len(frame)) < flipped, labels.max() + 1
    others = (labels + rng.integers(1, classes, len(frame))) % classes
    return frame.assign(**numbers.mul(factors, axis=0), target=labels.mask(is_flipped, others))


def auc(labels: Any, chances: Any) -> float:
    """In percent. With many classes it is the mean of each against the rest."""
    classes = np.flatnonzero(np.bincount(labels) >= FEWEST_TEST_ROWS)
    return 100 * float(np.mean([roc_auc_score(labels == k, chances[:, k]) for k in classes]))
