"""Which rows are held out: the folds of rows in memory, and one part of more rows than that."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np
from scipy.stats import binom

from quasisecant._data import matrix
from quasisecant._data.folds import Fold, dealt_out, make_folds, require_known_classes, units_of
from quasisecant._data.repeats import Keys, Repeats, are_measured, row_keys
from quasisecant._data.threads import thread_count
from quasisecant._data.types import Codes, Floats, Indices, Mask, Weights
from quasisecant._display import messages
from quasisecant._display.messages import say
from quasisecant._encoder import compact
from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import Notes
from quasisecant._encoder.texts import Text
from quasisecant._encoder.vectors import Vector
from quasisecant._files import batches
from quasisecant._files.table import Table
from quasisecant._workflows import items
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.periods import Period

TOO_FEW = (
    "cross-validation needs two classes of two rows or more; train can do without it, given --lam"
)
# Held-out rows can judge a model if there are this many, with this many outside the largest class,
# and this many units among those.
_ROWS, _RARE_ROWS, _RARE_UNITS = 20_000, 1000, 200
# Of data beyond a sample, this many rows are held out, or more for the sake of a rare class, but no
# more than this fraction. A class of fewer units than the last figure keeps all for training.
_PART_ROWS, _LARGEST_PART, _FEWEST_TO_SHARE = 200_000, 0.2, 5
# An odd number, whose products with the keys are spread evenly: 2⁶⁴ over the golden ratio.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Folds(NamedTuple):
    data: Training
    """The rows that the folds refer to. Of a table of counts, each is a piece of a file's row."""
    folds: list[Fold]
    """Empty if fewer than two classes could be on both sides."""
    units: Indices
    """Rows with one number here share a fold."""
    repeats: Repeats
    common: Indices
    """The place in the table of one row of each kind that `repeats` calls common."""
    period: Period | None = None
    """If given, its rows are the only fold."""

    @classmethod
    def quietly(cls, data: Training, wanted: int) -> Self | None:
        """For a search that the report does not speak of. None if there are no folds."""
        with messages.shown(False), suppress(ValueError):  # The main search will name the cause.
            return folds if (folds := cls.of(data, wanted)).folds else None
        return None

    @classmethod
    def of(
        cls, data: Training, wanted: int, is_sample: bool = False, period: Period | None = None
    ) -> Self:
        X, codes, counted = matrix.checked(data.X), data.known.y, data.counted
        keys = row_keys(X, thread_count(None))
        repeats = Repeats.of(X, keys, codes, counted, _few_distinct(data), _value_widths(data))
        common = data.rows[[(keys == key).argmax() for key in repeats.common]]
        pieces = in_pieces(data, wanted)
        if period is not None:
            data = data if pieces else replace(data, counts=None)
            units = units_of(repeats.originals(keys), data.groups)
            return cls(data, [period.fold], units, repeats, common, period)
        if pieces is not None:
            say("The weights are read as counts of rows, which are dealt out to the folds.")
            assert pieces.groups is not None
            folds = make_folds(wanted, None, pieces.known.y, units=pieces.groups)
            return cls(pieces, folds, pieces.groups, repeats, common)
        # Rows that are not dealt out stay whole, and each tells no more than one row does.
        data, originals = replace(data, counts=None), repeats.originals(keys)
        units = units_of(originals, data.groups)
        # Rows of weight 0 are dealt out apart, so that no fold is left with those alone.
        strata, by_class = np.where(counted, codes, -1), _units_by_class(units, codes, counted)
        if data.groups is not None:
            if len(folds := make_folds(wanted, None, strata, units=units)) < 2:
                raise ValueError(
                    "all rows are in one group, or copies join the groups; see --group"
                )
            require_known_classes(folds, codes, np.ones(len(codes)))
            if np.sort(by_class)[-2] < 2:
                raise ValueError("--group must leave two classes on both sides of a fold")
            say("The rows of each group stay in one fold.")
            return cls(data, folds, units, repeats, common)
        if copies := counted.sum() - len(np.unique(originals[counted])):
            some = "1 row repeats" if copies == 1 else f"{copies:,} rows repeat"
            say(f"{'In the sample, ' * is_sample}{some} an earlier one. Copies stay in one fold.")
        if (count := min(wanted, np.sort(by_class)[-2])) < 2:
            return cls(data, [], units, repeats, common)
        return cls(data, make_folds(count, None, strata, units=units), units, repeats, common)

    def fewest_that_judge(self) -> list[Fold]:
        """Of many rows, one fold tells as much as five would."""
        codes, held = self.data.known.y, np.zeros(len(self.units), bool)
        is_rare = self.data.counted & (codes != np.bincount(codes).argmax())
        for count, fold in enumerate(self.folds, 1):
            held[fold.test] = True
            rare = self.units[held & is_rare]
            if held.sum() >= _ROWS and len(rare) >= _RARE_ROWS and len(set(rare)) >= _RARE_UNITS:
                return self.folds[:count]
        return self.folds


