"""`explain`: what moves a model's scores, by column or for given rows."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from quasisecant._data import matrix
from quasisecant._data.missing import is_missing
from quasisecant._data.types import Floats
from quasisecant._display import tables
from quasisecant._encoder.column import Effects
from quasisecant._explain.parts import Parts, final_step, parts_of
from quasisecant._files.frames import table_of
from quasisecant._files.table import Table
from quasisecant._trainer.linear import is_multilabel

if TYPE_CHECKING:
    import pandas as pd

INTERCEPT, OTHERS = "(intercept)", "(other columns)"
# A printed table shows this many lines.
_PRINTED = 60


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """What `explain` found. It prints as a table."""

    columns: dict[str, NDArray[Any]]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.columns)

    def _cells(self) -> tables.Rows:
        def spelled(cell: Any) -> str:
            return (
                "" if is_missing(cell) else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
            )

        rows = list(zip(*self.columns.values(), strict=True))
        more = [[f"and {len(rows) - _PRINTED:,} more", *[""] * (len(self.columns) - 1)]] * (
            len(rows) > _PRINTED
        )
        return [[*self.columns], *(list(map(spelled, row)) for row in rows[:_PRINTED]), *more]

    def __repr__(self) -> str:
        return tables.as_text(self._cells())

    def _repr_html_(self) -> str:
        return tables.as_html(self._cells())


def explain(model: Any, X: Any = None, *, top: int = 10) -> Explanation:
    """Rank a model's columns and pairs by how much they move its scores, or give rows' reasons.

    Parameters
    ----------
    model : fitted estimator or Pipeline
        After an `Encoder`, features are grouped by column, and effects are in the data's units.
    X : rows that the model takes, or None
    top : int, default=10
        The columns to show for each score or row, and the levels or terms of each column.

    Returns
    -------
    Explanation
        It prints as a table, and has ``to_frame()``. A row's effects add up to its score.

        "importance" is about the standard deviation of what a "column" adds to the score. A
        "feature" is a number, a level, a term, or a knot at some "value". Its "effect" is what it
        adds in the data's own units, with two classes to the score of the second. Its "weight" is
        that on the encoded feature, for the "class" that it speaks for. A date counts days from
        1970. A curve's effects count from its middle knot, and those of levels and of a pair's
        cells from the average row. So do all of a row's effects, whose "value" is its cell. What a
        pair adds through one of its columns alone counts for that column.
    """
    final_step(model, top)
    parts = parts_of(model)
    if X is None:
        return Explanation(_by_column(parts, top))
    table = None if parts.columns is None else table_of(X)
    if isinstance(model, Pipeline) and len(model) > 1:
        X = model[:-1].transform(X if table is None else table)
    return Explanation(reasons(parts, X, table, top, 0))


def _by_column(parts: Parts, top: int) -> dict[str, NDArray[Any]]:
    final, lines = parts.final, list[tuple[Any, ...]]()
    # Two classes share one score, so a line goes to the class that it favours.
    other = final.classes_.tolist()[0] if len(final.coef_) == 1 else None
    for label, weights, intercept in zip(
        parts.labels(), final.coef_, final.intercept_, strict=True
    ):
        importances, mains, own = parts.importances(weights), parts.main_effects(weights), []
        for place in np.argsort(-importances, kind="stable")[:top]:
            terms = parts.terms(place, weights, mains)
            for i in _shown(terms, top, by_side=other is not None):
                knot = terms.knots[i] if i < len(terms.knots) else np.nan
                own.append(
                    (
                        terms.names[i],
                        terms.weights[i],
                        parts.names[place],
                        importances[place],
                        knot,
                        terms.effects[i],
                    )
                )
        constant = sum(
            parts.terms(i, weights, []).constant for i in range(len(parts.columns or ()))
        )
        own.append((INTERCEPT, intercept, INTERCEPT, np.nan, np.nan, intercept + constant))
        for name, weight, *rest in own:
            against = other is not None and weight < 0
            lines.append((other if against else label, name, -weight if against else weight, *rest))
    return _table(["class", "feature", "weight", "column", "importance", "value", "effect"], lines)


def _shown(terms: Effects, top: int, by_side: bool) -> list[int]:
    """All knots, and of the rest the strongest, or the strongest on each side."""
    count = len(terms.knots)
    order = count + np.argsort(-np.abs(terms.weights[count:]), kind="stable")
    signs = np.sign(terms.weights[order])
    sides = (signs > 0, signs < 0) if by_side else (signs != 0,)
    return [*range(count), *(i for side in sides for i in order[side][:top])]


def reasons(
    parts: Parts, X: Any, table: Table | None, top: int, rows_before: int
) -> dict[str, NDArray[Any]]:
    """For encoded rows: the score of the predicted class, or of each label, by column."""
    final, labels, lines = parts.final, parts.labels(), []
    scores = final.decision_function(X).reshape(X.shape[0] if hasattr(X, "shape") else len(X), -1)
    X, means = matrix.as_sparse(matrix.checked(X)), list(map(parts.means, final.coef_))

    @cache
    def main_effects(k: int) -> list[tuple[int, int, Floats]]:
        """What each row's pairs hand over to their columns."""
        columns: Any = parts.columns
        return [
            (pair, place, main.at(columns[place].positions_in(table)))
            for pair, place, main in parts.main_effects(final.coef_[k])
            if table is not None and table.find(parts.names[place]) is not None
        ]

    for row, (start, stop) in enumerate(pairwise(X.indptr)):
        features = X.indices[start:stop]
        places = np.searchsorted(parts.starts, features, "right") - 1
        listed = np.unique(places) if parts.columns is None else np.arange(len(parts.names))
        column_of = np.searchsorted(listed, places)
        for k in range(len(labels)) if is_multilabel(final) else [scores[row].argmax()]:
            products = X.data[start:stop] * final.coef_[k, features]
            effects = np.bincount(column_of, products, len(listed)) - means[k][listed]
            for pair, column, moved in main_effects(k):
                effects[[pair, column]] += -moved[row], moved[row]
            order, own = np.argsort(-np.abs(effects), kind="stable"), []
            for i in order[:top]:
                place, mine = listed[i], np.flatnonzero(column_of == i)
                feature = parts.names[place]
                if len(mine):
                    feature = parts.features[features[mine[(products[mine] * effects[i]).argmax()]]]
                own.append(
                    (parts.names[place], feature, effects[i], parts.value(place, table, row))
                )
            own += [(OTHERS, "", effects[order[top:]].sum(), "")] * (len(order) > top)
            own.append((INTERCEPT, "", final.intercept_[k] + means[k].sum(), ""))
            lines += [(rows_before + row + 1, labels[k], *line) for line in own]
    return _table(["row", "class", "column", "feature", "effect", "value"], lines)


def _table(names: list[str], lines: list[tuple[Any, ...]]) -> dict[str, NDArray[Any]]:
    columns = zip(names, zip(*lines, strict=True), strict=True)
    return {
        name: np.array(cells, object if isinstance(cells[0], str) else None)
        for name, cells in columns
    }
