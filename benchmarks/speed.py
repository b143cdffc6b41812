"""Our default fit against the fastest peer, each to a relative 1e-4 of the best value known.

Run it with `python -m benchmarks speed DATA_FOLDER`, after installing the `bench` group.
A bounded loss is set against the peers' `hinge`.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import joblib
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import large_tables, racing, workloads
from benchmarks.many_classes.common import line
from benchmarks.peers import SGD, Fit, Peer, peers
from benchmarks.racing import GAP, LOSSES, Trial
from benchmarks.resources import header
from benchmarks.timing import hardware
from benchmarks.workloads import Workload

# The most seconds for a peer's fit.
LONGEST_LIMIT = 30.0
# The losses that race together. The peers fit the first of each group.
GROUPS = (("logistic",), ("hinge", "ramp", "smoothed_01"))

# From the data folder and the share of the rows.
Loader = Callable[[Path, float], Workload]


class Race(NamedTuple):
    load: Loader
    # How many times as fast as the fastest peer each loss should be.
    targets: dict[str, float]


def ratios(logistic: float, hinge: float, bounded: float) -> dict[str, float]:
    return {"logistic": logistic, "hinge": hinge, "ramp": bounded, "smoothed_01": bounded}


@lru_cache(maxsize=1)
def _encoded(name: str, folder: Path, rows: int) -> large_tables.Table:
    """Encoded once for all values of λ."""
    return large_tables.flights(folder, rows) if name == "flights" else large_tables.click_log(rows)


def table(name: str, rows: int, lam: str) -> Loader:
    def load(folder: Path, scale: float) -> Workload:
        X, labels = _encoded(name, folder, round(scale * rows))
        return X, 2.0 * labels - 1, float(lam)

    return load


def plain(load: Callable[[int], Workload], rows: int = workloads.ROWS) -> Loader:
    return lambda _, scale: load(round(scale * rows))


def a9a(folder: Path, scale: float) -> Workload:
    return workloads.a9a(folder, round(scale * 48_842))


# A table's λ follows a colon.
RACES = {
    **{
        f"flights:{lam}": Race(table("flights", large_tables.ROWS["flights"], lam), ratios(3, 3, 2))
        for lam in ("0.1", "1e-3", "1e-4", "1e-5")
    },
    **{
        f"clicks_{size}:{lam}": Race(table("clicks", rows, lam), ratios(4, 2, 1.5))
        for size, rows in (("200k", 200_000), ("1M", 1_000_000))
        for lam in ("0.1", "1e-5")
    },
    "fashion": Race(plain(workloads.fashion, 60_000), ratios(5, 3, 3)),
    "shirts": Race(plain(workloads.shirts, 60_000), ratios(5, 3, 3)),
    "dense_overlapping": Race(plain(workloads.dense_overlapping), ratios(6, 6, 6)),
    **{
        name: Race(plain(getattr(workloads, name)), ratios(4, 5, 2))
        for name in ("dense", "dense_float32", "dense_scaled", "dense_sorted")
    },
    "a9a": Race(a9a, {"logistic": 2, "hinge": 2}),
    "imdb": Race(plain(workloads.imdb, 25_000), {"logistic": 1.2, "hinge": 1.2}),
}
# Under the strongest penalty, the peers' dual ascent needs only one or two epochs.
RACES["flights:0.1"].targets.update(hinge=1, ramp=1.2)
RACES["clicks_1M:0.1"].targets.update(ramp=0.8)
RACES["flights:1e-5"].targets.update(hinge=5)


class Case(racing.Case):
    """One loss on one workload of two classes."""

    def objective(self, fit: Fit) -> float:
        """Recompute the objective in float64, on one thread so that none is left spinning."""
        with threadpool_limits(1):
            if sparse.issparse(self.X):
                scores = self.X @ fit.w
            else:  # In blocks, since a product with float32 rows widens them first.
                blocks = np.array_split(self.X, 1 + len(self.y) // workloads.BLOCK)
                scores = np.concatenate([block @ fit.w for block in blocks])
            margins = self.y * (scores + fit.b)
            return float(LOSSES[self.loss](margins).mean() + self.lam * fit.w @ fit.w)

    def intercept_in_the_way(self, fit: Fit, trial: Trial) -> bool:
        """Whether the peer's own objective, which penalises b, prefers `fit` to the best."""
        saved = self.lam * (self.reference.b**2 - fit.b**2) / trial.setting.scaling**2
        return bool(saved / self.best - self.gap(trial) > GAP / 2)


def choices(names: Iterable[str]) -> list[str]:
    """What `--only` takes: each name, and each table without its λ."""
    return list(dict.fromkeys(part for name in names for part in (name.split(":")[0], name)))


def selected(names: Iterable[str], only: list[str]) -> list[str]:
    return [name for name in names if name in only or name.split(":")[0] in only]


def is_entered(words: list[str] | None, peer: Peer) -> bool:
    """SGD spends its whole time limit far from the gap, so it runs only if it is named."""
    if words is None:
        return peer.name != SGD
    return any(word.lower() in peer.name.lower() for word in words)


def run(name: str, args: argparse.Namespace, details: list[tuple[str, ...]]) -> None:
    """Print the rows of one workload, and add its peers' to `details`."""
    workload, targets = RACES[name].load(args.folder, args.scale), RACES[name].targets
    X = workload[0]
    with TemporaryDirectory() as scratch:
        joblib.dump(workload, data := Path(scratch) / "workload")
        for group in GROUPS:
            cases = [Case(loss, workload, targets[loss]) for loss in group if loss in targets]
            field = peers(group[0], sparse.issparse(X), X.shape[1])
            field = list(filter(partial(is_entered, args.peers), field))
            limit = racing.time_limit(cases, args.headroom, LONGEST_LIMIT)
            ladders = racing.heats(cases[0], field, data, limit, [])
            racing.final(cases, ladders, data)
            for cells in racing.summary(cases, ladders):
                line(name, *cells)
            details += [(name, *cells) for cells in racing.details(cases[0], ladders)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds large/ and svmlight/")
    parser.add_argument("--only", nargs="+", choices=choices(RACES), default=list(RACES))
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    parser.add_argument(
        "--peers",
        nargs="+",
        metavar="NAME",
        help=f"race the peers whose names contain one of these; by default all but {SGD}",
    )
    parser.add_argument(
        "--headroom",
        type=float,
        default=racing.HEADROOM,
        help="cut a peer short once we beat every target by this factor; inf gives exact ratios",
    )
    args = parser.parse_args()
    if not 0 < args.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    known = [peer for group in GROUPS for peer in peers(group[0], False, 0)]
    for word in args.peers or []:
        if not any(is_entered([word], peer) for peer in known):
            parser.error(f"{word!r} is in none of {sorted({peer.name for peer in known})}")
    warnings.simplefilter("ignore")  # Some fits are cut short on purpose.

    print(hardware())
    header("Data", *racing.SUMMARY)
    details: list[tuple[str, ...]] = []
    try:
        for name in selected(RACES, args.only):
            run(name, args, details)
    finally:
        header("Data", *racing.DETAILS)
        for row in details:
            line(*row)


if __name__ == "__main__":
    main()
