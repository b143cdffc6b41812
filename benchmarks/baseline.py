"""The objective, time and memory of the bounded losses, against another build of the package.

Run it with `python -m benchmarks baseline DATA_FOLDER --baseline FOLDER`, after installing the
`bench` group. It reads Linux's /proc for peak memory.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import joblib

from benchmarks import builds, speed
from benchmarks.builds import Result
from benchmarks.many_classes import races
from benchmarks.many_classes.common import line, yes_no
from benchmarks.memory import MB
from benchmarks.resources import header
from benchmarks.timing import hardware

LOSSES = ("ramp", "smoothed_01")
# How far our objective may lie above the baseline's: on any workload, and on average.
WORST, MEAN = 0.003, 0.001
# Our memory may exceed the baseline's by this share of it, or by this many bytes.
MEMORY_SHARE, MEMORY_BYTES = 0.25, 100 * MB
WORKLOADS = {
    **{name: race.load for name, race in speed.RACES.items()},
    **{
        f"many_classes:{name}": partial(races.load, name)
        for name, race in races.RACES.items()
        if "ramp" in race.targets
    },
}


def attempt(data: Path, loss: str, build: Path | None, limit: float) -> Result | None:
    try:
        return builds.measure(data, loss, build, limit)
    except TimeoutError:
        return None


def of_baseline(name: str, loss: str, data: Path, args: argparse.Namespace) -> Result | None:
    """The baseline's fit, from the cache if it has one."""
    key = f"{args.baseline.resolve()} {name} {loss} {args.scale}"
    saved = json.loads(args.cache.read_text()) if args.cache and args.cache.exists() else {}
    if key in saved:
        return Result(*saved[key])
    result = attempt(data, loss, args.baseline, args.limit)
    if args.cache and result:
        args.cache.write_text(json.dumps(saved | {key: result}, indent=1))
    return result


def cells(result: Result | None, limit: float) -> tuple[str, str, str]:
    if result is None:
        return "", f"over {limit:g}", ""
    return f"{result.objective:.6g}", f"{result.seconds:.2f}", f"{result.extra_bytes / MB:.0f}"


def conclude(differences: dict[str, float], heavy: list[str], unfinished: list[str]) -> None:
    print()
    if differences:
        name, worst = max(differences.items(), key=lambda entry: entry[1])
        average = mean(differences.values())
        print(f"- Worst objective: {worst:+.3%}, {name}.", end=" ")
        print(f"Within {WORST:.1%}: {yes_no(worst <= WORST)}.")
        print(f"- Mean of {len(differences)} fits: {average:+.3%}.", end=" ")
        print(f"Within {MEAN:.1%}: {yes_no(average <= MEAN)}.")
        allowance = f"{MEMORY_SHARE:.0%} and {MEMORY_BYTES / MB:.0f} MB"
        print(f"- Memory up by more than {allowance}: {'; '.join(heavy) or 'none'}.")
    print(f"- Not compared, since a fit was cut short: {'; '.join(unfinished) or 'none'}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of large/, intents/ and svmlight/")
    parser.add_argument(
        "--baseline", type=builds.folder, required=True, help="a folder with another build"
    )
    parser.add_argument("--only", nargs="+", choices=speed.choices(WORKLOADS), default=WORKLOADS)
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    parser.add_argument("--limit", type=float, default=60.0, help="the most seconds for a fit")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the baseline's results")
    args = parser.parse_args()
    if not 0 < args.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    if not args.limit > 0:
        parser.error("--limit must be above 0")

    print(hardware())
    theirs = "Baseline's objective", "Seconds", "Extra MB"
    header("Data", "Loss", "Our objective", "Seconds", "Extra MB", *theirs, "Difference")
    differences, heavy, unfinished = {}, [], []
    try:
        for name in speed.selected(WORKLOADS, args.only):
            with TemporaryDirectory() as scratch:
                data = Path(scratch) / "problem"
                joblib.dump(WORKLOADS[name](args.folder, args.scale), data)
                for loss in LOSSES:
                    ours = attempt(data, loss, None, args.limit)
                    old = of_baseline(name, loss, data, args)
                    label, difference = f"`{loss}` on {name}", ""
                    if ours and old:
                        differences[label] = ours.objective / old.objective - 1
                        difference = f"{differences[label]:+.3%}"
                        allowed = max(MEMORY_SHARE * old.extra_bytes, MEMORY_BYTES)
                        if ours.extra_bytes - old.extra_bytes > allowed:
                            heavy.append(label)
                    else:
                        unfinished.append(label)
                    both = *cells(ours, args.limit), *cells(old, args.limit)
                    line(name, f"`{loss}`", *both, difference)
    finally:
        conclude(differences, heavy, unfinished)


if __name__ == "__main__":
    main()
