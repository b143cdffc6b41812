"""What every fitted linear classifier of the package can do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from quasisecant import _matrix
from quasisecant._threads import thread_count


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """Scores and predictions from ``coef_``, ``intercept_`` and ``classes_``."""

    coef_: NDArray[np.float64]
    intercept_: NDArray[np.float64]
    classes_: NDArray[Any]
    n_features_in_: int
    n_jobs: int | None
    _multilabel: bool = False

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The scores: of shape (rows,) for two classes, and else (rows, classes).

        Of two classes, a score above 0 predicts ``classes_[1]``.
        """
        check_is_fitted(self, "coef_")
        scores = _matrix.scores(_matrix.checked(X, self), self._model(), thread_count(self.n_jobs))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row or, for a multilabel model, a 0/1 column for each label."""
        return self._decide(self.decision_function(X))

    @contextmanager
    def _restored_on_failure(self) -> Iterator[None]:
        """Keep the last model whole when a fit is refused or interrupted."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    def _model(self) -> NDArray[np.float64]:
        """One row for each score: its weights and then its intercept."""
        return np.ascontiguousarray(np.column_stack([self.coef_, self.intercept_]), np.float64)

    def _decide(self, scores: NDArray[np.float64]) -> NDArray[Any]:
        if self._multilabel:
            return (scores > 0).astype(np.int64)
        return self.classes_.take(winners(scores))

    def _probabilities(self, logits: NDArray[np.float64]) -> NDArray[np.float64]:
        if logits.ndim == 1:
            return np.column_stack([expit(-logits), expit(logits)])
        return np.asarray(expit(logits) if self._multilabel else softmax(logits, axis=1))

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def winners(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """The index of the class that each row's scores pick."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
