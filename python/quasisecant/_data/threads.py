"""How many threads a call may use."""

import os
import sys
from functools import cache
from numbers import Integral

import joblib


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """All cores for None, unless the environment asks for fewer. Negatives count as in joblib."""
    if n_jobs is None:
        # OpenMP allows a list, of which the first entry is the outermost level.
        asked = (
            os.environ.get(name, "").split(",")[0].strip()
            for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS")
        )
        return min([_cores(), *(int(text) for text in asked if text.isdecimal() and int(text))])
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, got {n_jobs!r}")
    return min(int(n_jobs), sys.maxsize) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))
