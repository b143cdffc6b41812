"""Where a command's results go: standard output or a file."""

import io
import shutil
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from quasisecant._files import sheets
from quasisecant._files.atomic import replacing
from quasisecant._files.options import UNPACKERS

_NOT_WRITTEN = *UNPACKERS, ".json", ".ods", ".tsv", ".xls"


@contextmanager
def destination(path: Path | None) -> Iterator[BinaryIO]:
    """Nothing arrives unless the block succeeds. Open it first, so a bad path costs no time."""
    if path is not None and str(path) != "-":
        with replacing(path) as stream:
            yield stream
        return
    with TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", write_through=False)
        with io.TextIOWrapper(spool, "utf-8", newline="") as text:
            shutil.copyfileobj(text, sys.stdout)
        sys.stdout.flush()


@contextmanager
def sheet(path: Path | None) -> Iterator[sheets.Sheet]:
    suffix = "" if path is None else path.suffix.lower()
    if suffix in _NOT_WRITTEN:
        others = ", ".join(sheets.BY_SUFFIX)
        warnings.warn(
            f"{str(path)!r} will hold plain CSV; the other formats are {others}", stacklevel=1
        )
    with (
        destination(path) as stream,
        closing(sheets.BY_SUFFIX.get(suffix, sheets.Csv)(stream)) as opened,
    ):
        yield opened


def labels(classes: NDArray[Any], codes: NDArray[Any]) -> Any:
    """A column of classes, which is empty where the code is negative."""
    indices = pa.array(codes.astype(np.int32), mask=codes < 0)
    return pa.DictionaryArray.from_arrays(
        indices, pa.array(classes if classes.dtype.kind in "mM" else classes.tolist())
    )


def after_kept(kept: Mapping[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    if shared := [name for name in kept if name in columns]:
        raise ValueError(f"--keep {shared[0]!r} is also a column of the output; rename it")
    return {**kept, **columns}
