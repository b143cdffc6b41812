"""`Encoder`, and the passage between its attributes and an encoding."""

import os
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from quasisecant import _migrations
from quasisecant._data.matrix import is_sparse
from quasisecant._encoder import wording
from quasisecant._encoder.column import Notes
from quasisecant._encoder.encoding import Encoding, learn
from quasisecant._encoder.request import Request, named_pairs, plain
from quasisecant._files.frames import table_of
from quasisecant._files.table import Table

Names = str | Iterable[str]


class _MayBeAbsent(list[str]):
    """The columns that a stored model ignores. They include its target, which X often lacks."""


class Encoder(TransformerMixin, BaseEstimator):
    """Turns the columns of a table into features, as the command line does.

    It takes a pandas, polars or Arrow frame, or a list of dicts. It finds numbers, categories,
    texts, vectors and dates by itself, and leaves out ids. `transform` finds columns by name, and
    passes over any others.

    Parameters
    ----------
    text, category, number : list of str, default=()
        Columns to read as such, whatever they hold.
    ignore : list of str, default=()
        Columns to leave out.
    embed : str, path or None, default=None
        A sentence-transformers model, by its name on the hub or as a folder. Texts then become its
        embeddings, and not TF-IDF. It needs the extra "embed".
    embed_prefix : str, default=""
        It goes before each text that is embedded, as "query: " must for the E5 models.
    embed_length : int or None, default=None
        The tokens to read of each text. None is the embedder's own limit.
    curves : bool, default=False
        Whether each number, and a date's trend, becomes a piecewise linear curve with knots at
        quantiles, and not a straight line.
    date_format : str or None, default=None
        A format of ``strptime``, such as "%Y%m%d". Each column whose cells are in it holds dates.
    min_frequency : int or None, default=None
        The levels of a category that have fewer rows share one feature, and so do new ones. None
        is 2, so that no single row's value is kept. A column without such a level is left out.
    pairs : list of (str, str), default=()
        Pairs of numbers, dates or categories that interact. Each gets a feature for every cell of
        its two columns' bins or levels. `train` finds such pairs from the labels.

    Attributes
    ----------
    kinds_ : dict
        For each column, how it is read, in words. A loaded encoder lacks it.
    feature_names_in_, n_features_in_
        The columns that `fit` saw.
    """

    kinds_: dict[str, str]
    feature_names_in_: NDArray[np.object_]
    n_features_in_: int
    _encoding: Encoding

    def __init__(
        self,
        *,
        text: Names = (),
        category: Names = (),
        ignore: Names = (),
        embed: str | os.PathLike[str] | None = None,
        number: Names = (),
        curves: bool = False,
        date_format: str | None = None,
        embed_prefix: str = "",
        embed_length: int | None = None,
        min_frequency: int | None = None,
        pairs: Iterable[tuple[str, str]] = (),
    ) -> None:
        self.text = text
        self.category = category
        self.ignore = ignore
        self.embed = embed
        self.number = number
        self.curves = curves
        self.date_format = date_format
        self.embed_prefix = embed_prefix
        self.embed_length = embed_length
        self.min_frequency = min_frequency
        self.pairs = pairs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind and scale. Of y, only its name is kept, for `evaluate`."""
        table = table_of(X)
        if not (len(table) and table.names):
            raise ValueError("the table has no rows or no columns")
        encoding, readings = learn(table, np.ones(len(table), bool), self._request(table))
        encoding.target = name if isinstance(name := getattr(y, "name", ""), str) else ""
        _set_encoding(self, encoding)
        self.kinds_ = dict(wording.describe(table, readings))
        return self

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        table = table_of(X)  # It keeps the cells that `fit` has parsed.
        return self._features(self.fit(table, y, **params)._encoding, table)

    def transform(self, X: Any) -> Any:
        """An array, or a CSR matrix if most features are 0. It is float32 if there are vectors."""
        encoding, table = encoding_of(self), table_of(X)
        if not (encoding.header or set(table.names) <= set(encoding.names)):
            encoding.name_by_position(table)
        return self._features(encoding, table)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Such as "age", "colour=red", "review: very good" and "created: weekday=Sat"."""
        parts = encoding_of(self).parts
        return np.array([name for each in parts for name in each.feature_names()], dtype=object)

    def _features(self, encoding: Encoding, table: Table) -> Any:
        features = encoding.transform(table, notes := Notes())
        notes.warn()
        # scikit-learn keeps the choice of `set_output` there, and cannot frame a sparse matrix.
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        framed = (chosen or get_config()["transform_output"]) != "default"
        return features.toarray() if framed and is_sparse(features) else features

    def _request(self, table: Table) -> Request:
        text, category, ignore = (_names(self, key) for key in ("text", "category", "ignore"))
        if isinstance(self.ignore, _MayBeAbsent):
            ignore = [name for name in ignore if table.find(name) is not None]
        if not isinstance(self.embed, str | os.PathLike | None):
            raise ValueError(f"embed must be a model's name or folder, got {self.embed!r}")
        embed = None if self.embed is None else os.fspath(self.embed)
        return Request(
            text,
            category,
            ignore,
            embed,
            _names(self, "number"),
            self.date_format,
            self.embed_prefix,
            plain(self.embed_length),
            plain(self.curves),
            plain(self.min_frequency),
            named_pairs(self.pairs),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_migrations.encoder_state(state))  # type: ignore[no-untyped-call]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_encoding")

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        inputs = tags.input_tags
        inputs.two_d_array, inputs.dict = False, True
        inputs.allow_nan = inputs.categorical = inputs.string = True
        return tags


def _names(encoder: Encoder, parameter: str) -> list[str]:
    given = getattr(encoder, parameter)
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Iterable):
        raise ValueError(f"{parameter} must be a list of column names, got {given!r}")
    return [str(name) for name in given]


def _set_encoding(encoder: Encoder, encoding: Encoding) -> None:
    encoder._encoding = encoding
    encoder.feature_names_in_ = np.array(encoding.names, dtype=object)
    encoder.n_features_in_ = len(encoding.names)


def encoding_of(encoder: Encoder) -> Encoding:
    if not encoder.__sklearn_is_fitted__():
        check_is_fitted(encoder)
    return encoder._encoding


def encoder_of(encoding: Encoding) -> Encoder:
    """A fitted encoder, whose parameters would read the same columns in the same way again."""
    request = encoding.request
    encoder = Encoder(
        text=request.text or (),
        category=request.category or (),
        ignore=_MayBeAbsent(request.ignore) if request.ignore else (),
        embed=request.embed,
        number=request.number or (),
        curves=request.curves,
        date_format=request.date_format,
        embed_prefix=request.embed_prefix,
        embed_length=request.embed_length,
        min_frequency=request.min_frequency,
        pairs=request.pairs or (),
    )
    _set_encoding(encoder, encoding)
    return encoder
