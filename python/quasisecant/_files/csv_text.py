"""Columns as CSV in which text stays text: a spreadsheet will not run it as a formula."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# A text that already has apostrophes before it gets one more, so that reading can take one off.
_FORMULA = r"^'*[\s\pZ]*[=+\-@＝＋－＠]"
# A number, or signs alone, which are common labels.
_HARMLESS = r"^ *([+-](\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?|[+-]+) *$"


def rows(columns: Iterable[Any]) -> Any:
    """The text of each row, from Arrow arrays of numbers or text, dictionary-encoded or not.

    Arrow's own writer would put quotes around every text.
    """
    cells = [pa.chunked_array(_cells(column)).combine_chunks().fill_null("") for column in columns]
    return pc.binary_join_element_wise(*cells, _large(","))


def lines(columns: Iterable[Any]) -> bytes:
    """At least one row, as UTF-8."""
    texts = rows(columns)
    joined = pc.binary_join(pa.LargeListArray.from_arrays([0, len(texts)], texts), _large("\n"))
    return bytes(joined[0].as_buffer()) + b"\n"


def unguarded(texts: Any) -> Any:
    """An Arrow array of texts, as they were before `_inert`."""
    if not pc.any(may_be_guarded := pc.starts_with(texts, "'")).as_py():
        return texts
    rest = pc.utf8_slice_codeunits(texts, 1)
    return pc.if_else(pc.and_(may_be_guarded, _runs(rest)), rest, texts)


def without_guards(texts: list[str]) -> list[str]:
    """`unguarded`, for a list."""
    return list(unguarded(pa.array(texts, pa.large_string())).to_pylist())


def _runs(texts: Any) -> Any:
    return pc.and_not(*(pc.match_substring_regex(texts, each) for each in (_FORMULA, _HARMLESS)))


def _inert(texts: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a text."""
    return pc.if_else(_runs(texts), _between("'", texts, ""), texts)


def _cells(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        return _cells(column.dictionary).take(column.indices)
    texts = column.cast(pa.large_string())
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return texts
    texts = _inert(texts)
    quoted = _between('"', pc.replace_substring(texts, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(texts, '[",\r\n]'), quoted, texts)


def _between(before: str, texts: Any, after: str) -> Any:
    before, after, nothing = (pa.scalar(text, texts.type) for text in (before, after, ""))
    return pc.binary_join_element_wise(before, texts, after, nothing)


def _large(text: str) -> Any:
    return pa.scalar(text, pa.large_string())
