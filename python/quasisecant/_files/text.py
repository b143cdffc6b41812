"""Text files, as streams of decoded lines."""

import io
import lzma
import os
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

from quasisecant._files.errors import ReadError
from quasisecant._files.options import UNPACKERS

# The characters that are parsed at once. It trades memory against the overhead of a batch.
BLOCK = 1 << 22
_DAMAGE = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile


@contextmanager
def opened(path: Path, encoding: str | None, errors: str = "strict") -> Iterator[TextIO]:
    """Its lines end in LF."""
    try:
        with binary(path) as stream, io.TextIOWrapper(stream, encoding or "utf-8", errors) as text:
            yield text
    except UnicodeError as error:
        raise ReadError(
            f"{str(path)!r} is not {encoding or 'UTF-8'} text ({error})",
            "Give --encoding, such as cp1252 or utf-16, or --format if it is not text. A "
            f"compressed file is unpacked only if its name ends in one of {', '.join(UNPACKERS)}.",
        ) from error


@contextmanager
def binary(path: Path) -> Iterator[Any]:
    """Unpacked, if its ending says that it is compressed."""
    if (unpack := UNPACKERS.get(ending := path.suffix.lower())) is None:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as stream:
            yield stream
        return
    with path.open("rb") as packed:
        try:
            with unpack(packed) as stream:
                yield stream
        except _DAMAGE as error:
            message = f"{str(path)!r} is truncated, or cannot be unpacked as {ending}: {error}"
            raise ValueError(message) from error


@contextmanager
def seekable(path: Path) -> Iterator[Any]:
    with binary(path) as stream:
        if path.is_file() and path.suffix.lower() not in UNPACKERS:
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
    except (OSError, AttributeError, ZeroDivisionError):
        return None


def block(stream: TextIO, size: int | None = None) -> str:
    """The next whole lines, without the byte-order mark of any part. Empty at the end."""
    lines = stream.read(size or BLOCK) + stream.readline()
    return lines.removeprefix("\ufeff").replace("\n\ufeff", "\n")
