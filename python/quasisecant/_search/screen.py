"""One step of the search for terms on one fold: rank the candidates, add the best, and refit."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from quasisecant._data import matrix
from quasisecant._data.folds import Fold
from quasisecant._data.types import Floats, Indices
from quasisecant._encoder import axes as axes_of
from quasisecant._encoder import evidence
from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import FEWEST_ROWS, Column
from quasisecant._encoder.terms import Axis, CellFinder, Term
from quasisecant._search.held_out import scoring_weights
from quasisecant._search.path import Trial
from quasisecant._search.search import Search
from quasisecant._trainer.fit import fit
from quasisecant._trainer.model import LinearModel
from quasisecant._trainer.probabilities import probabilities
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet

# A gain in the mean log likelihood is negligible below this fraction of the labels' entropy.
NEGLIGIBLE = 1e-3
# The pairs of one round explain much the same residuals, so each gets this fraction of its scale.
_SHRINK = 0.6
# The rows times grids times scores that one round may count. The weaker columns are left out.
_MOST_COUNTED = 1e9
_GRIDS_OF_PAIR = 4
# However few the rows, each pair takes time and memory of its own.
_MOST_COLUMNS = 300
# A pair with less than this fraction of the best one's evidence waits for a later round, so that
# the held-out rows judge it apart from that.
_BESIDE_BEST = 0.05
# A pair keeps those of its coarser grids that have this fraction of the best one's evidence.
_COARSER = 0.5
# The slopes on training rows count as having at least this fraction of the variance of new rows'.
_LEAST_DISPERSION = 0.25
# The solver's tolerance here. These fits are only scored, so it may be loose.
_TOLERANCE = 2e-4


class Columns(NamedTuple):
    """The columns that terms may rest on."""

    columns: Sequence[Column]
    positions: Floats
    """Columns × rows."""
    starts: Sequence[int]
    """The place of each one's first feature."""


class Wanted(NamedTuple):
    most_pairs: int | None = None
    named: Sequence[tuple[str, str]] = ()
    """If there are any, these pairs are taken, and no others."""
    monotone: Collection[str] = ()
    """These columns get no term, which could turn their effect around."""


@dataclass(frozen=True)
class Grown:
    """One fold's model, with the terms that it has found."""

    fold: Fold
    trial: Trial
    data: TrainingSet
    columns: Sequence[Column]
    """Those that terms may rest on, each at its present scale."""
    terms: tuple[Term, ...] = ()

    @property
    def model(self) -> LinearModel:
        return self.trial.fit.model.narrow(None)


def settings_of(search: Search, trial: Trial, data: TrainingSet) -> Settings:
    penalty = search.settings.penalty.widened(data.X.shape[1])
    return replace(search.settings, lam=trial.lam, penalty=penalty)


