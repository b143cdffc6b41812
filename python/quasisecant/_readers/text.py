"""Text files, in the one form that the readers take."""

import gzip
import io
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


@contextmanager
def plain_copy(path: Path, encoding: str | None) -> Iterator[Path]:
    """A temporary copy in UTF-8 with LF line ends. Unlike a pipe, it can be read twice."""
    with TemporaryDirectory(prefix="quasisecant-") as folder:
        copy = Path(folder) / "data"
        try:
            with (
                io.TextIOWrapper(_open(path), encoding or "utf-8") as text,
                copy.open("w", encoding="utf-8", newline="") as plain,
            ):
                plain.write(text.read(1).removeprefix("\ufeff"))
                shutil.copyfileobj(text, plain)
        except UnicodeError as error:
            raise ValueError(
                f"{str(path)!r} is not {encoding or 'UTF-8'} text ({error}). Give --encoding, such "
                "as cp1252 or utf-16, or --format if it is not text."
            ) from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{str(path)!r} is truncated, or is not gzip: {error}") from error
        yield copy


def _open(path: Path) -> Any:
    if str(path) == "-":
        return sys.stdin.buffer
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
