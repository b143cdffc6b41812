"""L1 models: speed against other solvers, memory, and accuracy under wrong labels.

Run it with `python -m benchmarks sparse DATA_FOLDER`, after installing the `bench` group. adelie
needs NumPy 1, so install it in an environment of its own, and name that with `--adelie PYTHON`.
"""

import argparse
import warnings
from pathlib import Path

from benchmarks.sparse import accuracy, speed
from benchmarks.timing import hardware

SECTIONS = {
    run.__name__: run
    for run in (speed.race, speed.memory, accuracy.generated, accuracy.wide, accuracy.bank)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--adelie", metavar="PYTHON", help="an interpreter that has adelie")
    parser.add_argument("--draws", type=int, default=20, help="of the generated problem")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # A path begins with a constant model.
    print(hardware(), flush=True)
    for name in args.only:
        SECTIONS[name](args)


if __name__ == "__main__":
    main()
