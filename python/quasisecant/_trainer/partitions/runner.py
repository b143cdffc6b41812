"""What runs tasks on partitions, and the one that does so on this process's threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, reduce
from operator import iadd
from typing import Any, NamedTuple, Protocol

from quasisecant._files.store import Store


class Runner(Protocol):
    """`Threads`, or Dask's `Cluster`."""

    def task(self, function: Callable[..., Any], *tasks: Any) -> Any:
        """A lazy call on the results of other tasks. Bind any other argument into `function`."""

    def hold(self, tasks: Sequence[Any]) -> Iterable[Any]:
        """Tasks with the same results, which are cheap to run again."""

    def gather(self, tasks: Sequence[Any]) -> Iterable[Any]:
        """The results, in order."""

    def total(self, tasks: Sequence[Any]) -> Any:
        """The sum of the results. No bit of it depends on who computed what."""


class _Task(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple["_Task", ...]

    def run(self) -> Any:
        return self.function(*(each.run() for each in self.arguments))


class Threads:
    """It holds results in temporary files. A task is run anew wherever it is used."""

    def __init__(self, count: int) -> None:
        self._pool, self._ahead, self._stores = ThreadPoolExecutor(count), count, list[Store]()

    def task(self, function: Callable[..., Any], *tasks: Any) -> Any:
        return _Task(function, tasks)

    def new_store(self) -> Store:
        self._stores.append(Store())
        return self._stores[-1]

    def hold(self, tasks: Sequence[Any]) -> Iterator[Any]:
        store = self.new_store()
        places = self.gather([self.task(store.put, each) for each in tasks])
        return (self.task(partial(store.get, place)) for place in places)

    def gather(self, tasks: Sequence[Any]) -> Iterator[Any]:
        """Few results wait at a time, so that they can be large."""
        waiting = deque[Future[Any]]()
        for task in tasks:
            waiting.append(self._pool.submit(task.run))
            if len(waiting) > self._ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def total(self, tasks: Sequence[Any]) -> Any:
        return reduce(iadd, self.gather(tasks))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        for store in self._stores:
            store.close()
