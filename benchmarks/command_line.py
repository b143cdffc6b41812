"""The time and peak memory of the commands on generated CSV files."""

import csv
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.memory import measured
from benchmarks.store import Record

NUMBERS, LEVELS = 15, (2, 5, 12, 40)
FLIPPED, MISSING = 0.05, 0.02
BATCH = 50_000
ROWS, WIDE_ROWS, WIDE_COLUMNS = 1_000_000, 500, 20_000


def generate(path: Path, rows: int) -> None:
    """Numbers of unlike scale, one with gaps; categories; and noisy labels from a linear rule."""
    rng = np.random.default_rng(0)
    weights, scales = rng.standard_normal(NUMBERS), np.geomspace(0.1, 1000, NUMBERS)
    effects = [rng.standard_normal(count) for count in LEVELS]
    names = [*(f"number{i}" for i in range(NUMBERS)), *(f"category{count}" for count in LEVELS)]
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow([*names, "label"])
        for start in range(0, rows, BATCH):
            size = min(BATCH, rows - start)
            X = rng.standard_normal((size, NUMBERS))
            scores, columns = X @ weights, list((X * scales).round(4).T.astype(object))
            columns[0][rng.random(size) < MISSING] = ""
            for effect in effects:
                codes = rng.integers(len(effect), size=size)
                scores += effect[codes]
                columns.append([f"level{code}" for code in codes])
            labels = np.where((scores > 0) ^ (rng.random(size) < FLIPPED), "yes", "no")
            writer.writerows(zip(*columns, labels, strict=True))


def generate_wide(path: Path) -> None:
    X = np.random.default_rng(0).standard_normal((WIDE_ROWS, WIDE_COLUMNS))
    header = ",".join([*(f"number{i}" for i in range(WIDE_COLUMNS)), "label"])
    np.savetxt(path, np.column_stack([X, X[:, 0] > 0]), "%.3g", ",", header=header, comments="")


def commands(_: Path) -> Iterator[Record]:
    with TemporaryDirectory() as name:
        generate((folder := Path(name)) / "tall.csv", ROWS)
        generate_wide(folder / "wide.csv")
        for program, rows, command in (
            ("`train`, 19 columns", ROWS, "train tall.csv -o model.json"),
            ("`predict`, 19 columns", ROWS, "predict model.json tall.csv -o predictions.csv"),
            (f"`train`, {WIDE_COLUMNS:,} columns", WIDE_ROWS, "train wide.csv -o wide.json"),
        ):
            run = measured(command, folder)
            yield {"program": program, "rows": rows, "seconds": run.seconds, "memory MB": run.held}
