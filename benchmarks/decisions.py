"""Whether the report of `train` holds on the next period, and how fast its model is served."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import duckdb
import pandas as pd
from quasisecant import to_sql, train

from benchmarks.datasets import frames
from benchmarks.store import Record
from benchmarks.timing import interleaved

# The fractions of the bookings that are trained on. The next fifth is the next period.
KNOWN = 0.6, 0.7, 0.8
RECORDS = 1000


def dated_hotels(folder: Path) -> pd.DataFrame:
    """With the day of arrival as a date, in place of its four parts."""
    frame = frames.load(folder, "hotels")
    parts = frame[[f"arrival_date_{part}" for part in ("year", "month", "day_of_month")]]
    days = pd.to_datetime(parts.astype(str).agg(" ".join, axis=1), format="%Y %B %d")
    return frame.drop(columns=frame.filter(like="arrival_date").columns).assign(arrival=days)


def reported_aucs(model: Any) -> list[float]:
    return [100 * score["value"] for score in model[-1].scores_ if score["metric"] == "auc"]


def next_period(folder: Path) -> Iterator[Record]:
    frame = dated_hotels(folder)
    for known in KNOWN:
        start, end = frame["arrival"].quantile([known, known + 0.2], interpolation="nearest")
        past, coming = frame[frame["arrival"] < start], frame[frame["arrival"].between(start, end)]
        shuffled, timed = (train(past, "target", time=time) for time in (None, "arrival"))
        real = [frames.auc(coming["target"], m.predict_proba(coming)) for m in (shuffled, timed)]
        yield {
            "until": f"{start:%B %Y}",
            "report": reported_aucs(shuffled)[0],
            "next period": real[0],
            "report under --time": reported_aucs(timed)[0],
            "next period under --time": real[1],
        }


def serving(folder: Path) -> Iterator[Record]:
    flights, database = frames.load(folder, "flights"), duckdb.connect()
    start, model = perf_counter(), train(flights, "target")
    yield {"measure": "`train` on all 327,346 flights, s", "value": perf_counter() - start}
    database.execute("CREATE TABLE scored AS SELECT * FROM flights")
    query, records = to_sql(model, "scored"), flights[:RECORDS].to_dict("records")
    tasks = {
        "Scoring them as a query in DuckDB, s": lambda: database.execute(query).fetchnumpy(),
        "Scoring them with `predict_proba`, s": partial(model.predict_proba, flights),
        # The seconds for a thousand are the milliseconds for one.
        "Scoring one flight as a dict, ms": lambda: [model.predict_proba([r]) for r in records],
    }
    for measure, seconds in interleaved(tasks, 3).items():
        yield {"measure": measure, "value": seconds}
