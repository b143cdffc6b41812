"""A data file, and the options that say how to read it. It imports nothing slow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

_DELIMITED = "sep", "decimal", "skip", "encoding", "header", "date_order"
# The options that each format takes.
FORMATS = {
    "csv": _DELIMITED,
    "tsv": _DELIMITED,
    "parquet": ("date_order",),
    "excel": ("sheet", "decimal", "skip", "header", "date_order"),
    "jsonl": ("encoding", "date_order"),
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


@dataclass(frozen=True)
class Source:
    """An option that is None was not given."""

    path: Path
    format: str | None = None
    sep: str | None = None
    decimal: str | None = None
    skip: int | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    date_order: str | None = None
    others: Sequence[Path] = ()
    """More files or folders, whose rows follow those of `path`."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name} must be one of {choices}, got {value!r}")
        if not (isinstance(self.skip or 0, int) and (self.skip or 0) >= 0):
            raise ValueError(f"skip must be a number of lines, got {self.skip!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{self.encoding!r} is not a known text encoding") from None
        for name in (*_DELIMITED, "sheet"):
            if (value := getattr(self, name)) is not None and name not in FORMATS[self.kind]:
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
        return otherwise if self.header is None else self.header


def _kind_of(path: Path) -> str:
    extension = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    return "parquet" if path.is_dir() else _EXTENSIONS.get(extension, "libsvm")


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
