"""The tables, figures and claims of Zhao, Mammadov and Yearwood (2010), measured again.

Run it with `python -m benchmarks paper DATA`, after installing pandas and matplotlib. DATA holds
liver.csv, diabetes.csv, heart.csv, australian.csv and vote.csv.
docs/explanations/paper.md gives the method.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from time import perf_counter

import numpy as np
from joblib import parallel_config

from benchmarks.paper import figures, report, runs
from benchmarks.paper.runs import CONVERGED, FINE_LAMS, FOLDS, SETS, TEST, Array, over
from benchmarks.tables import Split, Table
from benchmarks.timing import hardware

Tables = Mapping[str, Table]

SOLVERS = {"classic": "classic", "default": "auto"}
# The shares of each training fold that test whether a larger sample favours `smoothed_01`.
SHARES = (0.25, 0.5, 1.0)
# The set that falls short of the paper when standardised, and so gets raw columns too. On the
# other sets' raw columns `classic` takes up to a second a fit.
ALSO_RAW = "liver"


def accuracy(tables: Tables, args: argparse.Namespace) -> None:
    """Table II in both forms, and the claims that rest on it."""
    counts = {"classic": min(args.classic_shuffles, args.shuffles), "default": args.shuffles}
    on_test, nested = ({label: {} for label in SOLVERS} for _ in range(2))
    raw, converged = {}, {label: [] for label in SOLVERS}
    for name, table in tables.items():
        splits = list(runs.folds(table, args.shuffles))
        choices = over(splits, runs.inner_choice)
        for label, solver in SOLVERS.items():
            own = splits[: FOLDS * counts[label]]
            sweeps = over(own, runs.sweep, solver=solver)
            on_test[label][name] = runs.at(sweeps, runs.picked_on_test(sweeps))
            nested[label][name] = runs.at(sweeps, choices)
            converged[label].append(sweeps[..., CONVERGED])
            if name == ALSO_RAW:
                sweeps = over(own, runs.sweep, solver=solver, raw=True)
                raw[f"{label}, raw"] = {name: runs.at(sweeps, runs.picked_on_test(sweeps))}
                converged[label].append(sweeps[..., CONVERGED])
    report.accuracy("Table II, λ picked on the test folds", on_test | raw)
    report.accuracy("Table II, λ picked inside each training fold", nested)
    for label, flags in converged.items():
        print(
            f"- {label}: {counts[label]} shuffles; "
            f"{np.count_nonzero(flags):,} of {np.size(flags):,} outer fits converged."
        )
    forms = {
        f"{form}, {label}": results[label]
        for form, results in (("test folds", on_test), ("nested", nested))
        for label in SOLVERS
    }
    report.convexity(forms)
    report.noisy_sets(forms)


def curves(tables: Tables, args: argparse.Namespace) -> None:
    """Accuracy along the finer list of λ, under two scalings, as the paper names none."""
    by_scaling = {
        scaling: {
            name: over(list(runs.folds(table, args.shuffles)), runs.sweep, lams=FINE_LAMS, raw=raw)
            for name, table in tables.items()
        }
        for scaling, raw in (("standardised", False), ("raw", True))
    }
    report.accuracy(
        "Table II, λ picked on the test folds from the finer list, default solver",
        {
            scaling: {name: runs.at(each, runs.picked_on_test(each)) for name, each in own.items()}
            for scaling, own in by_scaling.items()
        },
    )
    report.sensitivity(by_scaling)
    print()
    for scaling, sweeps in by_scaling.items():
        flags = [each[..., CONVERGED] for each in sweeps.values()]
        peak = FINE_LAMS[runs.best(sweeps["australian"])[runs.LOSSES.index("smoothed_01")]]
        print(
            f"- {scaling}: {np.count_nonzero(flags):,} of {np.size(flags):,} fits converged. "
            f"On australian, `smoothed_01` tests best at λ = {peak}."
        )
    figures.loss_figures(args.figures)
    figures.lam_figures(args.figures, by_scaling)


def growth(tables: Tables, args: argparse.Namespace) -> None:
    """The lead of `smoothed_01` over `hinge` as the training rows grow, with nested selection."""

    def lead(splits: list[Split], share: float) -> Array:
        splits = splits if share == 1 else list(runs.thinned(splits, share))
        pair = ("smoothed_01", "hinge")
        choices = over(splits, runs.inner_choice, names=pair)
        scores = runs.at(over(splits, runs.sweep, names=pair), choices)[..., TEST]
        return scores[:, 0] - scores[:, 1]

    splits = {name: list(runs.folds(table, args.shuffles)) for name, table in tables.items()}
    report.growth({share: {name: lead(splits[name], share) for name in SETS} for share in SHARES})


def timing(tables: Tables, args: argparse.Namespace) -> None:
    report.timing(
        {
            label: {name: runs.milliseconds(table, solver) for name, table in tables.items()}
            for label, solver in SOLVERS.items()
        }
    )


SECTIONS = {section.__name__: section for section in (accuracy, curves, growth, timing)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the paper's five data sets")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--shuffles", type=int, default=5)
    parser.add_argument("--classic-shuffles", type=int, default=3, help="at most --shuffles")
    parser.add_argument("--jobs", type=int, default=2, help="processes, of one thread each")
    parser.add_argument("--figures", type=Path, default=Path(__file__).parents[2] / "docs" / "img")
    args = parser.parse_args()
    if min(args.shuffles, args.classic_shuffles, args.jobs) < 1:
        parser.error("--shuffles, --classic-shuffles and --jobs must be at least 1")
    if missing := [f"{name}.csv" for name in SETS if not (args.folder / f"{name}.csv").is_file()]:
        parser.error(f"{args.folder} lacks {', '.join(missing)}")
    tables = {name: runs.load(args.folder, name) for name in SETS}
    print(f"{hardware()}. Processes: {args.jobs}. Shuffles: {args.shuffles}.", flush=True)
    with parallel_config("loky", n_jobs=args.jobs, inner_max_num_threads=1):
        for name in args.only:
            start = perf_counter()
            SECTIONS[name](tables, args)
            print(f"\n({name} took {perf_counter() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
