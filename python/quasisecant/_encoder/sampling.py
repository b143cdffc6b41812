"""Which rows of a large source the encoding is learned from, and λ is searched on."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from quasisecant._data.types import Codes, Floats, Indices
from quasisecant._encoder.numbers import as_written
from quasisecant._files import batches
from quasisecant._files.table import Table

# A sample has as many rows as fit in so many bytes, within these counts. A vocabulary gains from
# more rows than a mean or a quantile does.
_SAMPLE_BYTES, _FEWEST_ROWS, _MOST_ROWS, _MOST_ROWS_OF_TEXT = 16 << 20, 10_000, 50_000, 200_000
# Each class gets at least this part of an even share of it.
_RARE_CLASS_SHARE = 0.1


def sample_size(rows: int, size: int, has_text: bool = False) -> int:
    """For a source of so many rows and bytes."""
    most = _MOST_ROWS_OF_TEXT if has_text else _MOST_ROWS
    return int(min(np.clip(_SAMPLE_BYTES * rows / size, _FEWEST_ROWS, most), rows))


def positive_weights(table: Table, column: str) -> tuple[int, float]:
    """The number of a batch's weights that are above 0, and their sum."""
    weights = as_written(table.cells(table.require(column)))
    return int(np.count_nonzero(weights > 0)), float(weights[weights > 0].sum())


def rows_represented(chances: Floats, codes: Codes, counts: Indices) -> Floats:
    """How many of the source's rows each sampled row stands for. A class's sum is its `counts`.

    A row that was certain to be drawn stands for itself alone. It may be very heavy, so it must not
    make up for the luck of the others.
    """
    represented, by_chance = 1 / chances, chances < 1
    left = counts - np.bincount(codes[~by_chance], minlength=len(counts))
    own = codes[by_chance]
    represented[by_chance] *= left[own] / np.bincount(own, represented[by_chance])[own]
    return represented


class Design(NamedTuple):
    """The chance of each row to be in the sample."""

    rates: Floats
    """For each class, or without `classes` for all rows."""
    classes: Callable[[Table], Codes] | None = None
    """It gives each row's class, or −1 if it has no label."""
    weight: tuple[str, float] | None = None
    """The column of weights, and the mean of the positive ones. A row of weight 0 is never drawn. A
    heavier row than the mean is as much likelier, so that none that matters is missed."""

    def by_class(self, classes: Callable[[Table], Codes], counts: Indices, size: int) -> Self:
        """For a sample of about that size, from classes of so many rows."""
        least = max(2, _RARE_CLASS_SHARE * size / len(counts))
        rates = np.clip(least / np.maximum(counts, 1), min(size / counts.sum(), 1), 1)
        return self._replace(rates=rates, classes=classes)

    def chances(self, table: Table) -> Floats:
        chances = self.rates
        if self.classes is not None:
            chances = np.append(self.rates, 0)[self.classes(table)]
        if self.weight is not None:
            weights = as_written(table.cells(table.require(self.weight[0]))) / self.weight[1]
            chances = chances * np.where(weights > 0, np.maximum(weights, 1), 0)
        return np.asarray(np.minimum(chances, 1))

    def draw(self, table: Table, also: Indices | None = None) -> Table:
        """A batch's part of the sample, with any of the rows `also`.

        Each row has a toss of its own, so the order of the file does not matter.
        """
        taken = batches.tosses(table, seed=0) < self.chances(table)
        if also is not None:
            taken |= np.isin(table.offset + np.arange(len(table)), also)
        return batches.sample(table, np.flatnonzero(taken))
