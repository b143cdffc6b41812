"""The rows to check next, with enough of their content to judge them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from quasisecant._data.types import Floats, Indices
from quasisecant._encoder.vectors import holds_lists
from quasisecant._files.table import Table
from quasisecant._relabeler.findings import Findings
from quasisecant._relabeler.review import fingerprints

_OWN = "row", "given", "suggested", "suspicion", "verified", fingerprints.COLUMN
# A person can take in this many cells of a row, and a spreadsheet holds 32,767 characters a cell.
_MOST_COLUMNS, _LONGEST = 40, 5000
_PROBED_ROWS = 50


@dataclass(frozen=True)
class Checklist:
    classes: list[str]
    rows: Indices
    """Their numbers in the file, from 1."""
    content: dict[str, list[str]]
    given: NDArray[Any]
    """Codes of the classes, or −1."""
    probabilities: Floats
    suspicion: Floats
    fingerprints: list[str]

    def columns(self) -> dict[str, Any]:
        """Those of the file that `--verified` reads, as Arrow arrays."""
        names = np.array([*self.classes, ""], dtype=object)
        texts = {
            **self.content,
            "given": names[self.given],
            "suggested": names[self.probabilities.argmax(axis=1)],
        }
        return {
            "row": pa.array(self.rows),
            **{name: pa.array(cells, pa.string()) for name, cells in texts.items()},
            "suspicion": pa.array(self.suspicion.round(3), from_pandas=True),
            "verified": pa.nulls(len(self.rows), pa.string()),
            fingerprints.COLUMN: pa.array(self.fingerprints, pa.string()),
        }


def of(
    found: Findings,
    classes: Iterable[Any],
    wanted: int,
    table: Table,
    kept: Sequence[int],
    features: Sequence[int],
    places: Indices,
    items: Indices,
) -> Checklist:
    """`kept` and `features` are columns of the table, and `places` its training rows.

    `items` are all its rows, but for the later votes on an item.
    """
    chosen, content = found.to_verify(wanted), dict[str, list[str]]()
    for column in dict.fromkeys([*kept, *_most_telling(table, features)]):
        name = unused(table.names[column], [*_OWN, *content])
        content[name] = list(map(_shortened, table.cells(column).take(places[chosen]).levels.cells))
    return Checklist(
        [str(name) for name in classes],
        places[chosen] + 1,
        content,
        found.given[chosen],
        found.label_proba[chosen],
        found.suspicion[chosen],
        fingerprints.of(table, features, places[chosen], items),
    )


def _most_telling(table: Table, columns: Sequence[int]) -> list[int]:
    """Of too many columns, those with the most letters. Vectors only if there is nothing else."""
    head = np.arange(min(len(table), _PROBED_ROWS))

    def letters(column: int) -> int:
        return sum(map(str.isalpha, "".join(table.cells(column).take(head).levels.texts)))

    readable = [each for each in columns if not holds_lists(table.cells(each).take(head))]
    if len(readable) > _MOST_COLUMNS:
        return sorted(sorted(readable, key=letters, reverse=True)[:_MOST_COLUMNS])
    return readable or list(columns[:1])


def unused(name: str, taken: Collection[str]) -> str:
    folded = {each.casefold() for each in taken}
    names = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if each.casefold() not in folded)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
