"""Run benchmarks, store what they measure, and write it into the manual.

python -m benchmarks all DATA         whatever this commit and machine have not yet measured
python -m benchmarks NAME... DATA     these, such as speed or boosting.audit
python -m benchmarks publish          only rewrite the tables and plots from the stored results
"""

import argparse
from pathlib import Path

from benchmarks import publish
from benchmarks.catalogue import SECTIONS
from benchmarks.runner import run


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="sections:\n  " + "\n  ".join(SECTIONS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("words", nargs="+", metavar="NAME... DATA")
    *names, last = parser.parse_args().words
    if names:
        run(names, Path(last))
    elif last != "publish":
        parser.error("name a benchmark, and then the folder of the data")
    publish.everything()


if __name__ == "__main__":
    main()
