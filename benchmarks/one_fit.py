"""Measure a default fit with whichever build Python finds first, and print the result as JSON.

It imports no benchmark that uses the package, since one may need a later build.
"""

import json
import signal
import sys
import warnings

import joblib
import numpy as np
import quasisecant

from benchmarks.memory import reset_peak, resident
from benchmarks.timing import least_seconds

# A fit is repeated while the fits add up to less than this.
SECONDS = 2.0


def main(data: str, loss: str, limit: str) -> None:
    """The alarm ends the process once a fit has lasted `limit` seconds. 0 sets no limit."""
    warnings.simplefilter("ignore")
    X, y, lam = joblib.load(data)
    # The library's code counts as resident once it has run.
    quasisecant.Trainer(loss).fit(np.eye(10), np.arange(10) % 2)
    model, peaks, before = quasisecant.Trainer(loss, lam), [], reset_peak()

    def fit() -> None:
        signal.setitimer(signal.ITIMER_REAL, float(limit))
        model.fit(X, y)
        signal.setitimer(signal.ITIMER_REAL, 0)
        peaks.append(resident("VmHWM") - before)

    seconds = least_seconds(fit, SECONDS)
    print(json.dumps([seconds, model.n_passes_, model.objective_, peaks[0]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
