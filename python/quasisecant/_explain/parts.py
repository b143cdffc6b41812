"""A fitted model's weights, by the columns and the terms that they belong to."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from quasisecant._data.types import Floats, Indices
from quasisecant._encoder.column import Column, Effects
from quasisecant._encoder.estimator import Encoder, encoding_of
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._encoder.terms import BoundTerm, MainEffect
from quasisecant._files.table import Table
from quasisecant._trainer.linear import class_names, is_multilabel


class Parts(NamedTuple):
    """A model's features, by the columns that they come from."""

    final: Any
    features: NDArray[np.object_]
    names: list[str]
    starts: Indices
    """Each column's first feature, and then the number of features."""
    columns: Sequence[Column | BoundTerm] | None
    """With the terms. None without an `Encoder`, and each feature is then a column."""
    scales: Floats | None = None
    """What the features of LIBSVM text were divided by."""

    def labels(self) -> list[Any]:
        """The class that each score speaks for."""
        return list(class_names(self.final).tolist()[-len(self.final.coef_) :])

    def main_effects(self, weights: Floats) -> list[tuple[int, int, MainEffect]]:
        """Those of all pairs, each after the places of its pair and of its column."""
        return [
            (place, self.names.index(main.axis.column), main)
            for place, part in enumerate(self.columns or ())
            if isinstance(part, BoundTerm)
            for main in part.main_effects(weights[self.starts[place] : self.starts[place + 1]])
        ]

    def importances(self, weights: Floats) -> Floats:
        if self.columns is None:
            return np.abs(weights)
        pairs = zip(self.columns, np.split(weights, self.starts[1:-1]), strict=True)
        variances, mains = [part.variance(own) for part, own in pairs], self.main_effects(weights)
        for place in {column for _, column, _ in mains}:
            if (support := self.columns[place].support) is not None:
                before, after = (self.terms(place, weights, each).effects for each in ([], mains))
                variances[place] += _variance(after, support[1]) - _variance(before, support[1])
        return np.sqrt(np.maximum(variances, 0))

    def means(self, weights: Floats) -> Floats:
        """What each column adds to the score of the average row."""
        if self.columns is None:
            return np.zeros(len(weights))
        pairs = zip(self.columns, np.split(weights, self.starts[1:-1]), strict=True)
        return np.array([column.mean_effect(own) for column, own in pairs])

    def value(self, place: int, table: Table | None, row: int) -> str:
        """A row's cells in a column or a pair, unless they are as long as a text or a vector."""
        if self.columns is None or table is None:
            return ""
        part = self.columns[place]
        if not (isinstance(part, BoundTerm) or part.has_positions):
            return ""
        found = (
            table.cells(at).levels
            for name in part.column_names
            if (at := table.find(name)) is not None
        )
        return ", ".join(levels.texts[levels.codes[row]] for levels in found)

    def terms(
        self, place: int, weights: Floats, mains: Sequence[tuple[int, int, MainEffect]]
    ) -> Effects:
        """A column's own effects, with its part of the pairs' `main_effects`."""
        own = weights[self.starts[place] : self.starts[place + 1]]
        if self.columns is None:
            effects = own if self.scales is None else own / self.scales[place]
            return Effects([self.names[place]], own, effects)
        found, support = self.columns[place].in_own_units(own), self.columns[place].support
        if support is None or not (mine := [main for _, at, main in mains if at == place]):
            return found
        effects = found.effects.copy()
        effects[: len(support[0])] += sum(main.at(support[0]) for main in mine)
        return found._replace(weights=effects, effects=effects)


def _variance(effects: Floats, shares: Floats) -> float:
    deviations = effects[: len(shares)] - np.average(effects[: len(shares)], weights=shares)
    return float(np.average(deviations**2, weights=shares))


def parts_of(model: Any) -> Parts:
    final = final_step(model, 1)
    encoder = model[0] if isinstance(model, Pipeline) and len(model) == 2 else None
    if not isinstance(encoder, Encoder):
        features = feature_names(model, final)
        scales = encoder.scales_ if isinstance(encoder, SparseEncoder) else None
        return Parts(final, features, features.tolist(), np.arange(len(features) + 1), None, scales)
    columns = encoding_of(encoder).parts
    features = np.array([name for column in columns for name in column.reason_names()], object)
    starts = np.cumsum([0, *(column.width for column in columns)])
    return Parts(final, features, [column.name for column in columns], starts, columns)


def final_step(model: Any, top: int) -> Any:
    if not isinstance(top, Integral) or top < 1:
        raise ValueError(f"top must be a whole number above 0, got {top!r}")
    final = model[-1] if isinstance(model, Pipeline) else model
    check_is_fitted(final, "coef_")
    return final


class Strongest(NamedTuple):
    """One class's features, the strongest first. A positive weight speaks for the class."""

    label: Any
    features: NDArray[np.object_]
    weights: Floats


def strongest(model: Any, top: int) -> Iterator[Strongest]:
    """Two classes share one weight a feature, so each gets those in its favour."""
    final = final_step(model, top)
    names, coef = feature_names(model, final), final.coef_
    if len(coef) == 1 and not is_multilabel(final):
        coef = np.maximum([-coef[0], coef[0]], 0)
    for label, weights in zip(class_names(final).tolist(), coef, strict=True):
        order = np.argsort(-np.abs(weights), kind="stable")[:top]
        order = order[weights[order] != 0]
        yield Strongest(label, names[order], weights[order])


def feature_names(model: Any, final: Any) -> NDArray[np.object_]:
    if isinstance(model, Pipeline) and len(model) > 1:
        return np.asarray(model[:-1].get_feature_names_out(), dtype=object)
    numbered = [f"x{column}" for column in range(final.coef_.shape[1])]
    return np.asarray(getattr(final, "feature_names_in_", numbered), dtype=object)
