"""Objects that wait in a temporary file, and come back as views of its pages."""

import mmap
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any, NamedTuple

# Arrow and NumPy want their buffers aligned to a cache line.
_ALIGNMENT = 64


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
        head = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
        with self._lock, _explained():
            start, spans = _rounded_up(self._end, mmap.ALLOCATIONGRANULARITY), []
            self._end = start
            for piece in memoryview(head), *(buffer.raw() for buffer in buffers):
                first = _rounded_up(self._end, _ALIGNMENT) if len(piece) else self._end
                self._file.seek(first)
                self._end = first + self._file.write(piece)
                spans.append((first - start, self._end - start))
            self._file.flush()
        return Place(start, spans)

    def get(self, place: Place) -> Any:
        """Its pages are mapped only while it is in use, which spares the address space."""
        size = place.spans[-1][1]
        pages = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=place.start)
        head, *buffers = (memoryview(pages)[first:last] for first, last in place.spans)
        return pickle.loads(head, buffers=buffers)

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
