"""What a sample cannot tell: every label, the rows of each level, and the range of each number."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from quasisecant._data.types import Floats, Indices, Mask, Weights
from quasisecant._encoder.column import Kind, Reading
from quasisecant._encoder.levels import Counts, levels_of
from quasisecant._encoder.numbers import Number
from quasisecant._encoder.sparse import largest_sizes
from quasisecant._files import labels, libsvm
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.table import Table
from quasisecant._workflows.datasets import weights_of
from quasisecant._workflows.options import Roles

# A column's levels may take this many bytes. Beyond that the rarer half is forgotten, so one that
# comes again is counted short.
_LEVEL_BYTES = 40 << 20
# Of a column that is empty or constant in the sample, so many other cells join the sample.
_UNSEEN = 2000


class Range(NamedTuple):
    minimum: float
    maximum: float
    missing: int

    def joined(self, other: Self) -> "Range":
        ends = min(self.minimum, other.minimum), max(self.maximum, other.maximum)
        return Range(*ends, self.missing + other.missing)


@dataclass
class Census:
    """Of the labelled rows of one batch, or of all that it has absorbed. Columns go by place."""

    labels: Levels
    ranges: dict[int, Range] = field(default_factory=dict)
    levels: dict[int, list[Counts]] = field(default_factory=dict)
    """The first of each list is the sum so far, and the others wait to join it."""
    unseen: dict[int, Indices] = field(default_factory=dict)
    """Rows that show more of a column than the sample did."""
    entries: tuple[Indices, Floats] | None = None
    """Of LIBSVM text: the indices in use, and the largest size of each."""

    def absorb(self, later: Self) -> None:
        self.labels = self.labels.followed_by(later.labels)
        for place, found in later.ranges.items():
            self.ranges[place] = self.ranges[place].joined(found)
        for place, rows in later.unseen.items():
            self.unseen[place] = np.append(self.unseen[place], rows)[:_UNSEEN]
        for place, counts in later.levels.items():
            (parts := self.levels[place]).extend(counts)
            # Merging only when that doubles the work keeps the whole in proportion to the rows.
            if sum(len(part.rows) for part in parts[1:]) >= len(parts[0].rows):
                parts[:] = [_bounded(Counts.merged(parts))]
        if self.entries and later.entries:
            (indices, sizes), (more, theirs) = self.entries, later.entries
            self.entries = largest_sizes(np.append(indices, more), np.append(sizes, theirs))

    def counts(self) -> dict[int, Counts]:
        return {place: Counts.merged(parts) for place, parts in self.levels.items()}


def _bounded(counts: Counts) -> Counts:
    if counts.levels.nbytes + counts.rows.nbytes <= _LEVEL_BYTES:
        return counts
    return counts.among(np.argsort(-counts.rows, kind="stable")[: len(counts.rows) // 2 + 1])


def labels_of(table: Table, target: int, roles: Roles) -> tuple[Levels, Mask]:
    """A batch's labels, and which rows have one."""
    cells = labels.of(table.cells(target), roles.missing_label)
    return cells, labels.present(cells, roles.classes)[cells.codes]


def of_libsvm(table: Table, roles: Roles) -> Census:
    X, cells = libsvm.matrix_of(table), labels_of(table, 0, roles)[0]
    return Census(cells.summary(table.offset), entries=largest_sizes(X.indices, X.data))


def of_table(
    table: Table, readings: list[Reading], sampled: int, roles: Roles, are_counts: bool
) -> Census:
    """`readings` are those of a sample of so many rows. A cell that is no number is an error."""
    target = [each.kind for each in readings].index(Kind.TARGET)
    cells, rows = labels_of(table, target, roles)
    census, weights = Census(cells.summary(table.offset)), weights_of(table, roles, rows)
    rows = rows if weights is None else weights > 0
    for place, reading in enumerate(readings):
        column, unseen = reading.column, None
        if isinstance(column, Number):
            values = column.values(table.cells(place))
            known = values[rows & ~np.isnan(values)]
            least, most = float(known.min(initial=np.inf)), float(known.max(initial=-np.inf))
            census.ranges[place] = Range(least, most, int(rows.sum()) - len(known))
            if column.minimum == column.maximum:
                unseen = np.abs(values - column.minimum) > 0
        elif reading.kind is Kind.EMPTY:
            found = table.cells(place).levels
            unseen = found.present[found.codes]
        # If no two cells of a well-filled sample are equal, hardly any level has a few rows.
        elif reading.kind is Kind.CATEGORY or (
            reading.kind is Kind.ID and 2 * reading.filled < sampled
        ):
            census.levels[place] = [
                _counted(table.cells(place), rows, weights if are_counts else None)
            ]
        if unseen is not None:
            census.unseen[place] = table.offset + np.flatnonzero(unseen & rows)[:_UNSEEN]
    return census


def _counted(cells: Cells, rows: Mask, weights: Weights) -> Counts:
    levels, codes = levels_of(cells)
    each = None if weights is None else np.ceil(weights[rows])
    totals = np.bincount(codes[rows], each, len(levels)).astype(np.intp)
    counts = Counts(levels, totals, int(totals.sum()))
    return counts if rows.all() else counts.among(np.flatnonzero(counts.rows))
