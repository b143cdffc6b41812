"""What every kind of column offers. Its fields are those of the model file."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from quasisecant._data.types import Codes, Floats, Indices, Mask
from quasisecant._files.cells import Cells
from quasisecant._files.errors import SeveralErrors
from quasisecant._files.table import Table

T = TypeVar("T")
U = TypeVar("U")
# One feature of each row: its value, and its offset among the column's features.
Entry = tuple[Floats, NDArray[Any] | int]
# Entries; or all features of each row, as an array or a CSR matrix.
Features = list[Entry] | Any

# Values that training never saw are worth a warning if their share is this far above the usual, and
# if chance would give that many less often than this.
_MANY, _CHANCE = 0.05, 1e-3
# A model holds no level, word or number that fewer rows have, so it gives away no single row's.
FEWEST_ROWS = 2
_MOST_LISTED = 20
_MORE_GAPS = "are missing, far more than in training"


def map_all(function: Callable[[T], U], columns: Iterable[T]) -> list[U]:
    """As `map`, but the faults of all columns are raised together, so that one run shows them."""
    results, errors = [], []
    for column in columns:
        try:
            results.append(function(column))
        except ValueError as error:
            errors.append(error)
    if len(errors) > 1:
        lines = (f"- {' '.join(str(error).splitlines())}" for error in errors[:_MOST_LISTED])
        raise SeveralErrors("\n".join([f"{len(errors):,} columns cannot be read:", *lines]))
    if errors:
        raise errors[0]
    return results


@dataclass
class Notes:
    """Findings on the rows that are encoded. They are summed over batches, and then announced."""

    rows: int = 0
    _counts: dict[tuple[str, str], int] = field(default_factory=dict)
    _messages: dict[tuple[str, str], tuple[str, float | None]] = field(default_factory=dict)
    _plain: dict[str, None] = field(default_factory=dict)
    # For each column: its filled cells, those that cannot be read, and the error that names one.
    _unread: dict[str, tuple[int, int, str]] = field(default_factory=dict)
    _refusal: str = ""

    def say(self, message: str) -> None:
        self._plain[message] = None

    def each(self, cells: Cells, rows: Mask, kind: str, what: str) -> None:
        """Report the first of these rows, of which `what` speaks, and their number."""
        self._add(cells, rows, kind, f"{cells.place(rows.argmax())}: {what}", None)

    def many(self, cells: Cells, rows: Mask, kind: str, what: str, usual: float = 0.0) -> None:
        """Report these rows only if their share of all is clearly above the `usual` one."""
        self._add(cells, rows, kind, what, usual)

    def refuse(self, message: str) -> None:
        """For new rows. Training goes on, as it would have if its sample had held them."""
        self._refusal = self._refusal or message

    def refuse_if_most(self, name: str, filled: int, unread: int, message: str) -> None:
        """New rows are refused if most of a column's filled cells, in all batches, are unread."""
        before = self._unread.get(name, (0, 0, ""))
        self._unread[name] = before[0] + filled, before[1] + unread, before[2] or message

    def _add(self, cells: Cells, rows: Mask, kind: str, message: str, usual: float | None) -> None:
        key = cells.name, kind
        self._counts[key] = self._counts.get(key, 0) + int(np.count_nonzero(rows))
        self._messages.setdefault(key, (message, usual))

    def absorb(self, later: Self) -> None:
        """Add the findings on the rows that follow."""
        self.rows += later.rows
        self._plain |= later._plain
        self.refuse(later._refusal)
        self._messages = later._messages | self._messages
        for key, count in later._counts.items():
            self._counts[key] = self._counts.get(key, 0) + count
        for name, unread in later._unread.items():
            self.refuse_if_most(name, *unread)

    def warn(self, is_training: bool = False) -> None:
        """In training, only a row without a label or a weight can be unlike those that were
        learned from. It does not count, so it needs no warning."""
        if self._refusal and not is_training:
            raise ValueError(self._refusal)
        for filled, unread, message in self._unread.values():
            if 2 * unread > filled and not is_training:
                raise ValueError(f"{message}. Such cells: {unread:,} of {filled:,}")
        messages = list(self._plain)
        for key, (message, usual) in self._messages.items():
            if is_training and key[1] != "stray":
                continue
            if usual is None:
                messages.append(f"{message}. Such rows: {self._counts[key]:,}")
            elif (share := self._counts[key] / self.rows) > usual + _MANY and (
                bdtrc(self._counts[key] - 1, self.rows, usual) < _CHANCE
            ):
                messages.append(f"in column {key[0]!r}, {share:.1%} of the rows {message}")
        for message in messages:
            warnings.warn(message, stacklevel=4)


