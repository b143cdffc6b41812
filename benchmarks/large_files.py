"""`train` on generated click logs that it does not hold in memory, against Vowpal Wabbit.

Run it with `python -m benchmarks large_files`, after installing the `bench` group. The largest
file takes 16 GB of the temporary folder.
"""

import argparse
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from timeit import repeat

import numpy as np
import pandas as pd
import pyarrow as pa
import quasisecant
from pyarrow import csv
from quasisecant._files import source
from quasisecant._files.options import Source
from sklearn.metrics import roc_auc_score
from vowpalwabbit import Workspace

from benchmarks.large_tables import clicks
from benchmarks.memory import MB, measured
from benchmarks.timing import hardware

BATCH = 500_000
LEARNING_RATES = 0.1, 0.25, 0.5, 1.0


def write_csv(path: Path, rows: int) -> None:
    with path.open("wb") as file:
        for number, frame in enumerate(islice(clicks(BATCH, 1), rows // BATCH)):
            options = csv.WriteOptions(include_header=not number, quoting_style="none")
            csv.write_csv(pa.table(frame), file, options)


def reading(path: Path) -> float:
    """The seconds that it takes to cut the file into cells: the least of three runs."""
    return min(
        repeat(lambda: sum(map(len, source.batches(Source(path), True))), number=1, repeat=3)
    )


def as_examples(frame: pd.DataFrame) -> str:
    """In Vowpal Wabbit's format, with the counts as they are."""
    lines = (2 * frame["click"] - 1).astype(str) + " |"
    for name, column in frame.drop(columns="click").items():
        lines += f" {name}{':' if column.dtype.kind == 'i' else '='}" + column.astype(str)
    return "\n".join(lines) + "\n"


def vowpal_wabbit(folder: Path, rows: int, test: pd.DataFrame) -> None:
    """One pass over a prepared file, at the learning rate that does best on the test rows."""
    with (folder / "train.vw").open("w") as file:
        file.writelines(map(as_examples, islice(clicks(BATCH, 1), rows // BATCH)))
    (folder / "test.vw").write_text(as_examples(test))
    times, scores = [], []
    for rate in LEARNING_RATES:
        start = perf_counter()
        options = f"--loss_function logistic -b 22 -l {rate} -f {folder}/model.vw --quiet"
        Workspace(f"-d {folder}/train.vw {options}").finish()
        times.append(perf_counter() - start)
        Workspace(f"-d {folder}/test.vw -t -i {folder}/model.vw -p {folder}/out --quiet").finish()
        scores.append(roc_auc_score(test["click"], np.loadtxt(folder / "out")))
    print(
        f"| Vowpal Wabbit | {rows:,} | {np.median(times):.1f} | | | {max(scores):.3f} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[4_000_000, 40_000_000])
    sizes, test = parser.parse_args().rows, next(clicks(BATCH, 2))
    print(hardware(), "\n\n| | Rows | Seconds | Memory, MB | Mapped, MB | Test AUC |", flush=True)
    for rows in sizes:
        with TemporaryDirectory() as name:
            write_csv(data := (folder := Path(name)) / "clicks.csv", rows)
            seconds, held, mapped = measured("train clicks.csv -o model.json", folder)
            scores = quasisecant.load(folder / "model.json").decision_function(test)
            auc = roc_auc_score(test["click"], scores)
            figures = f"{seconds:.1f} | {held:.0f} | {mapped:.0f} | {auc:.3f}"
            print(
                f"| `train`, {data.stat().st_size / MB:,.0f} MB | {rows:,} | {figures} |",
                flush=True,
            )
            if rows == sizes[0]:
                print(f"| Reading alone | {rows:,} | {reading(data):.1f} | | | |", flush=True)
                without = measured("train clicks.csv --pairs 0 -o model.json", folder)
                print(f"| `--pairs 0` | {rows:,} | {without.seconds:.1f} | | | |", flush=True)
                vowpal_wabbit(folder, rows, test)


if __name__ == "__main__":
    main()