class Screen:
    """The candidate grids, and the steps that add the best of them to a fold's model."""

    def __init__(self, search: Search, sources: Columns, wanted: Wanted) -> None:
        self._search, self._sources, data = search, sources, search.data
        self._names = [column.name for column in sources.columns]
        weights = scoring_weights(data, search.settings.class_weight)
        weights = np.ones(data.X.shape[0]) if weights is None else weights
        # In these units, the weights of held-out rows add up to their effective number.
        labels = search.chosen.labels
        total = len(labels.codes) if labels.weights is None else labels.weights.sum()
        self._weights, self._counted = weights * labels.effective_rows / total, weights > 0
        self._offers = [
            axes_of.offer(column, positions[self._counted & (column.name not in wanted.monotone)])
            for column, positions in zip(sources.columns, sources.positions, strict=True)
        ]
        self._negligible = NEGLIGIBLE * labels.entropy

    def with_levels(self, grown: Grown) -> Grown:
        """Give each curve and category the scale that suits it, and levels to numbers of codes."""
        derivatives, known = self._derivatives(grown), {term.columns for term in grown.terms}
        offered = (offer.codes for offer in self._offers)
        grids = [(axis,) for axis in offered if axis and (axis.column,) not in known]
        gains, scales = self._evidence(grown, grids, derivatives)
        chosen = np.flatnonzero(gains > evidence.LEAST)
        terms = [self._term([grids[place]], [scales[place]]) for place in chosen]
        total, factors = gains[chosen].sum(), {}
        for place, column in enumerate(grown.columns):
            if isinstance(column, Category) or column.is_curved:
                gain, factor = self._best_factor(grown, place, derivatives)
                if gain > evidence.LEAST:
                    total, factors[place] = total + gain, factor
        return self._refitted(grown, terms, factors) if self._matters(total, grown) else grown

    def _best_factor(self, grown: Grown, place: int, derivatives: Floats) -> tuple[float, float]:
        """What a column's features are best multiplied by, after the evidence that this gains."""
        column: Any = grown.columns[place]
        positions = self._sources.positions[place, grown.fold.train]
        first = self._sources.starts[place]
        weights = grown.model.coef[:, first : first + _scaled_width(column)].T
        if isinstance(column, Category):
            scale, of_column = column.scale, partial(evidence.of_levels, positions)
            effects = scale * weights[np.nan_to_num(positions).astype(np.intp)]
        else:
            X = column.curve.features(positions, column.curve.steps)
            scale, effects = column.curve.rise, X @ weights
            of_column = partial(evidence.of_features, X / scale)
        # To first order, these are the slopes of a model that lacks the column.
        without = derivatives.copy()
        without[..., 0] += without[..., 1] * effects
        precisions = np.append(evidence.PRECISIONS, self._precision(grown) / scale**2)
        *others, present = of_column(without, precisions)
        factor = np.sqrt(precisions[-1] / precisions[np.argmax(others)])
        return max(others) - present, float(f"{factor:.3g}")

    def with_lam(self, grown: Grown, factor: float) -> Grown:
        trial = replace(grown.trial, lam=float(f"{factor * grown.trial.lam:.3g}"))
        return self._refitted(replace(grown, trial=trial))

    def _matters(self, gain: float, grown: Grown) -> bool:
        return bool(gain > self._negligible * self._weights[grown.fold.train].sum())

    def with_pairs(self, grown: Grown, count: int) -> Grown:
        known = {term.columns for term in grown.terms}
        pairs = [
            (a, b)
            for a, b in combinations(self._strongest(grown), 2)
            if (self._names[a], self._names[b]) not in known
        ]
        gains, make = self._of_pairs(grown, pairs)
        # Among n candidates, chance alone gives one a Bayes factor of about n.
        least = max(evidence.LEAST, np.log(len(pairs) or 1), _BESIDE_BEST * gains.max(initial=0))
        chosen = [i for i in np.argsort(-gains)[:count] if gains[i] > least]
        if not self._matters(gains[chosen].sum(), grown):
            return grown
        return self._refitted(grown, [make(i, _SHRINK) for i in chosen])

    def with_named(self, grown: Grown, named: Sequence[tuple[str, str]]) -> Grown:
        pairs = [(self._names.index(a), self._names.index(b)) for a, b in named]
        make = self._of_pairs(grown, pairs)[1]
        return self._refitted(grown, [make(i, 1.0) for i in range(len(pairs))])

    def _of_pairs(
        self, grown: Grown, pairs: Sequence[tuple[int, int]]
    ) -> tuple[Floats, Callable[[int, float], Term]]:
        """The evidence for each pair, and what makes a term of the one at some place."""
        offers = [(self._offers[a], self._offers[b]) for a, b in pairs]
        nested = [axes_of.grids_of_pair(*pair) for pair in offers]
        by_pair = [own + axes_of.grids_of_codes(*p) for own, p in zip(nested, offers, strict=True)]
        grids = [grid for own in by_pair for grid in own]
        gains, scales = self._evidence(grown, grids, self._derivatives(grown))
        starts = np.cumsum([0, *map(len, by_pair)])

        def make(pair: int, factor: float) -> Term:
            """With its best grid, and the coarser ones that have evidence too."""
            finest = starts[pair] + gains[starts[pair] : starts[pair + 1]].argmax()
            is_nested = finest - starts[pair] < len(nested[pair])
            coarser = range(starts[pair], finest) if is_nested else ()
            kept = [*(i for i in coarser if gains[i] > _COARSER * gains[finest]), finest]
            return self._term([grids[i] for i in kept], factor * scales[kept])

        return np.maximum.reduceat(gains, starts[:-1]) if pairs else np.zeros(0), make

    def _strongest(self, grown: Grown) -> Indices:
        """The places of as many columns as can be counted, by how far they move the scores."""
        coef, columns, starts = grown.model.coef, grown.columns, self._sources.starts
        cost = _GRIDS_OF_PAIR * len(grown.fold.train) * len(coef)
        varying = np.flatnonzero([len(offer.nested[-1].points) > 0 for offer in self._offers])
        if len(varying) <= (most := min(int(np.sqrt(2 * _MOST_COUNTED / cost)), _MOST_COLUMNS)):
            return varying
        sizes = [
            sum(
                columns[i].variance(own)
                for own in coef[:, starts[i] : starts[i] + columns[i].width]
            )
            for i in varying.tolist()
        ]
        return np.sort(varying[np.argsort(sizes)[-most:]])

    def _derivatives(self, grown: Grown) -> Floats:
        """Training rows × scores × 2: the slope and the curvature of the log likelihood."""
        rows, data = grown.fold.train, grown.data
        scores = data.scores(grown.trial.fit.model, self._search.settings.threads)[rows]
        chances = probabilities(scores, multilabel=False)
        classes = chances.shape[1]
        slopes = np.eye(classes)[data.targets.codes[rows]] - chances
        curvatures = chances * (1 - chances)
        # The model has seen these rows, so their slopes are smaller than those of new rows.
        weights = self._weights[rows, None]
        dispersion = np.sum(weights * slopes**2) / np.sum(weights * curvatures)
        slopes /= np.sqrt(np.clip(dispersion, _LEAST_DISPERSION, 1))
        both = np.stack([slopes, curvatures], axis=-1) * self._weights[rows, None, None]
        return np.asarray(both[:, 1:] if classes == 2 else both)

    def _precision(self, grown: Grown) -> float:
        """That of the prior which λ puts on each weight."""
        return float(2 * grown.trial.lam * self._weights[grown.fold.train].sum())

    def _evidence(
        self, grown: Grown, grids: Sequence[tuple[Axis, ...]], derivatives: Floats
    ) -> tuple[Floats, Floats]:
        """Each grid's largest log Bayes factor, and the scale that gives its weights that prior."""
        places = {axis: i for i, axis in enumerate({axis: None for own in grids for axis in own})}
        positions = self._sources.positions[:, grown.fold.train]
        codes = axes_of.codes_of(list(places), self._names, positions)
        sides = [(places[own[0]], places[own[-1]]) for own in grids]
        are_pairs = any(first != second for first, second in sides)
        of_grids = evidence.of_interactions if are_pairs else evidence.of_grids
        gains = of_grids(codes, sides, derivatives, threads=self._search.settings.threads)
        precisions = evidence.PRECISIONS[gains.argmax(axis=1)]
        return gains.max(axis=1), np.sqrt(self._precision(grown) / precisions)

    def _term(self, grids: Sequence[tuple[Axis, ...]], scales: Any) -> Term:
        """Which cells have rows does not depend on the labels, so all rows may tell."""
        names = [axis.column for axis in grids[0]]
        positions = self._sources.positions[list(map(self._names.index, names))][:, self._counted]
        weights = self._weights[self._counted]
        return Term(
            [
                axes_of.filled(own, axes_of.codes_of(own, names, positions), weights, scale)
                for own, scale in zip(grids, scales, strict=True)
            ]
        )

    def _refitted(
        self, grown: Grown, terms: Sequence[Term] = (), factors: Mapping[int, float] = {}
    ) -> Grown:
        """With these terms too, and with the columns at these places rescaled."""
        data, columns, by_feature = grown.data, list(grown.columns), np.ones(grown.data.X.shape[1])
        for place, factor in factors.items():
            first = self._sources.starts[place]
            by_feature[first : first + _scaled_width(columns[place])] = factor
            columns[place] = columns[place].rescaled(factor)
        X = matrix.with_scaled_columns(data.X, by_feature) if factors else data.X
        thin = data.thin
        if terms:
            added = CellFinder(terms, self._names).matrix(self._sources.positions, X.dtype)
            rows = np.bincount(added[self._counted].indices, minlength=added.shape[1])
            new = X.shape[1] + np.flatnonzero(rows == FEWEST_ROWS)
            thin = new if thin is None else np.append(thin, new)
            X = sparse.hstack([matrix.as_sparse(X), added], "csr")
        if X is not data.X:
            data = replace(TrainingSet.of(X, data.targets, data.weights, None), thin=thin)
        start = replace(grown.model, coef=grown.model.coef / by_feature).widened(X.shape[1])
        settings = replace(settings_of(self._search, grown.trial, data), tol=_TOLERANCE)
        fitted = fit(data.restricted(grown.fold.train), settings, start)
        scores = data.scores_as_new(fitted.model, settings.threads)[grown.fold.test]
        trial = replace(grown.trial, fit=fitted, held_out=scores)
        return Grown(grown.fold, trial, data, columns, (*grown.terms, *terms))


def _scaled_width(column: Any) -> int:
    """The number of a column's first features that `Column.rescaled` changes."""
    return int(column.curve.steps if column.is_curved else column.width)
