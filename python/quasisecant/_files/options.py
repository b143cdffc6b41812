"""A data file, and the options that say how to read it. It imports nothing slow."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from quasisecant._files.errors import UsageError

_GRID = "decimal", "skip", "header", "header_rows", "date_order", "missing"
_DELIMITED = *_GRID, "sep", "quote", "escape", "encoding"
# The options that each format takes.
FORMATS = {
    "csv": _DELIMITED,
    "tsv": _DELIMITED,
    "parquet": ("date_order", "missing"),
    "excel": (*_GRID, "sheet"),
    "jsonl": ("encoding", "date_order", "missing"),
    "libsvm": ("encoding",),
}
CHOICES: dict[str, list[Any]] = {
    "header": [True, False],
    "format": [*FORMATS],
    "decimal": [".", ","],
    "date_order": ["day-first", "month-first"],
}
_EXTENSIONS = {name: name for name in FORMATS} | {
    "ndjson": "jsonl",
    "json": "jsonl",
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "excel"),
}


def _only_member(archive: Any) -> zipfile.Path:
    paths = [zipfile.Path(archive, name) for name in zipfile.ZipFile(archive).namelist()]
    if len(files := [path for path in paths if path.is_file() and path.name[0] != "."]) != 1:
        raise zipfile.BadZipFile(f"the archive holds {len(files)} files, and not one")
    return files[0]


# For each ending, the call that unpacks an open file.
UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: import_module("pyarrow").input_stream(file, "zstd"),
    ".zip": lambda file: _only_member(file).open("rb"),
}


@dataclass(frozen=True)
class Source:
    """An option that is None was not given."""

    path: Path
    format: str | None = None
    sep: str | None = None
    decimal: Any = None
    skip: int | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    date_order: str | None = None
    quote: str | None = None
    escape: str | None = None
    header_rows: int | None = None
    missing: Sequence[str] = ()
    others: Sequence[Path] = ()
    """More files or folders, whose rows follow those of `path`."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name} must be one of {choices}, got {value!r}")
        for name, count, least in ("skip", self.skip, 0), ("header_rows", self.header_rows, 1):
            if count is not None and not (isinstance(count, int) and count >= least):
                raise ValueError(f"{name} must be a number from {least} up, got {count!r}")
        marks = [each for each in (self.quote, self.escape) if each not in (None, "none")]
        if self.escape == "none" or not all(re.fullmatch("[!-~]", str(mark)) for mark in marks):
            raise UsageError("--quote takes one ASCII character or none, and --escape one")
        if len({self.quote or '"', self.escape or "", self.separator, "\n"}) < 4:
            raise UsageError("the separator, the quote and the escape must differ")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{self.encoding!r} is not a known text encoding") from None
        for name in (*_DELIMITED, "sheet"):
            if (value := getattr(self, name)) not in (None, ()) and name not in FORMATS[self.kind]:
                kinds = ", ".join(kind for kind, options in FORMATS.items() if name in options)
                raise ValueError(
                    f"--{'no-' * (value is False)}{name.replace('_', '-')} is for {kinds}, and "
                    f"the file is read as {self.kind}; see --format"
                )

    @property
    def paths(self) -> list[Path]:
        return [self.path, *self.others]

    @cached_property
    def files(self) -> list[Path]:
        """In the order of reading. A folder of Parquet files counts as one."""
        files = [file for path in self.paths for file in _files_in(path, self.format)]
        if len({file.resolve() for file in files}) < len(files):
            raise ValueError("a file is given twice, so its rows would count twice")
        return files

    @cached_property
    def kind(self) -> str:
        if self.format:
            return self.format
        examples = {_kind_of(file): str(file) for file in self.files}
        if len(examples) > 1:
            listed = " and ".join(f"{name!r} as {kind}" for kind, name in examples.items())
            raise ValueError(f"the files need one format, but their names mark {listed}")
        return next(iter(examples))

    @property
    def separator(self) -> str | None:
        return self.sep.replace(r"\t", "\t") if self.sep else {"tsv": "\t"}.get(self.kind)

    @property
    def day_first(self) -> bool | None:
        return None if self.date_order is None else self.date_order == "day-first"

    def refuse_names(self, *names: Sequence[str] | None) -> None:
        """For LIBSVM text, if any option names a column."""
        if any(names):
            raise ValueError(
                f"{str(self.path)!r} is read as LIBSVM text, whose columns have no names. "
                "If it is a table, give --format."
            )

    def has_header(self, otherwise: bool) -> bool:
        if "header" not in FORMATS[self.kind]:
            return True
        return otherwise or bool(self.header_rows) if self.header is None else self.header


def _kind_of(path: Path) -> str:
    if path.suffix.lower() == ".zip":
        with suppress(OSError, zipfile.BadZipFile):  # Reading will name the cause.
            path = path / _only_member(path).name
    # pandas names a Parquet file for the compression within it.
    name = path.stem if path.suffix.lower() in (*UNPACKERS, ".gzip", ".snappy") else path.name
    return "parquet" if path.is_dir() else _EXTENSIONS.get(name.lower().split(".")[-1], "libsvm")


def _files_in(path: Path, kind: str | None) -> list[Path]:
    """As in Arrow and Spark, a name that starts with a point or an underscore holds no data."""
    if not path.is_dir():
        return [path]
    entries = [each for each in path.iterdir() if not each.name.startswith((".", "_"))]
    kinds = {kind} if kind else set(map(_kind_of, entries))
    if not entries or kinds <= {"parquet", *(() if kind else ["libsvm"])}:
        return [path]
    if folders := [each.name for each in entries if each.is_dir()]:
        raise ValueError(
            f"{str(path)!r} has the subfolder {folders[0]!r}, which only Parquet may have. "
            "Give the files themselves."
        )
    return sorted(entries, key=lambda each: natural_order(each.name))


def natural_order(name: str) -> list[Any]:
    """A key that sorts part-2 before part-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]
