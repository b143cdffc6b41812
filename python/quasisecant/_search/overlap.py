"""How much more a cross-validated score varies than a score on as many independent rows.

Take two rows in different folds. The first helps to train the model that scores the second, and the
second helps to train the model that scores the first. If they agree by chance, both scores rise, so
the two are correlated. To second order, that correlation counts one part of the variance twice: the
part of a row's score that depends on which training rows were drawn. The variance therefore grows
by the factor

    1 + (variance of a row's prediction over training sets) / (variance of predictions in a class)

It is near 1 for a well-determined model, and near 2 for one that has learned only noise. The folds'
models give the numerator, by the grouped jackknife.
"""

import numpy as np

from quasisecant._data.types import Floats, Indices
from quasisecant._search.search import Search
from quasisecant._trainer.probabilities import probabilities

# The models are compared on at most this many rows. More would cost time, and hardly change a ratio
# that lies between 0 and 1.
_COMPARED_ROWS = 2000


def variance_factor(search: Search) -> float:
    """The factor for the held-out scores of the chosen candidate."""
    folds, data = search.folds, search.data
    if len(folds) < 2:
        return 1.0
    rows, weights = _compared_rows(search)
    # The axes are model, row and class. Unlike scores, probabilities are bounded, so that neither
    # an outlying row nor a class that one fold lacks can decide the result.
    predictions = np.array(
        [
            probabilities(own.subset(rows).scores(trial.fit.model.without(own.thin), 1), False)
            for own, trial in zip(search.data_of_folds, search.chosen.trials, strict=True)
        ]
    )
    # Large data is cut into more folds than it uses, so this may exceed the number of other folds.
    training_folds = sum(len(fold.train) for fold in folds) / sum(len(fold.test) for fold in folds)
    over_training_sets = training_folds * weights @ predictions.var(axis=0, ddof=1).sum(axis=1)
    codes = data.targets.codes[rows]
    within_classes = sum(
        _squared_deviations(predictions[:, codes == code], weights[codes == code])
        for code in np.unique(codes)
    )
    if over_training_sets == 0:
        return 1.0
    # Two rows are correlated only if both are scored.
    scored_fraction = min((len(folds) - 1) / training_folds, 1.0)
    return float(1 + scored_fraction * over_training_sets / max(within_classes, over_training_sets))


def _compared_rows(search: Search) -> tuple[Indices, Floats]:
    """Held-out rows drawn in proportion to their weight, and how often each was drawn."""
    rows, weights = np.concatenate([fold.test for fold in search.folds]), search.data.weights
    chances = None if weights is None else weights[rows] / weights[rows].sum()
    drawn = np.random.default_rng(0).choice(rows, _COMPARED_ROWS, p=chances)
    chosen, counts = np.unique(drawn, return_counts=True)
    return chosen, counts.astype(np.float64)


def _squared_deviations(predictions: Floats, weights: Floats) -> float:
    """Their weighted sum over the rows, as a mean over the models."""
    centre = np.average(predictions.mean(axis=0), axis=0, weights=weights)
    return float(weights @ np.square(predictions - centre).sum(axis=2).mean(axis=0))
