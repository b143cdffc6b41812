"""Whether the report of `train` holds on the next period, and how fast a query scores a table.

Run it with `python -m benchmarks decisions DATA_FOLDER`, after installing the `bench` group.
"""

import argparse
import warnings
from pathlib import Path
from time import perf_counter
from typing import Any

import duckdb
import numpy as np
import pandas as pd
from quasisecant import to_sql, train

from benchmarks import frames
from benchmarks.markdown import table
from benchmarks.timing import hardware

# The fractions of the bookings that are trained on. The next fifth is the next period.
KNOWN = 0.6, 0.7, 0.8


def dated_hotels(folder: Path) -> pd.DataFrame:
    """With the day of arrival as a date, in place of its four parts."""
    frame = frames.load(folder, "hotels")
    parts = frame[[f"arrival_date_{part}" for part in ("year", "month", "day_of_month")]]
    days = pd.to_datetime(parts.astype(str).agg(" ".join, axis=1), format="%Y %B %d")
    return frame.drop(columns=frame.filter(like="arrival_date").columns).assign(arrival=days)


def reported_aucs(model: Any) -> list[float]:
    return [100 * score["value"] for score in model[-1].scores_ if score["metric"] == "auc"]


def next_period(folder: Path) -> None:
    frame, rows = dated_hotels(folder), {}
    for known in KNOWN:
        start, end = frame["arrival"].quantile([known, known + 0.2], interpolation="nearest")
        past, coming = frame[frame["arrival"] < start], frame[frame["arrival"].between(start, end)]
        shuffled, timed = (train(past, "target", time=time) for time in (None, "arrival"))
        real = [frames.auc(coming["target"], m.predict_proba(coming)) for m in (shuffled, timed)]
        figures = [*reported_aucs(shuffled), real[0], *reported_aucs(timed), real[1]]
        rows[f"Before {start:%Y-%m-%d}"] = np.array([figures])
    columns = ["Shuffled rows", "Latest rows", "Next period", "`--time`", "Its next period"]
    table("Hotel bookings: AUC", columns, rows)


def query(folder: Path) -> None:
    flights, database = frames.load(folder, "flights"), duckdb.connect()
    model = train(flights, "target")
    database.execute("CREATE TABLE scored AS SELECT * FROM flights")
    times = [perf_counter()]
    text = to_sql(model, "scored")
    times.append(perf_counter())
    found = database.execute(text).fetchnumpy()["probability_1"]
    times.append(perf_counter())
    expected = model.predict_proba(flights)[:, 1]
    writing, scoring, in_python = np.diff([*times, perf_counter()])
    print(
        f"\n{len(flights):,} flights, {len(model[0].pairs)} pairs, "
        f"{model[-1].coef_.size:,} weights."
        f"\nThe query has {len(text) / 1e6:.1f} MB, and takes {writing:.1f} s to write."
        f"\nDuckDB takes {scoring:.1f} s, and predict_proba {in_python:.1f} s."
        f"\nThe probabilities differ by at most {np.abs(found - expected).max():.1e}."
    )


SECTIONS = {run.__name__: run for run in (next_period, query)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # Later rows have levels and values that training never saw.
    print(hardware(), flush=True)
    for name in args.only:
        SECTIONS[name](args.folder)


if __name__ == "__main__":
    main()
