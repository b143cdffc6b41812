"""A data file, and the options that say how to read it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quasisecant._readers import libsvm
from quasisecant._readers.cells import MISSING, Levels, as_number, brief
from quasisecant._readers.table import Table
from quasisecant._readers.text import plain_copy

_OF_TABLES = ("sep", "decimal", "skip", "encoding", "header")
# The options that each format takes.
FORMATS = {"csv": _OF_TABLES, "tsv": _OF_TABLES, "parquet": (), "libsvm": ("encoding",)}
# Columns enough to tell a header from a row of data.
_PROBED = 30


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

    def __post_init__(self) -> None:
        for name in _OF_TABLES:
            if (value := getattr(self, name)) is not None and name not in FORMATS[self.kind]:
                raise ValueError(
                    f"--{'no-' * (value is False)}{name} is for CSV and TSV, and the file is read "
                    f"as {self.kind}; see --format"
                )

    @property
    def kind(self) -> str:
        extension = self.path.name.lower().removesuffix(".gz").rpartition(".")[2]
        return self.format or (extension if extension in FORMATS else "libsvm")

    def has_header(self, otherwise: bool) -> bool:
        return self.kind == "parquet" or (otherwise if self.header is None else self.header)

    def sparse(self, index_base: int | None) -> tuple[Any, Levels, int]:
        """Read LIBSVM text."""
        with plain_copy(self.path, self.encoding) as copy:
            return libsvm.read(copy, index_base)

    def table(self, header: bool, *, check_header: bool = False) -> Table:
        """Read a table. With `check_header`, refuse an assumed header that looks like data."""
        table = self._read()
        table.decimal = self.decimal or "."
        if header and len(table) and self.kind != "parquet":
            cells = table.take_header()
            if check_header and self.header is None and len(table):
                _require_header(table, cells)
        if not len(table):
            raise ValueError(f"{str(self.path)!r} has no rows of data")
        return table

    def _read(self) -> Table:
        import duckdb

        try:
            if self.kind == "parquet":
                return Table.of_parquet(self.path)
            sep = self.sep or ("\t" if self.kind == "tsv" else None)
            with plain_copy(self.path, self.encoding) as copy:
                return Table.of_text(copy, sep, self.skip or 0)
        except duckdb.Error as error:
            # DuckDB's finding, with our options in place of its advice.
            finding = re.split(r"\n(?:The search space|Possible|\n)", str(error))[0]
            options = "--format" if self.kind == "parquet" else "--format, --sep and --skip"
            raise ValueError(
                f"cannot read {str(self.path)!r} as {self.kind}; see {options}. "
                + finding.replace("\n", " ")[:400]
            ) from error


def _require_header(table: Table, cells: list[str]) -> None:
    filled = [column for column, cell in enumerate(cells) if cell]
    if 2 * len(filled) <= sum(map(bool, table.first_row())):
        raise ValueError(
            f"the first row, {brief(cells[:6])}, is half empty or more. If it is a title, give "
            "--skip and the number of lines above the header; else give --header or --no-header."
        )

    def recurs(column: int) -> bool:
        return cells[column] in table.numbers(column)[1].texts

    def could_be_data(column: int) -> bool:
        cell = cells[column].replace(table.decimal, ".")
        return cell.lower() in MISSING or as_number(cell) is not None or recurs(column)

    probed = filled[-_PROBED:]
    if recurs(probed[-1]) or 2 * sum(map(could_be_data, probed)) >= len(probed):
        raise ValueError(
            f"the first row, {brief(cells[:6])}, looks like data or recurs below. If it is data, "
            "give --no-header; if it names the columns, give --header."
        )
