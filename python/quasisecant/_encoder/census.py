"""What a sample cannot tell of the columns: the rows of each level, and each number's range."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa

from quasisecant._data.digits import rounded_outward
from quasisecant._data.types import Floats, Indices, Mask, Weights
from quasisecant._encoder import categories
from quasisecant._encoder.column import FEWEST_ROWS, Kind, Reading, map_all
from quasisecant._encoder.levels import Counts, levels_of
from quasisecant._encoder.numbers import Number
from quasisecant._encoder.sparse import largest_sizes
from quasisecant._files.cells import Cells
from quasisecant._files.table import Table

# A column's levels may take this many bytes. Beyond that the rarer half is forgotten, so one that
# comes again is counted short.
_LEVEL_BYTES = 40 << 20
# Of a column that is empty or constant in the sample, so many other cells join the sample.
_UNSEEN_ROWS = 2000
# A level needs more than the fewest rows if the model would otherwise have more weights than this.
_MOST_WEIGHTS = 300_000
# However many the classes, it may have this many levels.
_MANY_LEVELS = 10_000
# Every sum begins here, since one batch may spell a level in several ways that only a merge joins.
_NO_ROWS = Counts(pa.array([], pa.large_string()), np.zeros(0, np.intp), 0)


class Range(NamedTuple):
    minimum: float
    maximum: float
    missing: int

    def joined(self, other: Self) -> "Range":
        ends = min(self.minimum, other.minimum), max(self.maximum, other.maximum)
        return Range(*ends, self.missing + other.missing)


@dataclass
class Census:
    """Of the training rows of one batch, or of all that it has absorbed. Columns go by place."""

    ranges: dict[int, Range] = field(default_factory=dict)
    levels: dict[int, list[Counts]] = field(default_factory=dict)
    """The first of each list is the sum so far, and the others wait to join it."""
    unseen: dict[int, Indices] = field(default_factory=dict)
    """Rows that show more of a column than the sample did."""
    entries: tuple[Indices, Floats] | None = None
    """Of a sparse matrix: the columns in use, and the largest size in each."""
    labels: Counter[str] = field(default_factory=Counter)
    """If there are weights, the rows of positive weight that have each label."""

    @classmethod
    def of_sparse(cls, X: Any) -> Self:
        return cls(entries=largest_sizes(X.indices, X.data))

    @classmethod
    def of_table(
        cls, table: Table, rows: Mask, counts: Weights, readings: list[Reading], sampled: int
    ) -> Self:
        """Of these `rows`, which each stand for one, or for their `counts`.

        `readings` are those of a sample of `sampled` rows. A cell that is no number is an error.
        """
        census = cls()

        def count(place: int) -> None:
            column, unseen = (reading := readings[place]).column, None
            if isinstance(column, Number):
                values = column.values(table.cells(place))
                known = values[rows & ~np.isnan(values)]
                least, most = float(known.min(initial=np.inf)), float(known.max(initial=-np.inf))
                census.ranges[place] = Range(least, most, int(rows.sum()) - len(known))
                if column.minimum == column.maximum:
                    unseen = np.abs(values - column.minimum) > 0
            elif reading.kind is Kind.EMPTY:
                levels = table.cells(place).levels
                unseen = levels.present[levels.codes]
            # If no two cells of a well-filled sample are equal, hardly any level has a few rows.
            elif reading.kind is Kind.CATEGORY or (
                reading.kind is Kind.ID and 2 * reading.filled < sampled
            ):
                census.levels[place] = [_NO_ROWS, _counted(table.cells(place), rows, counts)]
            if unseen is not None:
                census.unseen[place] = table.offset + np.flatnonzero(unseen & rows)[:_UNSEEN_ROWS]

        map_all(count, range(len(readings)))
        return census

    def absorb(self, later: Self) -> None:
        self.labels.update(later.labels)
        for place, span in later.ranges.items():
            self.ranges[place] = self.ranges[place].joined(span)
        for place, rows in later.unseen.items():
            self.unseen[place] = np.append(self.unseen[place], rows)[:_UNSEEN_ROWS]
        for place, counts in later.levels.items():
            (parts := self.levels[place]).extend(counts)
            # Merging only when that doubles the work keeps the whole in proportion to the rows.
            if sum(len(part.rows) for part in parts[1:]) >= len(parts[0].rows):
                parts[:] = [_bounded(Counts.merged(parts))]
        if self.entries and later.entries:
            (indices, sizes), (more, theirs) = self.entries, later.entries
            self.entries = largest_sizes(np.append(indices, more), np.append(sizes, theirs))

    def _counts(self, place: int) -> Counts:
        if len(parts := self.levels[place]) > 1:
            parts[:] = [Counts.merged(parts)]
        return parts[0]

    def min_frequency(self, classes: int) -> int | None:
        """The rows that a level needs for a weight of its own, or None if the fewest will do."""
        rows = np.concatenate([[0], *(self._counts(place).rows for place in self.levels)])
        most = max(_MOST_WEIGHTS // (1 if classes == 2 else classes), _MANY_LEVELS)
        least = int(np.sort(rows)[:-most].max(initial=0)) + 1
        return least if least > FEWEST_ROWS else None

    def completed(
        self,
        sample: Table,
        readings: list[Reading],
        rows: int,
        min_frequency: int | None,
    ) -> list[Reading]:
        """The `readings` of a sample, with the levels and the ranges of all `rows`."""

        def of_all_rows(place: int, reading: Reading) -> Reading:
            if place in self.levels:
                name, counts = sample.names[place], self._counts(place)
                return categories.learn(name, counts, min_frequency, gaps_count=True)
            if not isinstance(reading.column, Number):
                return reading._replace(missing=round(reading.missing / len(sample) * rows))
            *ends, missing = self.ranges[place]
            minimum, maximum = rounded_outward(*ends)
            column = msgspec.structs.replace(
                reading.column,
                minimum=minimum,
                maximum=maximum,
                marks_missing=missing > 0,
                # The sample's share allows for the weights, but may have missed rare gaps.
                missing_share=reading.column.missing_share or missing / rows,
            )
            return reading._replace(column=column, missing=missing)

        return [of_all_rows(place, reading) for place, reading in enumerate(readings)]


def _counted(cells: Cells, rows: Mask, counts: Weights) -> Counts:
    levels, codes = levels_of(cells)
    weights = None if counts is None else np.maximum(np.rint(counts[rows]), 1)
    totals = np.bincount(codes[rows], weights, len(levels)).astype(np.intp)
    counted = Counts(levels, totals, int(totals.sum()))
    return counted if rows.all() else counted.among(np.flatnonzero(totals))


def _bounded(counts: Counts) -> Counts:
    if counts.levels.nbytes + counts.rows.nbytes <= _LEVEL_BYTES:
        return counts
    return counts.among(np.argsort(-counts.rows, kind="stable")[: len(counts.rows) // 2 + 1])
