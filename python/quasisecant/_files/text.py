"""Text files, as streams of decoded lines."""

import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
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
            "Give --encoding, such as cp1252 or utf-16, or --format if it is not text."
            + " Standard input is not unzipped, so pipe it through zcat." * (str(path) == "-"),
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{str(path)!r} is truncated, or is not gzip: {error}") from error


def binary(path: Path) -> Any:
    if str(path) == "-":
        return sys.stdin.buffer
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


@contextmanager
def seekable(path: Path) -> Iterator[Any]:
    with binary(path) as stream:
        if path.is_file() and path.suffix.lower() != ".gz":
            yield stream
            return
        with TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield copy


def progress(stream: TextIO) -> float | None:
    """The share of its file that has been read. None for a pipe."""
    try:
        position = os.lseek(stream.fileno(), 0, os.SEEK_CUR)
        return position / os.fstat(stream.fileno()).st_size
    except (OSError, ZeroDivisionError):
        return None


def block(stream: TextIO, size: int | None = None) -> str:
    """The next whole lines, without a byte-order mark. Empty at the end of the stream."""
    return (stream.read(size or BLOCK) + stream.readline()).removeprefix("\ufeff")
