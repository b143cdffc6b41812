"""The speed of fits with many classes: against peers, and by size.

Run it with `python -m benchmarks many_classes DATA_FOLDER`, after installing the `bench` group.
It reads Linux's /proc for peak memory.
"""

import argparse
import warnings
from pathlib import Path

from benchmarks import racing
from benchmarks.many_classes import costs, races
from benchmarks.timing import hardware

SECTIONS = [*races.RACES, "pass", "scaling"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="the folder that holds large/, intents/ and noisy/"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=SECTIONS,
        default=[name for name in SECTIONS if name != races.LARGEST],
        help=f"by default all but {races.LARGEST}, which takes as long as the rest together",
    )
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    parser.add_argument(
        "--all-peers", action="store_true", help=f"race scikit-learn on {races.LARGEST} too"
    )
    parser.add_argument(
        "--headroom",
        type=float,
        default=racing.HEADROOM,
        help="on kdd99, cut a peer short once we beat every target by this factor",
    )
    args = parser.parse_args()
    if not 0 < args.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    warnings.simplefilter("ignore")  # Some fits are cut short on purpose.

    print(hardware(), flush=True)
    if names := [name for name in args.only if name in races.RACES]:
        races.report(names, args.folder, args.scale, args.all_peers, args.headroom)
    if "pass" in args.only:
        costs.report_pass(args.scale)
    if "scaling" in args.only:
        costs.report_scaling(args.scale)


if __name__ == "__main__":
    main()
