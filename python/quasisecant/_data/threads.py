"""How many threads a call may use."""

import os
import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from numbers import Integral
from typing import ClassVar, cast

import threadpoolctl

from quasisecant import _core


@cache
def _cores() -> int:
    import joblib  # It takes a tenth of a second, which `--help` need not spend.

    return int(joblib.cpu_count())


def _unlimited_count() -> int:
    """All cores, unless the environment asks for fewer."""
    # OpenMP allows a list, of which the first entry is the outermost level.
    asked = (
        os.environ.get(name, "").split(",")[0].strip()
        for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS")
    )
    return min([_cores(), *(int(text) for text in asked if text.isdecimal() and int(text))])


class _Controller(threadpoolctl.LibController):
    """Takes the limit from ``threadpool_limits``, so that a fit need not search for it."""

    user_api = internal_api = "quasisecant"
    filename_prefixes = (os.path.basename(_core.__file__).lower(),)
    check_symbols = ("PyInit__core",)
    limit: ClassVar[int | None] = None

    def get_num_threads(self) -> int:
        return thread_count(None)

    def set_num_threads(self, num_threads: int) -> None:
        # A limit ends by setting the earlier count, after which the environment decides again.
        lifted = num_threads < 1 or num_threads == _unlimited_count()
        _Controller.limit = None if lifted else min(int(num_threads), _cores())

    def get_version(self) -> str:
        return _core.__version__


threadpoolctl.register(_Controller)


@cache
def _blas() -> threadpoolctl.ThreadpoolController:
    libraries = threadpoolctl.ThreadpoolController()
    return cast(threadpoolctl.ThreadpoolController, libraries.select(user_api="blas"))


def one_blas_thread() -> AbstractContextManager[object]:
    """NumPy's idle threads spin against ours, and their number changes the last bits of a sum.

    The limit holds for the whole process. Threads that overlap would restore each other's, so only
    the main one sets it.
    """
    if threading.current_thread() is not threading.main_thread():
        return nullcontext()
    limit: AbstractContextManager[object] = _blas().limit(limits=1)
    return limit


def thread_count(n_jobs: int | None) -> int:
    """For None, threadpoolctl's limit or else the environment's. Negatives count as in joblib."""
    if n_jobs is None:
        return _Controller.limit or _unlimited_count()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, got {n_jobs!r}")
    return min(int(n_jobs), sys.maxsize) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))
