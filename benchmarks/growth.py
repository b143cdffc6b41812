"""A search for cliffs: default fits at two sizes, with one property of a table varied at a time."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from quasisecant import Trainer

from benchmarks.datasets import large_tables, workloads
from benchmarks.datasets.large_tables import CLICK_LEVELS, Table, click_log
from benchmarks.store import Record
from benchmarks.timing import least_seconds

LOSSES = ("logistic", "hinge", "ramp", "smoothed_01")
DEFAULT_LAM = 1e-3
LAMS = (0.1, DEFAULT_LAM, 1e-5)
# A fit is repeated while the fits add up to less than this many seconds.
REPEAT_SECONDS = 0.3

shuffled = cache(large_tables.shuffled)


class Variant(NamedTuple):
    table: str
    change: str
    # From the data folder and the number of rows.
    load: Callable[[Path, int], Table]
    lams: tuple[float, ...] = (DEFAULT_LAM,)
    # The larger size. The smaller has a tenth of it.
    rows: int = 200_000


def real(
    name: str, change: Callable[[pd.DataFrame], pd.DataFrame] = lambda frame: frame
) -> Callable[[Path, int], Table]:
    return lambda folder, rows: large_tables.encoded(change(shuffled(folder, name)).iloc[:rows])


def clicks(levels: dict[str, int] = CLICK_LEVELS, **options: float) -> Callable[[Path, int], Table]:
    return lambda _, rows: click_log(rows, levels, **options)


def gaussians(_: Path, rows: int) -> Table:
    X, y, _lam = workloads.dense_overlapping(rows)
    return X, (y > 0).astype(int)


def rarely_late(frame: pd.DataFrame) -> pd.DataFrame:
    """One late flight in sixteen is kept, which is 2% of the rows."""
    late = frame["target"] == 1
    return frame[~late | (late.cumsum() % 16 == 0)]


def attacks(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(target=frame["target"] != "normal")


VARIANTS = [
    Variant("flights", "as it is", real("flights"), LAMS),
    Variant("flights", "no categories", real("flights", lambda x: x.select_dtypes("number"))),
    Variant("flights", "no tail numbers", real("flights", lambda x: x.drop(columns="tailnum"))),
    Variant("flights", "2% late", real("flights", rarely_late)),
    Variant("kdd99", "two classes", real("kdd99", attacks), LAMS),
    Variant("kdd99", "many classes", real("kdd99")),
    Variant("credit", "as it is", real("credit"), LAMS, 30_000),
    Variant("clicks", "as it is", clicks(), LAMS),
    Variant("clicks", "2 categories", clicks({"site": 5000, "ad": 100_000})),
    Variant(
        "clicks",
        "24 categories",
        clicks({f"{name}_{k}": count for name, count in CLICK_LEVELS.items() for k in range(3)}),
    ),
    Variant("clicks", "30 levels each", clicks(dict.fromkeys(CLICK_LEVELS, 30))),
    Variant("clicks", "1,000 levels each", clicks(dict.fromkeys(CLICK_LEVELS, 1000))),
    Variant("clicks", "even classes", clicks(odds=-0.2)),
    Variant("clicks", "rare clicks", clicks(odds=-6.2)),
    Variant("gaussians", "overlapping", gaussians),
]


def tenfold(folder: Path) -> Iterator[Record]:
    for variant in VARIANTS:
        # Both sizes share one encoding, since `Encoder` keeps other columns of fewer rows.
        X, y = variant.load(folder, variant.rows)
        sizes = {"tenth": (X[: len(y) // 10], y[: len(y) // 10]), "all": (X, y)}
        for lam, loss in product(variant.lams, LOSSES):
            record = {"data": f"{variant.table}, {variant.change}", "lam": lam, "loss": loss}
            for size, table in sizes.items():
                fit = partial((model := Trainer(loss, lam)).fit, *table)
                record[f"{size} seconds"] = least_seconds(fit, REPEAT_SECONDS)
                record[f"{size} converged"] = model.converged_
            yield record
