"""Which models can become a query, and the query of one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from quasisecant._data.missing import MISSING_TEXTS
from quasisecant._encoder.encoding import Encoding
from quasisecant._encoder.estimator import Encoder, encoding_of
from quasisecant._files.output import after_kept
from quasisecant._files.spelling import brief
from quasisecant._sql import outputs, scores
from quasisecant._sql.dialects import DIALECTS
from quasisecant._sql.steps import Steps, cell
from quasisecant._trainer.linear import LinearClassifier, require_own_predictions

# A query spells out each weight in about 30 bytes, and databases plan slowly beyond this many.
MOST_WEIGHTS = 300_000
# A curve's weight costs a database about as much to plan as this many in a look-up.
_COST_IN_CURVE = 10


def query_of(model: Any, table: Sequence[str], dialect: str, keep: Sequence[str]) -> str:
    if dialect not in DIALECTS:
        raise ValueError(f"the dialect must be one of {list(DIALECTS)}, got {dialect!r}")
    if not (1 <= len(table) <= 3 and all(isinstance(part, str) and part for part in table)):
        raise ValueError(f"the table must be a name, after at most two others, got {table!r}")
    encoding, classifier = _steps_of(model)
    weighted = _weighted(encoding, classifier)
    _require_fit_for_query(weighted)

    kept = {name: f"kept{i}" for i, name in enumerate(dict.fromkeys(keep))}
    reading = DIALECTS[dialect]._replace(marks=sorted({*MISSING_TEXTS, *encoding.missing}))
    cells = scores.cells(weighted, reading)
    steps = Steps(table, {own: cell(name) for name, own in kept.items()} | cells, reading)
    scores.add_steps(steps, weighted)
    return steps.query(after_kept(kept, outputs.add_steps(steps, classifier)))


def _steps_of(model: Any) -> tuple[Encoding, LinearClassifier]:
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    if not (
        len(steps) == 2 and type(steps[0]) is Encoder and isinstance(steps[1], LinearClassifier)
    ):
        kinds = " and ".join(type(step).__name__ for step in steps)
        raise ValueError(
            "a query needs a model of a table: a pipeline of an Encoder and a quasisecant "
            f"classifier, as train gives it. This is {kinds}."
        )
    check_is_fitted(steps[1], "coef_")
    require_own_predictions(steps[1], "a query")
    if (encoding := encoding_of(steps[0])).width != steps[1].coef_.shape[1]:
        raise ValueError(f"{encoding.width} features meet {steps[1].coef_.shape[1]} weights")
    return encoding, steps[1]


def _weighted(encoding: Encoding, classifier: LinearClassifier) -> scores.Weighted:
    """Without the columns and grids that have no weight."""
    grids, coef = [grid for term in encoding.terms for grid in term.grids], classifier.coef_
    widths = [*(column.width for column in encoding.columns), *(len(grid.cells) for grid in grids)]
    blocks, unused = np.split(coef, np.cumsum(widths)[:-1], axis=1), encoding.without_weight(coef)
    by_column = zip(encoding.columns, blocks, strict=False)
    by_grid = zip(grids, blocks[len(encoding.columns) :], strict=True)
    return scores.Weighted(
        [(column, weights) for column, weights in by_column if column.name not in unused],
        [(grid, weights) for grid, weights in by_grid if weights.any()],
        classifier.intercept_,
    )


def _require_fit_for_query(model: scores.Weighted) -> None:
    if unfit := [column.name for column, _ in model.columns if not column.has_positions]:
        raise ValueError(
            f"a query cannot read texts or vectors, and the model rests on {brief(unfit)}. "
            "Train with --ignore or --category for such a column."
        )
    sizes = Counter[str]()
    for column, weights in model.columns:
        cost = _COST_IN_CURVE if column.is_curved else 1
        sizes[column.name] += cost * weights[:, weights.any(axis=0)].size
    for grid, weights in model.grids:
        name = " × ".join(axis.column for axis in grid.axes)
        sizes[name] += weights[:, weights.any(axis=0)].size
    if sizes.total() > MOST_WEIGHTS:
        largest = [name for name, _ in sizes.most_common(3)]
        raise ValueError(
            f"the model is {sizes.total() / MOST_WEIGHTS:.2f} times too large for a query. Its "
            f"largest parts are {brief(largest)}. Train with a larger --min-frequency, with fewer "
            "--pairs, or with --l1-ratio."
        )
