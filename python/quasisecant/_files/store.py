"""Objects that wait in a temporary file, and come back as views of its pages."""

import mmap
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Arrow and NumPy want their buffers aligned to a cache line.
_ALIGNMENT = 64
_SMALL = 1 << 14


class Place(NamedTuple):
    start: int
    spans: list[tuple[int, int]]
    """From `start`: that of the pickle, and then those of its buffers."""


class Store:
    """The file has no name, so nothing is left of it however the process ends."""

    def __init__(self) -> None:
        with _explained():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (`close` ends it.)
        self._lock, self._end = Lock(), 0

    def put(self, value: Any) -> Place:
        """It writes, since a full disk would end a process that stored through a mapping."""
        buffers: list[pickle.PickleBuffer] = []

        def is_copied(buffer: pickle.PickleBuffer) -> bool:
            """A small array may be kept for long, and as a view it would keep all pages mapped."""
            if not (is_small := buffer.raw().nbytes < _SMALL):
                buffers.append(buffer)
            return is_small

        head = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=is_copied)
        with self._lock, _explained():
            start, spans = _rounded_up(self._end, mmap.ALLOCATIONGRANULARITY), []
            self._end = start
            for piece in memoryview(head), *(buffer.raw() for buffer in buffers):
                first = _rounded_up(self._end, _ALIGNMENT)
                self._file.seek(first)
                self._end = first + self._file.write(piece)
                spans.append((first - start, self._end - start))
            self._file.flush()
        return Place(start, spans)

    def get(self, place: Place) -> Any:
        """Its pages are mapped only while it is in use, which spares the address space."""
        pages = self._mapped(place.start, place.spans[-1][1])
        head, *buffers = (memoryview(pages)[first:last] for first, last in place.spans)
        return pickle.loads(head, buffers=buffers)

    def concatenated(self, arrays: Iterable[NDArray[Any]], dtype: Any) -> NDArray[Any]:
        """Their values as one flat array that stays mapped. Nothing may `put` meanwhile."""
        start = self._end = _rounded_up(self._end, mmap.ALLOCATIONGRANULARITY)
        for array in arrays:
            with _explained():
                self._file.seek(self._end)
                self._end += self._file.write(np.ascontiguousarray(array, dtype).data)
                self._file.flush()
        if start == self._end:
            return np.zeros(0, dtype)
        return np.frombuffer(self._mapped(start, self._end - start), dtype)

    def _mapped(self, start: int, size: int) -> mmap.mmap:
        return mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)

    def close(self) -> None:
        with suppress(OSError):  # What could not be written is of no more use.
            self._file.close()


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            f"cannot keep the rows in the temporary folder {tempfile.tempdir!r}: "
            f"{error.strerror}. It needs about three times the size of the data as CSV. Make "
            "room, or name another folder in the variable TMPDIR."
        ) from error
