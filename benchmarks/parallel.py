"""Many small fits at once, for the benchmarks that measure scores."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config

Result = TypeVar("Result")


def in_parallel(task: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
    """The result of each tuple of arguments, in order, from a process of one thread a core."""
    # Listed first, since code that prepares the arguments may use joblib too.
    tasks = [delayed(task)(*call) for call in calls]
    with parallel_config("loky", n_jobs=-1, inner_max_num_threads=1):
        yield from Parallel(return_as="generator")(tasks)
