"""Which rows of large data are held out. Each batch can tell by itself."""

from dataclasses import dataclass, replace
from typing import Any, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.types import Codes, Mask
from quasisecant._display.messages import say
from quasisecant._files.table import Table
from quasisecant._trainer.model import LinearModel
from quasisecant._workflows import items
from quasisecant._workflows.folds import repeat_by_nature
from quasisecant._workflows.large.survey import Survey

# So many rows are held out, or more until there are so many outside the largest class, but no more
# than this share.
_ROWS, _RARE_ROWS, _MOST = 200_000, 1000, 0.2
# A class of fewer rows keeps all of them for training.
_FEWEST_TO_SHARE = 5
# The hash functions that are tried, for one that holds out the same share of each class.
_TRIES = 50


@dataclass(frozen=True)
class Holdout:
    """Rows that must stay together form a unit. It is held out if its hash is small."""

    group: str | None
    direction: LinearModel | None
    """Copies have one projection on it. With neither this nor a group, each row is a unit."""
    multiplier: np.uint64
    limit: np.uint64
    shared: Mask
    """The classes that can spare rows."""

    @classmethod
    def of(cls, survey: Survey) -> Self:
        data, counts, group = survey.sample, survey.counts, survey.target.roles.group
        rare = max(counts.sum() - counts.max(), 1)
        share = min(max(_ROWS / counts.sum(), _RARE_ROWS / rare), _MOST)
        weights = np.random.default_rng(0).standard_normal((1, data.X.shape[1]))
        direction = LinearModel(weights, np.zeros(1), np.arange(2), False)
        limit, shared = np.uint64(share * 2.0**64), counts >= _FEWEST_TO_SHARE
        by_row = cls(None, None, np.uint64(1), limit, shared)
        by_unit = replace(by_row, group=group, direction=None if group else direction)
        units, codes = by_unit._units(data.table, data.X), data.known.y
        if not group and repeat_by_nature(data, len(np.unique(units))):
            return by_row
        best = by_unit._most_even(units, codes, share)
        held = np.bincount(codes, units * best.multiplier <= best.limit, len(counts))
        # A class that lies in the held-out units alone is needed for training.
        shared = shared & (held < np.bincount(codes, minlength=len(counts)))
        if np.count_nonzero(held[shared]) >= min(2, int(by_row.shared.sum())):
            if group:
                say("The rows of each group are held out together.")
            return replace(best, shared=shared)
        if group:
            raise ValueError(
                "no groups can be held out that leave two classes on both sides; see --group"
            )
        return by_row

    def _most_even(self, units: NDArray[np.uint64], codes: Codes, share: float) -> Self:
        """A few large units would make a fixed hash hold out all of a class, or none."""
        rng, totals = np.random.default_rng(0), np.bincount(codes)
        tried = list[Any]()
        for multiplier in rng.integers(2**64, size=_TRIES, dtype=np.uint64) | np.uint64(1):
            hashes = units * multiplier
            limit = np.sort(hashes)[int(share * len(hashes))]
            shares = np.bincount(codes, hashes <= limit)[totals > 0] / totals[totals > 0]
            one_sided = np.count_nonzero((shares == 0) | (shares == 1))
            tried.append((one_sided, np.square(shares - share).sum(), multiplier, limit))
        *_, multiplier, limit = min(tried)
        return replace(self, multiplier=multiplier, limit=limit)

    def takes(self, table: Table, X: Any, codes: Codes) -> Mask:
        return (self._units(table, X) * self.multiplier <= self.limit) & self.shared[codes]

    def _units(self, table: Table, X: Any) -> NDArray[np.uint64]:
        if self.group is not None:
            groups = items.complete(table.cells(table.require(self.group)), "group")
            keys = np.array([1 + crc32(text.encode()) for text in groups.texts], np.uint64)
            return keys[groups.codes]
        if self.direction is not None:
            # The last bits depend on the order of the sums.
            bits = self.direction.scores(X, threads=1).view(np.uint64) >> np.uint64(12)
            return np.asarray(bits + np.uint64(1))
        return np.random.default_rng([1, table.offset]).integers(
            2**64, size=len(table), dtype=np.uint64
        )
