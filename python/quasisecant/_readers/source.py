"""A data file, and the options that say how to read it."""

import re
from dataclasses import dataclass
from pathlib import Path

from quasisecant._readers.table import MISSING, Table, as_number

FORMATS = ("csv", "tsv", "parquet", "libsvm")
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
        options = ("sep", "decimal", "skip", "encoding", "header")
        given = [f"--{name}" for name in options if getattr(self, name) is not None]
        if given and self.kind not in ("csv", "tsv"):
            raise ValueError(
                f"{given[0]} is for CSV and TSV, and the file is read as {self.kind}; see --format"
            )

    @property
    def kind(self) -> str:
        extension = self.path.name.lower().removesuffix(".gz").rpartition(".")[2]
        return self.format or (extension if extension in FORMATS else "libsvm")

    def has_header(self, otherwise: bool) -> bool:
        return self.kind == "parquet" or (otherwise if self.header is None else self.header)

    def table(self, header: bool, *, doubt: bool = False) -> Table:
        """Read the file. With `doubt`, refuse an assumed header that looks like data."""
        table = self._read()
        table.decimal = self.decimal or "."
        if header and len(table) and self.kind != "parquet":
            cells = table.take_header()
            if doubt and self.header is None and len(table):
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
            return Table.of_text(self.path, sep, self.skip or 0, self.encoding or "utf-8")
        except duckdb.Error as error:
            raise ValueError(self._explain(str(error))) from error

    def _explain(self, failure: str) -> str:
        """DuckDB's finding, with our options in place of its advice."""
        finding = re.split(r"\n(?:The search space|Possible|\n)", failure)[0].replace("\n", " ")
        if self.kind == "parquet":
            advice = "If it is not Parquet, give --format."
        elif re.search("unicode|encod|utf-", finding, re.IGNORECASE):
            advice = "Give --encoding latin-1 or utf-16, or save it as UTF-8."
        else:
            advice = (
                "Each line must have the same number of cells. Give --skip for lines above the "
                "header, --sep for the separator, or --encoding."
            )
        return f"cannot read {str(self.path)!r} as {self.kind}. {advice} ({finding[:400]})"


def _require_header(table: Table, cells: list[str]) -> None:
    if len(cells) > 2 and sum(map(bool, cells)) == 1:
        raise ValueError(
            f"the first row has one filled cell, {max(cells)!r}. If it is a title, give --skip 1; "
            "if it is the header, give --header."
        )

    def could_be_data(column: int) -> bool:
        cell = cells[column]
        if cell.lower() in MISSING or as_number(cell.replace(table.decimal, ".")) is not None:
            return True
        return cell in table.numbers(column)[1].texts

    probed = [column for column, cell in enumerate(cells) if cell][-_PROBED:]
    if 2 * sum(map(could_be_data, probed)) >= len(probed):
        raise ValueError(
            f"the first row, {cells[:6]}, looks like data or recurs below. If it is data, give "
            "--no-header; if it names the columns, give --header."
        )
