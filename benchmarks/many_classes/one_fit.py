"""Time a default fit with whichever build Python finds first, and print the result as JSON.

It imports nothing else of the benchmarks, which may need a later build.
"""

import json
import sys
import warnings
from time import perf_counter

import joblib
import quasisecant

# A fit is repeated, up to three times in all, while the fits add up to less than this.
SECONDS = 2.0


def main(data: str, loss: str) -> None:
    warnings.simplefilter("ignore")
    X, y, lam = joblib.load(data)
    model, times = quasisecant.Trainer(loss, lam), []
    while len(times) < 3 and sum(times) < SECONDS:
        start = perf_counter()
        model.fit(X, y)
        times.append(perf_counter() - start)
    print(json.dumps([min(times), model.n_passes_, model.objective_]))


if __name__ == "__main__":
    main(*sys.argv[1:])
