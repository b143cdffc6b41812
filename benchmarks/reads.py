"""The time of a `ramp` fit of flights, in units of one product `X @ w` in SciPy.

Run it with `python -m benchmarks reads DATA_FOLDER`. It needs no peer, and the unit follows the
machine's speed.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from quasisecant import Trainer

from benchmarks import large_tables
from benchmarks.many_classes.common import line
from benchmarks.resources import header
from benchmarks.timing import hardware, interleaved

LAMS = 0.1, 1e-2, 1e-3, 1e-4, 1e-5
ROUNDS = 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds large/")
    X, y = large_tables.flights(parser.parse_args().folder)
    warnings.simplefilter("ignore")  # The strongest penalty leaves a constant classifier.
    print(hardware())
    header("λ", "Fit, s", "Passes", "Products")
    for lam in LAMS:
        model = Trainer("ramp", lam)
        tasks = {"fit": partial(model.fit, X, y), "product": partial(X.dot, np.ones(X.shape[1]))}
        fit, product = interleaved(tasks, ROUNDS).values()
        line(f"{lam:g}", f"{fit:.3f}", f"{model.n_passes_:.0f}", f"{fit / product:.0f}")


if __name__ == "__main__":
    main()
