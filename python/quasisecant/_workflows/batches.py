"""A source's rows: one table if a sample would hold them all, and else batches for tasks."""

from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from quasisecant._data.threads import thread_count
from quasisecant._display import progress
from quasisecant._display.messages import say, shows_progress
from quasisecant._files import batches
from quasisecant._files.frames import table_of
from quasisecant._files.spelling import Dialect
from quasisecant._files.table import Table
from quasisecant._trainer import memory
from quasisecant._trainer.available import shortfall
from quasisecant._trainer.partitions.runner import Runner, Threads

T = TypeVar("T")
# Up to this many rows are one batch, in memory.
ONE_BATCH = 50_000
_SLICE = 32_768
# The peak memory of an audit, over the bytes of the cells. It varies with the columns by a half.
_GROWTH = 10
_WORTH_SAYING = 2**29


@dataclass(frozen=True)
class Batches:
    runner: Runner
    tasks: list[Any]
    """Each gives a `Table`."""
    lengths: list[int]
    size: int
    """The bytes of all cells."""
    release: Callable[[], None] = lambda: None
    """Frees what holds the cells, once they are of no more use."""

    @property
    def rows(self) -> int:
        return sum(self.lengths)

    def map(self, function: Callable[[Table], T], title: str) -> Generator[T, None, None]:
        results = self.runner.gather([self.runner.task(function, each) for each in self.tasks])
        with progress.meter(shows_progress()) as show:
            for result, done in zip(results, np.cumsum(self.lengths), strict=True):
                show(f"{title}: {done:,} of {self.rows:,} rows", done / self.rows)
                yield result
        pa.default_memory_pool().release_unused()


def whole(parts: Iterable[Table]) -> Table:
    """All rows in memory, for work that cannot go a batch at a time. It says what that takes."""
    kept, size, is_said = [], 0, False
    for part in parts:
        kept.append(part)
        size += batches.size(part)
        need = int(_GROWTH * size / (part.progress or 1))
        if need < _WORTH_SAYING:
            continue
        amount = f"{'about' if part.progress else 'over'} {memory.spelled(need)} of memory"
        if (room := shortfall(need // 2 - size)) is not None:
            raise MemoryError(
                f"this holds all rows at once and needs {amount}, but "
                f"{memory.spelled(room.size + size)} is available {room.where}. Give it a sample "
                "of the rows. Only train, without a model of the noise, takes data of any size."
            )
        if not is_said:
            say(f"This holds all rows at once, and needs {amount}.")
        is_said = True
    return batches.joined(kept)


def of_tables(tables: Iterable[Table], resources: ExitStack) -> Table | Batches:
    """One reading, so that a pipe will do. Once they are many, the tables go to a store."""
    waiting, places, lengths, size, store = list[Table](), [], [], 0, None
    with progress.meter(shows_progress()) as show:
        for table in tables:
            waiting.append(table.holding(table.columns))
            lengths.append(len(table))
            size, rows = size + batches.size(table), table.offset + len(table)
            show(f"reading: {rows:,} rows, {size / 1e6:,.0f} MB", table.progress)
            if store is None and rows > ONE_BATCH:
                runner = resources.enter_context(closing(Threads(thread_count(None))))
                store = runner.new_store()
            while store and waiting:
                places.append(store.put(waiting.pop(0)))
    if store is None:
        return batches.joined(waiting)
    with_all_keys = partial(batches.with_names, names=table.names)
    stored = (runner.task(partial(store.get, place)) for place in places)
    tasks = [runner.task(with_all_keys, each) for each in stored]
    return Batches(runner, tasks, lengths, size, store.close)


def of_frame(table: Table, resources: ExitStack) -> Table | Batches:
    if len(table) <= ONE_BATCH:
        return table
    runner = resources.enter_context(closing(Threads(thread_count(None))))
    spans = [(start, min(start + _SLICE, len(table))) for start in range(0, len(table), _SLICE)]
    tasks = [runner.task(partial(batches.sliced, table, *span)) for span in spans]
    return Batches(runner, tasks, [stop - start for start, stop in spans], batches.size(table))


def of_dask(frame: Any, dialect: Dialect, resources: ExitStack) -> Table | Batches:
    """The partitions stay on the workers, unless they are small together."""
    from quasisecant.dask._cluster import Cluster

    cluster = resources.enter_context(closing(Cluster(None)))
    parts = cluster.hold(frame.to_delayed())
    extents = cluster.gather([cluster.task(_extent, each) for each in parts])
    tasks, lengths, offset = [], [], 0
    for part, (rows, _) in zip(parts, extents, strict=True):
        if rows:
            tasks.append(cluster.task(partial(_table, dialect=dialect, offset=offset), part))
            lengths.append(rows)
            offset += rows
    if not tasks:
        raise ValueError("the table has no rows")
    if offset > ONE_BATCH:
        return Batches(cluster, tasks, lengths, sum(size for _, size in extents))
    return batches.joined(cluster.gather(tasks))


def _extent(part: Any) -> tuple[int, int]:
    return len(part), batches.size(table_of(part))


def _table(part: Any, dialect: Dialect, offset: int) -> Table:
    table = table_of(part)
    table = table.holding(table.columns)
    table.dialect, table.offset = dialect, offset
    return table
