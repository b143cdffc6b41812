"""`train` on generated click logs that it does not hold in memory, against Vowpal Wabbit."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
import pyarrow as pa
import quasisecant
from pyarrow import csv
from sklearn.metrics import roc_auc_score
from vowpalwabbit import Workspace

from benchmarks.datasets import large_tables
from benchmarks.memory import MB, measured
from benchmarks.store import Record

BATCH = 500_000
SIZES = 4_000_000, 40_000_000
LEARNING_RATES = 0.1, 0.25, 0.5, 1.0


def write_csv(path: Path, rows: int) -> None:
    with path.open("wb") as file:
        for number, frame in enumerate(islice(large_tables.clicks(BATCH, 1), rows // BATCH)):
            options = csv.WriteOptions(include_header=not number, quoting_style="none")
            csv.write_csv(pa.table(frame), file, options)


def as_examples(frame: pd.DataFrame) -> str:
    """In Vowpal Wabbit's format, with the counts as they are."""
    lines = (2 * frame["click"] - 1).astype(str) + " |"
    for name, column in frame.drop(columns="click").items():
        lines += f" {name}{':' if column.dtype.kind == 'i' else '='}" + column.astype(str)
    return "\n".join(lines) + "\n"


def vowpal_wabbit(folder: Path, rows: int, test: pd.DataFrame) -> Record:
    """One pass over a prepared file, at the learning rate that does best on the test rows."""
    with (folder / "train.vw").open("w") as file:
        file.writelines(map(as_examples, islice(large_tables.clicks(BATCH, 1), rows // BATCH)))
    (folder / "test.vw").write_text(as_examples(test))
    times, scores = [], []
    for rate in LEARNING_RATES:
        start = perf_counter()
        options = f"--loss_function logistic -b 22 -l {rate} -f {folder}/model.vw --quiet"
        Workspace(f"-d {folder}/train.vw {options}").finish()
        times.append(perf_counter() - start)
        Workspace(f"-d {folder}/test.vw -t -i {folder}/model.vw -p {folder}/out --quiet").finish()
        scores.append(roc_auc_score(test["click"], np.loadtxt(folder / "out")))
    outcome = {"seconds": np.median(times), "AUC": 100 * max(scores)}
    return {"program": "Vowpal Wabbit", "rows": rows, **outcome}


def clicks(_: Path) -> Iterator[Record]:
    test = next(large_tables.clicks(BATCH, 2))
    for rows in SIZES:
        with TemporaryDirectory() as name:
            write_csv(data := (folder := Path(name)) / "clicks.csv", rows)
            seconds, held, mapped = measured("train clicks.csv -o model.json", folder)
            scores = quasisecant.load(folder / "model.json").decision_function(test)
            yield {
                "program": "`train`",
                "rows": rows,
                "file MB": data.stat().st_size / MB,
                "seconds": seconds,
                "memory MB": held,
                "mapped MB": mapped,
                "AUC": 100 * roc_auc_score(test["click"], scores),
            }
            if rows == SIZES[0]:
                yield vowpal_wabbit(folder, rows, test)
