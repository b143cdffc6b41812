"""Text files, as streams of decoded lines."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from quasisecant._files.errors import ReadError

# The characters that are parsed at once. It trades memory against the overhead of a batch.
BLOCK = 1 << 22


@contextmanager
def opened(path: Path, encoding: str | None, errors: str = "strict") -> Iterator[TextIO]:
    """Its lines end in LF. A fault of the encoding or of gzip comes out as a ValueError."""
    try:
        with io.TextIOWrapper(binary(path), encoding or "utf-8", errors) as text:
            yield text
    except UnicodeError as error:
        raise ReadError(
            f"{str(path)!r} is not {encoding or 'UTF-8'} text ({error})",
            "Give --encoding, such as cp1252 or utf-16, or --format if it is not text.",
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{str(path)!r} is truncated, or is not gzip: {error}") from error


def binary(path: Path) -> Any:
    if str(path) == "-":
        return sys.stdin.buffer
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def seekable(path: Path) -> Any:
    if path.is_file() and path.suffix.lower() != ".gz":
        return path.open("rb")
    with binary(path) as stream:
        return io.BytesIO(stream.read())


def block(stream: TextIO, size: int | None = None) -> str:
    """The next whole lines, without a byte-order mark. Empty at the end of the stream."""
    return (stream.read(size or BLOCK) + stream.readline()).removeprefix("\ufeff")
