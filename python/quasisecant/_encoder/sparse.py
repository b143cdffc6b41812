"""The preprocessing of LIBSVM text."""

from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from quasisecant._data import matrix
from quasisecant._data.scale import largest_usual_sizes
from quasisecant._data.types import Floats
from quasisecant._encoder.column import Notes

# Where training had extreme cells, no feature is larger than this.
_LARGEST = 4.0


class SparseEncoding(msgspec.Struct, tag_field="kind", tag="libsvm", omit_defaults=True):
    """A `SparseEncoder` in a model file."""

    index_base: Literal[0, 1]
    indices: list[Annotated[int, msgspec.Meta(ge=0, lt=2**62)]]
    scales: list[Annotated[float, msgspec.Meta(gt=0)]]
    largest: Annotated[float, msgspec.Meta(gt=0)] | None = None

    def __post_init__(self) -> None:
        ascending = (np.diff(self.indices, prepend=self.index_base - 1) > 0).all()
        if not ascending or len(self.scales) != len(self.indices):
            raise ValueError("its indices do not ascend from the base, each with a scale")

    @property
    def width(self) -> int:
        return len(self.indices)


class SparseEncoder(TransformerMixin, BaseEstimator):
    """Keeps the columns that training saw, and divides each by its largest size there.

    An extreme cell sets no scale. If training had one, features are clipped to ± `largest_`.

    Column j of a matrix is index j + `index_base` of a LIBSVM file.
    """

    columns_: NDArray[np.int64]
    scales_: Floats
    largest_: float | None = None

    def __init__(self, index_base: Literal[0, 1] = 1) -> None:
        self.index_base = index_base

    def fit(self, X: Any, y: Any = None) -> Self:
        X = matrix.as_sparse(matrix.checked(X))
        return self.fit_sample(X, *largest_sizes(X.indices, X.data))

    def fit_sample(self, X: Any, columns: NDArray[Any], sizes: Floats) -> Self:
        """From a sparse sample, and the `largest_sizes` of all rows."""
        usual = largest_usual_sizes(np.searchsorted(columns, X.indices), X.data, sizes)
        self.columns_, self.scales_ = columns.astype(np.int64), np.where(usual > 0, usual, 1.0)
        self.largest_ = _LARGEST if (usual < sizes).any() else None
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
    values = X.data[seen] / encoder.scales_[places]
    if encoder.largest_ is not None:
        values = values.clip(-encoder.largest_, encoder.largest_)
    return sparse.csr_array((values, places, starts), (X.shape[0], width))


def stored(encoder: SparseEncoder) -> SparseEncoding:
    indices = encoder.columns_ + encoder.index_base
    return SparseEncoding(
        encoder.index_base, indices.tolist(), encoder.scales_.tolist(), encoder.largest_
    )


def restored(encoding: SparseEncoding) -> SparseEncoder:
    encoder = SparseEncoder(encoding.index_base)
    encoder.columns_ = np.array(encoding.indices, np.int64) - encoding.index_base
    encoder.scales_ = np.array(encoding.scales, np.float64)
    encoder.largest_ = encoding.largest
    return encoder