class Part:
    """A column or a term: some features of a model, with their names and their meaning."""

    __slots__ = ()

    def feature_names(self) -> list[str]:
        raise NotImplementedError

    def reason_names(self) -> list[str]:
        """For each feature, what to call it as a row's reason. A curve's steps are one reason."""
        return self.feature_names()

    @property
    def support(self) -> tuple[Floats, Floats] | None:
        """The positions of the first effects `in_own_units`, and their shares of the rows."""
        return None

    def mean_effect(self, weights: Floats) -> float:
        """About the mean of what it adds to a score, over the training rows."""
        return 0.0

    def variance(self, weights: Floats) -> float:
        """About the variance of what it adds to a score, over the training rows."""
        raise NotImplementedError

    def in_own_units(self, weights: Floats) -> "Effects":
        """The weights in the data's own units."""
        return Effects(self.feature_names(), weights, weights)


class Column(msgspec.Struct, Part, tag_field="kind", kw_only=True, omit_defaults=True, dict=True):
    name: str
    optional: bool = False
    """Only in models of earlier releases: a table may lack the column, and it then gives 0."""

    usual_gaps: float = 1.0
    """The share of missing values in training, for the kinds that have no feature for them."""

    is_sparse: ClassVar[bool] = False
    is_float32: ClassVar[bool] = False
    has_positions: ClassVar[bool] = False

    @property
    def width(self) -> int:
        """The number of features."""
        raise NotImplementedError

    @property
    def column_names(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def stored(self) -> int:
        """The most features that one row sets, unless the column is sparse or curved."""
        return 1

    @property
    def is_curved(self) -> bool:
        return False

    @property
    def learned_missing(self) -> bool:
        """Whether training had missing values, and gave them a feature."""
        return False

    def features(self, cells: Cells, notes: Notes) -> Features:
        raise NotImplementedError

    def note_gaps(self, cells: Cells, missing: Mask, notes: Notes) -> None:
        notes.many(cells, missing, "missing", _MORE_GAPS, self.usual_gaps)

    def note_learned_gaps(self, cells: Cells, missing: Mask, notes: Notes, rate: float) -> None:
        """For gaps that have a weight. They may be twice as common as their training `rate`, as
        long as half as many cells stay filled."""
        notes.many(cells, missing, "missing", _MORE_GAPS, min(2 * rate, (1 + rate) / 2))

    def with_curve(self, cells: Cells, rows: Mask | Indices, classes: Codes | None) -> Self:
        """With a curve through these rows in place of a straight line, if it has such a thing."""
        return self

    def rescaled(self, factor: float) -> Self:
        """With the features of its curve, or of its levels, times this factor."""
        raise NotImplementedError

    def positions(self, cells: Cells) -> Floats:
        """What terms go by, if it `has_positions`: a number, or NaN for a missing or new value."""
        raise NotImplementedError

    def positions_in(self, table: Table) -> Floats:
        return self.positions(table.cells(table.require(self.name)))

    def spelled(self, position: float) -> str:
        raise NotImplementedError


class Effects(NamedTuple):
    """What a column adds to a score: an effect for each level, unit or knot, and a constant."""

    names: list[str]
    weights: Floats
    effects: Floats
    constant: float = 0.0
    knots: Sequence[float] = ()
    """Those of a curve, to which the first effects belong."""


class Kind(Enum):
    """What a column is taken for. The value heads its description."""

    NUMBER = "number"
    DURATION = "number of seconds"
    CATEGORY = "category"
    TEXT = "text"
    VECTOR = "vector"
    DATE = "date"
    TIME = "time of day"
    EMPTY = "left out: empty"
    WORDLESS = "left out: text without a word that recurs"
    ID = "left out: an id"
    ROW_NUMBER = "left out: an id or index"
    INDEX = "left out: the index of a saved frame"
    IGNORED = "ignored"
    TARGET = "target"
    WEIGHT = "weight"
    VOTES = "votes"
    VERIFIED = "verified"
    GROUP = "group"
    ITEM = "item"
    ANNOTATOR = "annotator"
    OF_VOTE = "left out: it differs between the votes on an item"


class Reading(NamedTuple):
    """How a column is read, and what was seen in its training rows."""

    kind: Kind
    column: Column | None = None
    """None if it gives no features."""
    missing: int = 0
    filled: int = 0
    distinct: int = 0
    """The counts of filled cells and of distinct texts are those of ids and categories."""
    counts_rows: bool = False
    cut: int = 0
    """The texts that are longer than the embedder reads."""
    pooled: int = 0
    """The levels that share the feature of the rare ones."""
    thin: Sequence[int] = ()
    """The features that have only just rows enough. Each of their rows is needed for them to exist,
    so a held-out score that counted them would be flattered."""
