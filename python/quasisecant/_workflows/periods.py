"""The latest rows of a table, which stand in for the rows that a model will meet next."""

import warnings
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from quasisecant._data.digits import edge_below
from quasisecant._data.folds import Fold
from quasisecant._data.types import Floats, Mask
from quasisecant._display.messages import say
from quasisecant._encoder import kinds
from quasisecant._encoder.column import Column, Kind
from quasisecant._encoder.dates import Date
from quasisecant._encoder.numbers import Number
from quasisecant._encoder.request import Request
from quasisecant._files.table import Table
from quasisecant._search.final import SCORED_TOLERANCE
from quasisecant._search.search import Search
from quasisecant._trainer.fit import fit
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.options import Roles

# The fraction of the rows that counts as the latest. It is that of one fold in five.
LATEST = 0.2
# Each date costs a fit, so only this many get a score that nobody asked for.
_MOST_DATES = 3


class Period(NamedTuple):
    """The rows from some time on. A row without a time is not among them."""

    column: Column
    start: float
    fold: Fold
    """Of the training rows: those before the period, and those in it."""

    @classmethod
    def of(cls, data: Training, column: Column) -> Self:
        """Rows of one time stay on one side, and so the period may hold more or fewer."""
        times, name = column.positions_in(data.table)[data.rows], column.name
        weights = np.ones(len(times)) if data.weights is None else data.weights
        is_dated = ~np.isnan(times) & data.counted
        distinct, places, counts = np.unique(times[is_dated], False, True, True)
        if len(distinct) < 2:
            raise ValueError(f"--time {name!r} has one value only, so no rows are the latest")
        earlier = np.cumsum(np.bincount(places, weights[is_dated]))
        first = 1 + int(np.abs(1 - earlier[:-1] / earlier[-1] - LATEST).argmin())
        start = edge_below(distinct, counts, first)
        is_held = is_late = times >= start
        if data.groups is not None:
            is_held = is_late & ~np.isin(data.groups, data.groups[~is_late])
        period = cls(column, start, Fold(np.flatnonzero(~is_late), np.flatnonzero(is_held)))
        for side, rows in {"before": ~is_late, "from": is_held}.items():
            if len(np.unique(data.known.y[rows & data.counted])) < 2:
                groups = side == "from" and data.groups is not None
                raise ValueError(
                    f"--time needs two classes on each side, and the rows {side} "
                    f"{column.spelled(start)} in {name!r} have fewer"
                    + ". With --group, only groups that have no earlier row count"
                    * groups
                )
        return period

    def holds(self, table: Table) -> Mask:
        return self.column.positions_in(table) >= self.start

    def __str__(self) -> str:
        return f"the latest rows by {self.column.name!r}, from {self.column.spelled(self.start)}"


def named(data: Training, roles: Roles) -> Period | None:
    """That of --time, whose column need not be a feature."""
    if roles.time is None:
        return None
    reading = data.readings[place := data.table.require(roles.time)]
    if reading.kind is Kind.TARGET:
        raise ValueError(f"--time {roles.time!r} is the target; name the labels with --target")
    if not isinstance(reading.column, Date | Number):
        request = Request([], [], [], None, date_format=roles.date_format)
        every_row = np.ones(len(data.table), bool)
        reading = kinds.learn(data.table.cells(place), every_row, None, request, has_labels=False)
    if reading.column is None or reading.kind not in (Kind.DATE, Kind.NUMBER, Kind.DURATION):
        raise ValueError(
            f"--time needs dates or numbers, and {roles.time!r} holds neither. If it holds dates, "
            "see --date-format and --date-order."
        )
    period = Period.of(data, reading.column)
    earlier, latest = map(len, period.fold)
    say(f"The search holds out {latest:,} of its rows as the latest, and fits {earlier:,}.")
    if latest > earlier:
        warnings.warn(
            f"--time {roles.time!r} leaves only {earlier:,} earlier rows to choose the model by, "
            "since most rows share its last value",
            stacklevel=1,
        )
    return period


def of_dates(data: Training) -> list[Period]:
    """Those of the first columns of dates, where they leave two classes on each side."""
    periods = []
    for column in [reading.column for reading in data.readings if reading.kind is Kind.DATE]:
        assert column is not None
        try:
            periods.append(Period.of(data, column))
        except ValueError:
            continue
    return periods[:_MOST_DATES]


def scores_in(period: Period, search: Search) -> Floats:
    """Those of the period's rows, by the search's choice as it fits the earlier rows alone."""
    earlier = search.data.restricted(period.fold.train)
    settings, start = replace(search.settings, tol=SCORED_TOLERANCE), None
    # The folds' models would be closer starts, but they have seen the period.
    if (convex := search.convex) is not None:
        start = fit(earlier, replace(settings, loss=convex.loss, lam=convex.lam)).model
    model = fit(earlier, settings, start).model
    return search.data.scores_as_new(model, settings.threads)[period.fold.test]
