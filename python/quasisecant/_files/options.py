"""A data file, and the options that say how to read it. It imports nothing slow."""

from dataclasses import dataclass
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
    def kind(self) -> str:
        extension = self.path.name.lower().removesuffix(".gz").rpartition(".")[2]
        by_name = "parquet" if self.path.is_dir() else _EXTENSIONS.get(extension, "libsvm")
        return self.format or by_name

    @property
    def day_first(self) -> bool | None:
        return None if self.date_order is None else self.date_order == "day-first"

    def has_header(self, otherwise: bool) -> bool:
        if "header" not in FORMATS[self.kind]:
            return True
        return otherwise if self.header is None else self.header
