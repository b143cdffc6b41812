"""The preprocessing of LIBSVM text."""

from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from quasisecant._data import matrix
from quasisecant._data.types import Floats
from quasisecant._encoder.column import Notes


class SparseEncoding(msgspec.Struct, tag_field="kind", tag="libsvm"):
    """A `SparseEncoder` in a model file."""

    index_base: Literal[0, 1]
    indices: list[Annotated[int, msgspec.Meta(ge=0, lt=2**62)]]
    scales: list[Annotated[float, msgspec.Meta(gt=0)]]

    def __post_init__(self) -> None:
        ascending = (np.diff(self.indices, prepend=self.index_base - 1) > 0).all()
        if not ascending or len(self.scales) != len(self.indices):
            raise ValueError("its indices do not ascend from the base, each with a scale")

    @property
    def width(self) -> int:
        return len(self.indices)


class SparseEncoder(TransformerMixin, BaseEstimator):
    """Keeps the columns that training saw, and divides each by its largest size there.

    Column j of a matrix is index j + `index_base` of a LIBSVM file.
    """

    columns_: NDArray[np.int64]
    scales_: Floats

    def __init__(self, index_base: Literal[0, 1] = 1) -> None:
        self.index_base = index_base

    def fit(self, X: Any, y: Any = None) -> Self:
        X = matrix.as_sparse(matrix.checked(X))
        columns, sizes = largest_sizes(X.indices, X.data)
        self.columns_, self.scales_ = columns.astype(np.int64), np.where(sizes > 0, sizes, 1.0)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        X = transform(self, X, notes := Notes())
        notes.warn()
        return X

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return np.array([f"index {i}" for i in self.columns_ + self.index_base], dtype=object)


def largest_sizes(columns: NDArray[Any], values: Floats) -> tuple[NDArray[Any], Floats]:
    """The distinct columns of some entries, and the size of the largest in each."""
    distinct, places = np.unique(columns, return_inverse=True)
    sizes = np.zeros(len(distinct))
    np.maximum.at(sizes, places, np.abs(values))
    return distinct, sizes


def transform(encoder: SparseEncoder, X: Any, notes: Notes) -> Any:
    X, width = matrix.as_sparse(matrix.checked(X)), len(encoder.columns_)
    places = np.searchsorted(encoder.columns_, X.indices).clip(max=width - 1)
    if not (seen := encoder.columns_[places] == X.indices).all():
        notes.say("entries in columns that training never saw are ignored")
    places, starts = places[seen], np.append(0, np.cumsum(seen))[X.indptr]
    entries = X.data[seen] / encoder.scales_[places], places, starts
    return sparse.csr_array(entries, (X.shape[0], width))


def stored(encoder: SparseEncoder) -> SparseEncoding:
    indices = encoder.columns_ + encoder.index_base
    return SparseEncoding(encoder.index_base, indices.tolist(), encoder.scales_.tolist())


def restored(encoding: SparseEncoding) -> SparseEncoder:
    encoder = SparseEncoder(encoding.index_base)
    encoder.columns_ = np.array(encoding.indices, np.int64) - encoding.index_base
    encoder.scales_ = np.array(encoding.scales, np.float64)
    return encoder
