"""How much more a cross-validated score varies than one of as many independent rows.

Each of two rows in different folds helps to train the model that scores the other, so the luck of
the pair counts twice. The rows' own spread shows it once. What is missing is the share of that
spread which comes from the draw of the training rows. It is near 0 for a well-determined model, and
near 1 for one that has learned only noise. The folds' models give it by the grouped jackknife.
"""

import numpy as np

from quasisecant._data.types import Floats
from quasisecant._search.search import Search

# The models are compared on about this many rows.
_COMPARED_ROWS = 2000
_TINY = np.finfo(float).tiny


def variance_factor(search: Search) -> float:
    """From 1 to 2, for the held-out scores of the chosen candidate."""
    folds, weights = search.folds, search.data.weights
    if len(folds) < 2:
        return 1.0
    rows = np.concatenate([fold.test for fold in folds])
    rows = rows if weights is None else rows[weights[rows] > 0]
    rows = rows[:: len(rows) // _COMPARED_ROWS + 1]
    scores = np.array(
        [
            data.subset(rows).scores(trial.fit.model, threads=1).reshape(len(rows), -1)
            for data, trial in zip(search.data_of_folds, search.chosen.trials, strict=True)
        ]
    )
    if scores.shape[2] > 1:  # A shift of all classes' scores changes no answer.
        scores -= scores.mean(axis=2, keepdims=True)

    # Large data is cut into more folds than it uses. Only rows that are also scored count twice.
    training_folds = sum(len(fold.train) for fold in folds) / sum(len(fold.test) for fold in folds)
    scored_share = min((len(folds) - 1) / training_folds, 1.0)
    from_training = training_folds * scores.var(axis=0, ddof=1).sum()
    codes = search.data.targets.codes[rows]
    spread = sum(_spread(scores[:, codes == code]) for code in np.unique(codes))
    return float(1 + scored_share * from_training / max(spread, from_training, _TINY))


def _spread(scores: Floats) -> float:
    """One model's sum of squared deviations, on average. The axes are model, row and class."""
    return float(scores.shape[1] * scores.var(axis=(0, 1)).sum())
