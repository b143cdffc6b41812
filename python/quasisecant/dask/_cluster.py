"""Rounds of tasks, on a cluster or else on Dask's local scheduler."""

import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask.config
from dask.base import compute
from dask.delayed import delayed
from distributed import Client, get_client

# Answers that one task adds up. More saves a level of tasks, and sends more to one place.
_FAN_IN = 32


def task(function: Callable[..., Any], *tasks: Any) -> Any:
    """A lazy call. Dask searches the arguments for tasks, so bind the others into `function`."""
    return delayed(function, pure=False)(*tasks)


def _write(path: Path, result: Any) -> None:
    with path.open("wb") as file:
        pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


class Cluster:
    """A `Runner`. It counts the times that the caller has to wait for its tasks."""

    task = staticmethod(task)

    def __init__(self, client: Client | None) -> None:
        if not (client is None or isinstance(client, Client)):
            raise ValueError(f"client must be a distributed.Client or None, got {client!r}")
        with suppress(ValueError):  # There is no current client.
            client = client or get_client()
        self.client, self.rounds = client, 0
        self._folders = ExitStack()

    def hold(self, tasks: Sequence[Any], *, repeatable: bool = False) -> list[Any]:
        """Keep results on the workers, which spill them to disk and rebuild those that are lost.

        Without workers they would fill this process, so they are kept in files until `close`. If
        they are `repeatable`, each round computes them again instead.
        """
        if self.client is not None:
            return list(self.client.persist(list(tasks)))
        if repeatable:
            return list(tasks)
        folder = TemporaryDirectory(dir=dask.config.get("temporary-directory", None))
        root = Path(self._folders.enter_context(folder))
        paths = [root / str(number) for number in range(len(tasks))]
        self.gather([task(partial(_write, path), tasks[i]) for i, path in enumerate(paths)])
        return [task(partial(_read, path)) for path in paths]

    def close(self) -> None:
        self._folders.close()

    def gather(self, tasks: Sequence[Any]) -> list[Any]:
        self.rounds += 1
        return list(compute(*tasks, scheduler=self.client, optimize_graph=False))

    def total(self, tasks: Sequence[Any]) -> Any:
        """The sum of the results. Its order is fixed, so no bit depends on who computed what."""
        while len(tasks) > _FAN_IN:
            tasks = [task(sum, tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
        return sum(self.gather(tasks))
