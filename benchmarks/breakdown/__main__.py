"""Whether clusters of wrong rows drag a fit, and how many such rows each method withstands.

Run it with `python -m benchmarks breakdown DATA_FOLDER`, after installing the `bench` group.
"""

import argparse
import warnings
from pathlib import Path

from benchmarks.breakdown import accuracy, minima
from benchmarks.timing import hardware


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", choices=["minima", "accuracy"])
    parser.add_argument("--problems", type=int, default=400, help="how many to draw for the minima")
    parser.add_argument("--seed", type=int, default=1, help="the starts were designed on 0")
    parser.add_argument("--plot", type=Path, default=Path("docs/img/breakdown.png"))
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # A dragged fit may never predict a class.
    print(hardware(), flush=True)
    if args.only != "accuracy":
        minima.report(args.folder, args.problems, args.seed)
    if args.only != "minima":
        accuracy.report(args.folder, args.seed, args.plot)


if __name__ == "__main__":
    main()
