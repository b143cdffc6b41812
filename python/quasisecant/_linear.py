"""What every fitted linear classifier of the package can do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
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
    warm_start: bool
    _multilabel: bool = False

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The scores: of shape (rows,) for two classes, and else (rows, classes).

        Of two classes, a score above 0 predicts ``classes_[1]``.
        """
        check_is_fitted(self, "coef_")
        return self._scores(_matrix.checked(X, self))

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

    def _start(
        self, classes: NDArray[Any], columns: int, multilabel: bool
    ) -> NDArray[np.float64] | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        if multilabel != self._multilabel:
            raise ValueError("warm_start cannot switch between multilabel and other targets")
        if self.coef_.shape[1] != columns or not np.array_equal(self.classes_, classes):
            raise ValueError(
                f"warm_start needs the {self.coef_.shape[1]} features and the classes "
                f"{self.classes_.tolist()} of the last fit, got {columns} and {classes.tolist()}"
            )
        return self._model()

    def _model(self) -> NDArray[np.float64]:
        """One row for each score: its weights and then its intercept."""
        return np.ascontiguousarray(np.column_stack([self.coef_, self.intercept_]), np.float64)

    def _scores(self, X: Any) -> NDArray[np.float64]:
        scores = _matrix.scores(X, self._model(), thread_count(self.n_jobs))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _decide(self, scores: NDArray[np.float64]) -> NDArray[Any]:
        if self._multilabel:
            return (scores > 0).astype(np.int64)
        return self.classes_.take(winners(scores))

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = True
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_label = True
        return tags


def winners(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """The index of the class that each row's scores pick."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
