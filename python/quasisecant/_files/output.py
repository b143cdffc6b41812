"""Where a command's results go: standard output or a file."""

import io
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from quasisecant._files import check_files, sheets
from quasisecant._files.atomic import replacing
from quasisecant._files.cells import Cells
from quasisecant._files.errors import UsageError

_NOT_WRITTEN = ".gz", ".json", ".ods", ".tsv", ".xls"


def require_apart(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse outputs that would overwrite each other, an input, or a person's answers."""
    named = [path.resolve() for path in outputs if path is not None and str(path) != "-"]
    if len(set(named)) < len(named):
        raise UsageError("two outputs name one file")
    existing = [path for path in inputs if path.exists()]
    for output in filter(Path.is_file, named):
        if any(place.samefile(each) for place in (output, *output.parents) for each in existing):
            raise UsageError("the output would overwrite an input")
        if check_files.may_hold_answers(output):
            raise UsageError(
                f"the output would overwrite the answers in {output.name!r}. Name another file, "
                "and give that one to --verified."
            )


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


def after_kept(kept: Mapping[str, Cells], columns: dict[str, Any]) -> dict[str, Any]:
    if shared := [name for name in kept if name in columns]:
        raise ValueError(f"--keep {shared[0]!r} is also a column of the output; rename it")
    return {**kept, **columns}
