"""Data for standard output or a file, and messages for standard error."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from numpy.typing import NDArray
from rich import box
from rich.console import Console
from rich.table import Table

from quasisecant._fitting.advice import Remedy, carried_by
from quasisecant._storage.atomic import replacing

Columns = Mapping[str, NDArray[Any]]

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
# A number, or signs alone, which are common labels.
_HARMLESS = re.compile(r"[+-](\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?|[+-]+")
# Where a remedy names a Python parameter, the option that does the same.
_REMEDIES = {
    Remedy.FIT_AT_LIMIT: "Try a larger --lam.",
    Remedy.FIT_STALLED: "Try a larger --lam.",
    **dict.fromkeys(
        (Remedy.FIT_COLLAPSED, Remedy.FIT_COLLAPSED_AT_FIXED_LAM),
        "Try a smaller --lam, or --class-weight balanced. --lam auto picks one from the data.",
    ),
    Remedy.FOLDS_AT_LIMIT: "Try a larger --lam.",
    Remedy.FOLDS_STALLED: "Try a larger --lam.",
    Remedy.COMPARISON_COLLAPSED: "Try --class-weight balanced.",
}
# Rows that are turned into Python objects at once.
_BATCH = 10_000


@contextmanager
def destination(path: Path | None) -> Iterator[TextIO]:
    if path is None or str(path) == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", write_through=False)
        yield sys.stdout
        sys.stdout.flush()
    else:
        with replacing(path) as stream:
            yield stream


def write_csv(stream: TextIO, columns: Columns, kept: Columns | None = None) -> None:
    """Write the `kept` columns, and then the others."""
    if shared := [name for name in kept or () if name in columns]:
        raise ValueError(f"--keep {shared[0]!r} is also a column of the output; rename it")
    columns = {**(kept or {}), **columns}
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_as_text, columns))
    for start in range(0, len(next(iter(columns.values()))), _BATCH):
        parts = (column[start : start + _BATCH] for column in columns.values())
        cells = (
            map(_as_text, part) if part.dtype.kind in "OU" else part.tolist() for part in parts
        )
        writer.writerows(zip(*cells, strict=True))


def _as_text(cell: object) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    _console().print(printable(text), soft_wrap=True)


def warn(warning: Warning | str) -> None:
    advice = carried_by(warning)
    if advice is not None and advice.remedy in _REMEDIES:
        warning = f"{advice.finding} {_REMEDIES[advice.remedy]}"
    say(f"Warning: {warning}")


def show(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in titles:
        table.add_column(printable(title), overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    _console().print(table, "")
