"""How a column is read, in words."""

from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import Kind, Reading
from quasisecant._encoder.dates import Date
from quasisecant._encoder.numbers import Number
from quasisecant._encoder.texts import Text
from quasisecant._encoder.vectors import Embedding, Vector
from quasisecant._files.table import Table


def describe(table: Table, readings: list[Reading]) -> list[tuple[str, str]]:
    """Each column's name and its words. Only for a file does advice name flags."""
    pairs = zip(table.names, readings, strict=True)
    return [(name, _words(name, each, table.dialect.has_options)) for name, each in pairs]


def _words(name: str, reading: Reading, flags: bool) -> str:
    words, remark = reading.kind.value, ""
    match column := reading.column:
        case Number():
            words += f" in {' '.join(column.notation.unit)}" * bool(column.notation.unit)
            words += ", with decimal commas" * (column.notation.decimal == ",")
            words += ", constant" * (column.minimum == column.maximum)
            words += ", clipped to {:g} to {:g}".format(*column.bounds) if column.bounds else ""
            advice = f"; it counts the rows, so {'--' * flags}ignore it if it is an id"
            remark = advice * reading.counts_rows
        case Category():
            levels = len(column.levels) - column.learned_missing
            words += f", {levels:,} level{'s' * (levels > 1)}"
            words += f", and {reading.pooled:,} rare ones pooled" * column.pools_rare
            remark = ", spellings merged" * (levels + reading.pooled < reading.distinct)
        case Text():
            words += f", as TF-IDF of {column.width:,} words and word pairs"
        case Embedding():
            words += f", as {column.width:,} numbers by {column.embedder.model}"
            remark = f", {reading.cut:,} cut at {column.embedder.length} tokens" * bool(reading.cut)
        case Vector():
            words += f" of {column.width:,} numbers"
        case Date():
            words += {None: "", True: ", day first", False: ", month first"}[column.day_first]
            words += f": {', '.join(['trend', *column.cycles])}"
        case _ if reading.kind is Kind.ID:
            words += f", with {reading.distinct:,} values in {reading.filled:,} cells"
        case _ if reading.kind is Kind.ROW_NUMBER:
            words += f"; --number {name} keeps it" if flags else f"; number={name!r} keeps it"
    words += ", as a curve" * bool(column and column.is_curved)
    return words + f", {reading.missing:,} missing" * bool(reading.missing) + remark
