"""What the user passed to a search, kept as it came for the splitter and the scorer."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.multiclass import type_of_target

from quasisecant._data.folds import Fold, folds_of_originals, make_folds
from quasisecant._data.repeats import column_sizes, originals_in, row_keys
from quasisecant._data.targets import Targets
from quasisecant._data.threads import thread_count
from quasisecant._data.types import FeatureNames, Indices
from quasisecant._trainer.training_set import TrainingSet


@dataclass(frozen=True)
class Inputs:
    """The rows in the user's own containers, and the keywords that go with them."""

    X: Any
    y: Any
    targets: Targets
    names: FeatureNames = None
    for_splitter: dict[str, Any] = field(default_factory=dict)
    for_scorer: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def labels(self) -> Any:
        """The user's y or, if scikit-learn cannot read that as classes, the same in an array."""
        if isinstance(self.y, Targets):
            return self.targets.labels
        try:
            kind = type_of_target(self.y)
            if self.targets.multilabel:
                sparse.csr_array(self.y)  # Metrics do this, which fails for some dtypes.
        except (TypeError, ValueError):
            return self.targets.labels
        readable = kind in ("binary", "multiclass", "multilabel-indicator")
        return self.y if readable else self.targets.labels

    def originals(self, cv: Any, data: TrainingSet, n_jobs: int | None) -> Indices | None:
        """A number for each row, which only its copies share.

        None if no row has a copy, or if the user's splitter or groups decide the folds.
        """
        if not isinstance(cv, Integral) or self.for_splitter.get("groups") is not None:
            return None
        keys = row_keys(data.solved, thread_count(n_jobs), column_sizes(data.solved))
        if np.diff(np.sort(keys)).all():
            return None
        codes: Any = self.targets.codes
        if self.targets.multilabel:
            codes = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
        counted = np.ones(len(keys), bool) if data.weights is None else data.weights > 0
        originals = originals_in(data.solved, keys, codes, counted)
        return originals if originals.max() + 1 < len(keys) else None

    def folds(self, cv: Any, originals: Indices | None) -> list[Fold]:
        """A splitter gets the user's own X and y."""
        if originals is not None:
            return folds_of_originals(cv, self.targets.labels, originals)
        if hasattr(cv, "split") and not isinstance(cv, str):
            X, y = indexable(self.X, self.labels)
        else:
            X, y = self.targets.codes, self.targets.labels
        return make_folds(cv, X, y, **self.for_splitter)

    def subset(self, rows: Indices) -> Self:
        """These rows. A keyword that does not have one entry a row is passed on whole."""

        def of_rows(keywords: dict[str, Any]) -> dict[str, Any]:
            return {
                name: _take(value, rows) if _length(value) == len(self.targets.codes) else value
                for name, value in keywords.items()
            }

        return replace(
            self,
            X=_take(self.X, rows),
            y=_take(self.labels, rows),
            targets=self.targets.take(rows),
            for_splitter=of_rows(self.for_splitter),
            for_scorer=of_rows(self.for_scorer),
        )


def _length(value: Any) -> int | None:
    if hasattr(value, "shape"):
        return int(value.shape[0]) if value.shape else None
    if isinstance(value, str | dict | set | frozenset):
        return None
    if hasattr(value, "__len__"):
        return len(value)
    return _length(np.asarray(value)) if hasattr(value, "__array__") else None


def _take(values: Any, rows: Indices) -> Any:
    if type(values).__module__.startswith("pyarrow"):  # scikit-learn 1.6 cannot index these.
        return values.take(rows)
    # Despite its underscore, this function is part of scikit-learn's documented interface.
    return _safe_indexing(indexable(values)[0], rows)
