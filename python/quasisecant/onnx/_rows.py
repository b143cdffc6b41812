"""Rows on which to check a graph: the user's sample, and more that reach what the steps learned."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx.helper import tensor_dtype_to_np_dtype
from skl2onnx.common.data_types import guess_proto_type

from quasisecant._data import matrix
from quasisecant.onnx._inputs import Input, is_declaration, readers

# The most rows of the sample, and the number of derived ones.
_ROWS = 200
_TERMS_A_TEXT = 6


class Rows(NamedTuple):
    feeds: dict[str, NDArray[Any]]
    """As the graph takes them."""
    X: Any
    """As the model does."""
    unrounded: Any
    """The same, with the digits that float32 takes from rows that were derived without a sample."""


def of(steps: list[Any], inputs: list[Input], X: Any) -> Rows:
    """A derived row has a text from a vocabulary, a known category, or a value of the sample."""
    widths = [_width(each, steps[0]) for each in inputs]
    names = [each.name for each in inputs] if max(widths) == 1 else [None] * sum(widths)
    dtypes = np.repeat(
        [tensor_dtype_to_np_dtype(guess_proto_type(each.type)) for each in inputs], widths
    )
    rng, columns, unrounded = np.random.default_rng(0), [], []
    for sample, dtype, (own, place) in zip(
        _sample(X, inputs, len(names)), dtypes, readers(steps, names), strict=True
    ):
        derived = _derived(own, place, sample, dtype, rng)
        columns.append(np.concatenate([sample.astype(dtype), derived.astype(dtype)]))
        unrounded.append(derived if dtype.kind == "f" and not len(sample) else columns[-1])
    blocks = np.split(np.arange(len(columns)), np.cumsum(widths)[:-1])
    feeds = {
        each.name: np.column_stack([columns[i] for i in block])
        if len(each.type.shape) > 1
        else columns[block[0]]
        for each, block in zip(inputs, blocks, strict=True)
    }
    return Rows(feeds, *(_for_model(steps[0], names, each) for each in (columns, unrounded)))


def _width(each: Input, first: Any) -> int:
    shape = each.type.shape
    return 1 if len(shape) < 2 else int(shape[1] or getattr(first, "n_features_in_", 1))


def _sample(X: Any, inputs: list[Input], count: int) -> list[NDArray[Any]]:
    if X is None or is_declaration(X):
        return [np.empty(0)] * count
    if names := {str(name): name for name in matrix.header(X)}:
        return [np.asarray(X[names[each.name]])[:_ROWS] for each in inputs]
    rows = X.tocsr()[:_ROWS].toarray() if matrix.is_sparse(X) else np.asarray(X[:_ROWS])
    return list(rows.reshape(len(rows), count).T)


def _derived(
    steps: list[Any], place: int, sample: NDArray[Any], dtype: Any, rng: np.random.Generator
) -> NDArray[Any]:
    for step in steps:
        if terms := list(getattr(step, "vocabulary_", ())):
            # Each text has a term twice, a capital and punctuation.
            picks = np.array(terms, object)[rng.integers(len(terms), size=(_ROWS, _TERMS_A_TEXT))]
            return np.array(
                [f"{each[0].capitalize()}, {' '.join(each)}." for each in picks], object
            )
        if hasattr(step, "categories_") and place < len(step.categories_):
            return np.resize(rng.permutation(step.categories_[place]), _ROWS)
    if len(sample) > 1 or dtype.kind == "O":
        return rng.choice(sample if len(sample) else np.array([""], object), _ROWS)
    if len(sample):
        return np.asarray(sample * rng.uniform(0.5, 1.5, _ROWS))
    # Positive values suit any step. One that centres the columns, after any imputer, tells where
    # they lie.
    first = next((step for step in steps if not hasattr(step, "statistics_")), None)
    if (centre := _learned(first, ("mean_", "data_min_", "center_"), place)) is None:
        return rng.uniform(0.1, 3, _ROWS)
    size = _learned(first, ("data_range_", "scale_"), place) or 1.0
    # Columns that cancel have huge scores when drawn apart, which would hide any rounding. Near
    # the centre the scores are like those of real rows.
    reach = np.minimum(np.geomspace(1e-6, 1e6, _ROWS), 1)
    return np.asarray(centre + size * reach * rng.random(_ROWS))


def _learned(step: Any, names: tuple[str, ...], place: int) -> float | None:
    """A column's entry in the first of these attributes that the step has."""
    for name in names:
        if np.ndim(values := getattr(step, name, 0.0)) == 1 and place < np.size(values):
            return float(np.asarray(values)[place])
    return None


def _for_model(first: Any, names: list[Any], columns: list[NDArray[Any]]) -> Any:
    """Floats are widened, so that the model's own answer has no rounding of float32 in it."""
    columns = [each.astype(np.float64) if each.dtype.kind == "f" else each for each in columns]
    if hasattr(first, "vocabulary_"):
        return columns[0]
    if not hasattr(first, "feature_names_in_"):
        return np.column_stack(columns)
    fitted = list(first.feature_names_in_)
    by_name = dict(zip(names if set(names) <= set(fitted) else fitted, columns, strict=True))
    return import_module("pandas" if find_spec("pandas") else "polars").DataFrame(by_name)
