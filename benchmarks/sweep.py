"""A search for cliffs: default fits at two sizes, with one property of a table varied at a time.

Run it with `python -m benchmarks sweep DATA_FOLDER`, after installing the `bench` group.
"""

import argparse
import signal
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from quasisecant import Trainer, TrainerCV

from benchmarks import large_tables, workloads
from benchmarks.large_tables import CLICK_LEVELS, Table, click_log
from benchmarks.many_classes.common import line, yes_no
from benchmarks.resources import header
from benchmarks.timing import hardware, least_seconds

LOSSES = ("logistic", "hinge", "ramp", "smoothed_01")
DEFAULT_LAM = 1e-3
LAMS = (0.1, DEFAULT_LAM, 1e-5)
# The most that ten times the rows may cost, and the most single fits that a search may cost.
GROWTH, SEARCH = 15.0, 15.0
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


class Run(NamedTuple):
    seconds: float
    passes: float
    # "converged", "max_iter", "not converged" or "cut short".
    end: str

    @property
    def over(self) -> str:
        return "over " * (self.end == "cut short")

    def cells(self) -> tuple[str, str]:
        return f"{self.over}{self.seconds:.3f}", "" if self.over else f"{self.passes:.0f}"


class Cell(NamedTuple):
    name: str
    small: Run
    large: Run

    @property
    def growth(self) -> float:
        return self.large.seconds / self.small.seconds

    @property
    def ends(self) -> set[str]:
        return {self.small.end, self.large.end}

    def ratio(self) -> str:
        return "unknown" if self.small.over else f"{self.large.over}{self.growth:.1f}×"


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
SECTIONS = [*dict.fromkeys(variant.table for variant in VARIANTS), "search"]


def _time_is_up(*_: object) -> None:
    raise TimeoutError


def run(model: Trainer | TrainerCV, table: Table, limit: float) -> Run:
    """A fit attends to signals, so an alarm can end it after `limit` seconds."""

    def fit() -> None:
        signal.setitimer(signal.ITIMER_REAL, limit)
        try:
            model.fit(*table)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    signal.signal(signal.SIGALRM, _time_is_up)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            seconds = least_seconds(fit, REPEAT_SECONDS)
        except TimeoutError:
            return Run(limit, 0, "cut short")
    end = "converged" if model.converged_ else "not converged"
    at_limit = any("Raise max_iter" in str(warning.message) for warning in caught)
    return Run(seconds, model.n_passes_, "max_iter" if at_limit else end)


def sweep(variant: Variant, args: argparse.Namespace) -> Iterator[Cell]:
    """Print and yield the cells of one variant."""
    X, labels = variant.load(args.folder, round(args.scale * variant.rows))
    # Both sizes share one encoding, since `Encoder` keeps other columns when it sees fewer rows.
    tenth = len(labels) // 10
    tables = (X[:tenth], labels[:tenth]), (X, labels)
    name = f"{variant.table}, {variant.change}"
    shape = f"{X.shape[0]:,} × {X.shape[1]:,}", f"{X.size / len(labels):.0f}"
    for lam in variant.lams:
        for loss in args.losses:
            small, large = map(partial(run, Trainer(loss, lam), limit=args.limit), tables)
            cell = Cell(f"{name}, λ = {lam:g}, `{loss}`", small, large)
            ends = ", ".join(sorted(cell.ends - {"converged"})) or "converged"
            times = *small.cells(), *large.cells(), cell.ratio()
            line(name, *shape, f"{lam:g}", f"`{loss}`", *times, ends)
            yield cell


def conclude(cells: list[Cell]) -> None:
    worst = max(cells, key=lambda cell: cell.growth)
    slowest = max(cells, key=lambda cell: cell.large.seconds)
    met = yes_no(worst.growth <= GROWTH)
    if worst.growth <= GROWTH and any("cut short" in cell.ends for cell in cells):
        met = "unknown"
    print(f"\n- Worst of {len(cells)} cells: {worst.ratio()} for ten times the rows, {worst.name}.")
    print(f"- Every cell within {GROWTH:g}×: {met}.")
    print(f"- Slowest fit: {slowest.large.cells()[0]} s, {slowest.name}.")
    titles = {
        "max_iter": "Ended at `max_iter`",
        "not converged": "Did not converge for another reason",
        "cut short": "Cut short",
    }
    for end, title in titles.items():
        names = "; ".join(cell.name for cell in cells if end in cell.ends)
        print(f"- {title}: {names or 'none'}.", flush=True)


def search(args: argparse.Namespace) -> None:
    """The cost of a default search on flights, in default fits."""
    table = large_tables.flights(args.folder, round(args.scale * large_tables.ROWS["flights"]))
    header("Data", '`Trainer("ramp")`, s', "`TrainerCV()`, s", "Ratio", "At most", "Met", "End")
    single = run(Trainer("ramp"), table, args.limit)
    if single.over:
        line("flights", single.cells()[0], "", "", f"{SEARCH:g}×", "unknown", single.end)
        return
    whole = run(TrainerCV(), table, max(args.limit, 4 * SEARCH * single.seconds))
    cell = Cell("flights", single, whole)
    verdict = cell.ratio(), f"{SEARCH:g}×", yes_no(cell.growth <= SEARCH)
    line(cell.name, single.cells()[0], whole.cells()[0], *verdict, whole.end)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds large/ and tables/")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=LOSSES)
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    parser.add_argument("--limit", type=float, default=30.0, help="the most seconds for a fit")
    args = parser.parse_args()
    if not 0 < args.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    if not args.limit > 0:
        parser.error("--limit must be above 0")

    print(hardware())
    if variants := [variant for variant in VARIANTS if variant.table in args.only]:
        times = "A tenth, s", "Passes", "All rows, s", "Passes"
        header("Table", "Shape", "Entries a row", "λ", "Loss", *times, "Ratio", "End")
        conclude([cell for variant in variants for cell in sweep(variant, args)])
    if "search" in args.only:
        search(args)


if __name__ == "__main__":
    main()
