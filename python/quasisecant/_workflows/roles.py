"""The columns of a table that are no features, and what each is for."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from quasisecant._data.types import Indices
from quasisecant._encoder import dates, texts
from quasisecant._encoder.column import Kind
from quasisecant._files.cells import Cells
from quasisecant._files.spelling import brief
from quasisecant._files.table import Table
from quasisecant._workflows.options import ExtraLabels, Roles

# Distinct values mark an id if chance would have made this many pairs of them equal.
_COINCIDENCES = 10
# Labels are sorted if they change this fraction as often as shuffled ones would, or less, and each
# class comes in at most this many runs.
_SORTED, _RUNS_OF_CLASS = 0.1, 3
# Of the steps from one id to the next, this many more go one way than the other, as a fraction.
_ONE_WAY = 0.95
_NO_TARGET = Kind.VERIFIED, Kind.ITEM, Kind.ANNOTATOR, Kind.GROUP


def assigned(table: Table, roles: Roles, extra: ExtraLabels) -> dict[int, Kind]:
    """The columns that are no features, each with its role."""
    taken = {table.require(name): Kind.IGNORED for name in roles.ignore}
    named: dict[int, Kind] = {}
    given_names: dict[Kind, Sequence[str | None]] = {
        Kind.WEIGHT: [roles.weight],
        Kind.VOTES: [name for name in extra.votes if not _is_pattern(table, name)],
        Kind.ITEM: [extra.item],
        Kind.ANNOTATOR: [extra.annotator],
        Kind.GROUP: [roles.group],
        Kind.VERIFIED: [extra.verified_column],
    }
    for role, names in given_names.items():
        for place in (table.require(name) for name in names if name is not None):
            # The rows of an item or of an annotator may well be the groups.
            if named.setdefault(place, role) != role and role is not Kind.GROUP:
                both = f"{named[place].value} and {role.value}"
                raise ValueError(f"{table.names[place]!r} cannot be {both}")
    taken |= named
    for pattern in (name for name in extra.votes if _is_pattern(table, name)):
        folded = pattern.casefold()
        places = [i for i, name in enumerate(table.names) if fnmatchcase(name.casefold(), folded)]
        if not places:
            raise ValueError(f"no column fits {pattern!r}; the columns are {brief(table.names)}")
        target = None if roles.target is None else table.require(roles.target)
        taken |= {place: Kind.VOTES for place in places if place not in (*taken, target)}
    if roles.target is not None or not extra.votes:
        given = roles.target
        target = _last_column(table, named) if given is None else table.require(given)
        if target in taken:
            raise ValueError(
                f"{table.names[target]!r} is the target; name the labels with --target"
            )
        taken[target] = Kind.TARGET
    forced = set(map(table.require, [*roles.text, *roles.category, *roles.number]))
    for place, role in named.items():
        # An item may go by its text, and a group by a category that is also a feature.
        is_text = role is Kind.ITEM and texts.is_running_text(table.cells(place).levels)
        if role in (Kind.ITEM, Kind.GROUP) and (place in forced or is_text):
            del taken[place]
    first = next((i for i in range(len(table.names)) if not table.is_index(i)), 0)
    features = [place for place in range(first, len(table.names)) if place not in taken]
    is_free = features[:1] == [first] and first not in forced
    if is_free and features[1:] and _numbers_the_rows(table.cells(first)):
        taken[first] = Kind.ROW_NUMBER
    targets = [place for place, role in taken.items() if role is Kind.TARGET]
    if targets and _is_sorted(table.cells(targets[0]).levels.codes):
        # Any column that only rises or falls then gives the label away, and tells nothing of it.
        ids = {i for i in features if i not in forced and _counts_on(table.cells(i))}
        if roles.date_format:
            ids = {i for i in ids if not dates.has_format(table.cells(i), roles.date_format)}
        if set(features) - taken.keys() - ids:
            taken |= dict.fromkeys(ids, Kind.ROW_NUMBER)
    return taken


def _is_pattern(table: Table, name: str) -> bool:
    return table.find(name) is None and any(mark in name for mark in "*?[")


def _last_column(table: Table, named: dict[int, Kind]) -> int:
    """Passing over an index, the other roles, and what a separator at the end of lines leaves."""

    def is_spare(place: int) -> bool:
        empty = table.is_nameless(place) and table.cells(place).levels.texts == [""]
        return empty or table.is_index(place) or named.get(place) in _NO_TARGET

    return next((i for i in reversed(range(len(table.names))) if not is_spare(i)), 0)


def _is_sorted(labels: Indices) -> bool:
    shares, changes = np.bincount(labels) / len(labels), np.count_nonzero(np.diff(labels))
    shuffled = len(labels) * (1 - shares @ shares)
    return bool(changes < _SORTED * shuffled and changes < _RUNS_OF_CLASS * len(shares))


def _counts_on(cells: Cells) -> bool:
    """Whether it holds whole numbers, nearly each beyond the one before."""
    values = cells.numbers.values[~np.isnan(cells.numbers.values)]
    is_whole = 2 * len(values) > len(cells.numbers.values) and not (values % 1).any()
    return bool(is_whole and abs(np.sign(np.diff(values)).mean()) >= _ONE_WAY)


def _numbers_the_rows(cells: Cells) -> bool:
    """Whether it is an index under a name of its own, shuffled or filtered or not."""
    values = cells.numbers.values
    if not (values == np.floor(values)).all():
        return False
    pairs = len(values) * (len(values) - 1) / 2
    return bool(
        pairs >= _COINCIDENCES * (np.ptp(values) + 1) and len(np.unique(values)) == len(values)
    )
