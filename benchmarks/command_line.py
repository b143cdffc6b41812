"""The time and peak memory of the commands on generated CSV files, and the time of one record.

Run it with `python -m benchmarks command_line`. It reads Linux's /proc for peak memory.
"""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import duckdb
import numpy as np
import pandas as pd
import quasisecant

from benchmarks.memory import MB, measured
from benchmarks.timing import hardware, interleaved

NUMBERS, LEVELS = 15, (2, 5, 12, 40)
FLIPPED, MISSING = 0.05, 0.02
BATCH = 50_000
WIDE_ROWS, WIDE_COLUMNS, CALLS = 500, 20_000, 200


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


def copy_by_duckdb(data: Path) -> None:
    start = perf_counter()
    duckdb.read_csv(str(data)).write_csv(str(data.with_name("copy.csv")))
    print(f"| DuckDB reads and writes data.csv | {perf_counter() - start:.2f} | |", flush=True)


def one_record(folder: Path) -> None:
    model = quasisecant.load(folder / "model.json")
    frame = pd.read_csv(folder / "data.csv", nrows=1)
    forms = {"a list of one dict": frame.to_dict("records"), "a pandas frame of one row": frame}
    tasks = {
        name: lambda X=X: [model.predict(X) for _ in range(CALLS)] for name, X in forms.items()
    }
    for name, seconds in interleaved(tasks, 5).items():
        print(f"\n`predict` on {name}: {1000 * seconds / CALLS:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with TemporaryDirectory() as folder:
        generate(data := Path(folder) / "data.csv", rows)
        generate(Path(folder) / "tenth.csv", rows // 10)
        generate_wide(Path(folder) / "wide.csv")
        print(hardware())
        print(
            f"{rows:,} rows, {NUMBERS + len(LEVELS) + 1} columns, {data.stat().st_size / MB:.0f} MB"
        )
        print("\n| Command | Seconds | Peak memory, MB |\n|---|---|---|")
        for command in (
            "--version",
            "--help",
            "train data.csv --lam 1e-5 -o model.json",
            "train data.csv -o model.json",
            "predict model.json data.csv -o predictions.csv",
            "predict model.json tenth.csv -o predictions.csv",
            "train wide.csv -o wide.json",
        ):
            seconds, held, _ = measured(command, Path(folder))
            print(f"| `{command}` | {seconds:.2f} | {held:,.0f} |", flush=True)
        copy_by_duckdb(data)
        one_record(Path(folder))


if __name__ == "__main__":
    main()