def in_pieces(data: Training, count: int) -> Training | None:
    """A table of counts, with the rows that it sums dealt out to so many groups, class by class."""
    if data.counts is None or data.weights is None or data.groups is not None:
        return None
    codes, counts = data.known.y, data.counts
    if not (counts > 1).any() or are_measured(data.X, np.flatnonzero(counts > 1)):
        return None
    if (count := min(count, int(np.sort(np.bincount(codes, counts, 2))[-2]))) < 2:
        return None
    dealt = dealt_out(counts, np.where(data.counted, codes, -1), count)
    groups, rows = np.nonzero(dealt)
    weights = data.weights[rows] * dealt[groups, rows] / dealt.sum(axis=0)[rows]
    known = replace(data.known, y=codes[rows], verified=data.known.verified[rows])
    pieces = replace(data, X=data.X[rows], known=known, rows=data.rows[rows])
    return replace(pieces, weights=weights, groups=groups, counts=dealt[groups, rows])


def _value_widths(data: Training) -> list[int]:
    """How many features each separate value of a row has.

    A text's words and a vector's entries are values of their own. Taken as one value, a lone such
    column would keep its repeats under any shuffle, and its copies would pass for chance.
    """
    widths: list[int] = []
    for column in data.columns:
        widths += [1] * column.width if isinstance(column, Text | Vector) else [column.width]
    return widths


def _few_distinct(data: Training) -> int:
    """If one category nearly decides the row, holding out its repeats would hide its level."""
    levels = max((each.width for each in data.columns if isinstance(each, Category)), default=0)
    others = sum(
        column.stored if column.is_curved else column.width
        for column in data.columns
        if not isinstance(column, Category)
    )
    return 2 * levels if others < levels / 4 else 0


def _units_by_class(units: Indices, codes: Codes, counted: Mask) -> Indices:
    classes = max(codes.max() + 1, 2)
    return np.bincount(np.unique((units * classes + codes)[counted]) % classes, minlength=classes)


@dataclass(frozen=True)
class HeldOutPart:
    """A unit is held out if its hash is small, so each batch can tell by itself."""

    group: str | None
    repeats: Repeats
    fraction: float
    shared: Mask
    """The classes that can spare rows."""
    unit: float | None
    """In a table of counts, the weight of one of the rows that it sums."""
    period: Period | None
    """If given, all its rows are held out, and no others. The `fraction` of all rows is scored."""

    @classmethod
    def of(
        cls, sample: Folds, counts: Indices, group: str | None, unit: float | None
    ) -> Self | None:
        """For all rows, of which each class has `counts`. None if the part would judge worse than
        the sample's folds, which then hold about all that is known of the rare classes."""
        data, rare = sample.data, counts.sum() - counts.max()
        by_class = _units_by_class(sample.units, data.known.y, data.counted)
        if data.counts is not None:
            by_class = np.bincount(data.known.y, data.counts * data.counted).astype(np.intp)
        if group and data.groups is not None and len(set(sample.units)) < len(set(data.groups)):
            return None  # Copies join groups, which a batch cannot tell by itself.
        if group and sample.period is not None:
            return None  # Nor can it tell whether a group has earlier rows.
        if rare < _RARE_ROWS or by_class.sum() - by_class.max() < _RARE_UNITS:
            return None
        fraction = min(max(_PART_ROWS / counts.sum(), _RARE_ROWS / rare), _LARGEST_PART)
        shared = np.bincount(np.flatnonzero(by_class >= _FEWEST_TO_SHARE), None, len(counts)) > 0
        repeats = sample.repeats
        if len(sample.common):  # Terms have changed the features, and so the keys.
            X = compact.features(data.encoder, batches.sample(data.table, sample.common), Notes())
            repeats = repeats._replace(common=row_keys(X, threads=1))
        unit = None if data.counts is None else unit
        return cls(group, repeats, fraction, shared, unit, sample.period)

    def takes(self, table: Table, X: Any, codes: Codes, weights: Weights) -> tuple[Floats, Floats]:
        """The fraction of each row's weight that is held out, and each row's `luck`.

        That fraction is 0 or 1, unless the row is a sum.
        """
        luck = self._luck(table, X, codes)
        if self.period is not None:
            return self.period.holds(table).astype(np.float64), luck
        if self.unit is not None and weights is not None:
            counts = np.maximum(np.rint(weights / self.unit), 1)
            held = binom.isf(luck, counts, self.fraction)
            return np.asarray(held / counts * self.shared[codes]), luck
        return np.asarray((luck < self.fraction) & self.shared[codes], np.float64), luck

    def _luck(self, table: Table, X: Any, codes: Codes) -> Floats:
        """A random number from 0 to 1, which only the rows of one unit share."""
        tosses = batches.tosses(table, seed=1)
        keys: Keys
        if self.unit is not None:
            return tosses
        if self.group is None:
            keys = row_keys(X, threads=1)
            is_alone = self.repeats.are_independent(keys)
        else:
            cells = table.cells(table.require(self.group))
            groups = items.complete(cells, "group", codes >= 0)
            hashes = np.array([crc32(text.encode()) for text in groups.texts], np.uint64)
            keys, is_alone = hashes[groups.codes], np.zeros(len(table), bool)
        return np.where(is_alone, tosses, (keys + np.uint64(1)) * _MIXER / 2.0**64)
