"""`Relabeler`, and the passage between its own attributes and plain values."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from quasisecant._data import matrix
from quasisecant._data.partial_labels import accuracy_on_known
from quasisecant._data.threads import one_blas_thread, thread_count
from quasisecant._data.types import Floats, Indices
from quasisecant._data.weights import class_factors, sample_weights
from quasisecant._display import progress
from quasisecant._relabeler import evidence
from quasisecant._relabeler.findings import Findings, find
from quasisecant._relabeler.report import Report, report_of
from quasisecant._trainer.linear import LinearClassifier, model_of, set_model
from quasisecant._trainer.precision import needs_float64
from quasisecant._trainer.probabilities import probabilities
from quasisecant._trainer.settings import seed_of

_PUBLIC = "label_proba", "noise_rate", "confusion", "annotators", "accuracy", "intervals"
_ATTRIBUTES = [f"{name}_" if name in _PUBLIC else f"_{name}" for name in Findings._fields]


class Relabeler(LinearClassifier):
    """A linear classifier of each row's true class, learned from labels that are partly wrong.

    It models how the labels go wrong, and uses any votes and verified rows. It needs no tuning,
    and scales the columns itself. It predicts as a `Trainer` does, and takes its `n_jobs`,
    `random_state` and `verbose`.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test), default=5
        The folds that give each row a held-out prediction. A number keeps `groups`, and copies of a
        row, in one fold. Anything else must hold out every row exactly once.
    class_weight : dict, "balanced" or None, default=None
        A factor on the odds of each true class. It moves the predictions, and no estimate.

    Attributes
    ----------
    coef_, intercept_, classes_
        The model of the true class, as for `Trainer`.
    label_proba_ : array of shape (rows, classes)
        The probability of each true class for each training row, given all that is known of it.
    labels_ : array of shape (rows,)
        The most probable true class.
    suspicion_ : array of shape (rows,)
        The probability that the given label is wrong. That label is y or, where y has none, the
        majority of the votes. NaN for a row with neither.
    noise_rate_ : float
        The share of the given labels that is wrong. Without verified rows, this and the other
        estimates assume that the true classes follow a linear model, and that errors depend on the
        class alone. They can then be far too high or too low.
    confusion_ : array of shape (classes, classes)
        Row k holds the share of the true class k that was given each label.
    annotators_ : dict or None
        For each column of `votes`, the share of its votes that is right. NaN if it has none.
    accuracy_ : float or None
        The model's accuracy against the true classes of new rows like these, before class weights.
        None without verified rows.
    intervals_ : dict or None
        The 95% intervals, as (low, high), of "noise_rate" and "accuracy".
    """

    label_proba_: Floats
    labels_: NDArray[Any]
    suspicion_: Floats
    noise_rate_: float
    confusion_: Floats
    annotators_: dict[Any, float] | None
    accuracy_: float | None
    intervals_: dict[str, tuple[float, float]] | None

    def __init__(
        self,
        *,
        cv: Any = 5,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.cv = cv
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        verified: Any = None,
        votes: Any = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Estimate the true classes of the rows of X, and train on them.

        y and `verified` have one label a row, and `votes` a column for each annotator, model or
        rule. In all three, None or NaN is missing. y may be left out if there are votes, and
        beside them it counts as one more annotator. `verified` may name a class that no label does.
        The rows of each of `groups` share a fold. `sample_weight` also weighs the estimates.
        """
        X, names = matrix.checked_for_fit(X, self)
        known = evidence.read(y, votes, verified, X.shape[0])
        weights = sample_weights(sample_weight, X.shape[0])
        class_factors(self.class_weight, known.classes, np.ones(len(known.classes)))
        seed, threads = seed_of(self.random_state), thread_count(self.n_jobs)
        with one_blas_thread(), progress.status(self.verbose) as say:
            discriminant, findings = find(X, known, weights, groups, self.cv, seed, threads, say)
            totals = findings.row_weights @ findings.label_proba
        factors = class_factors(self.class_weight, known.classes, totals)
        shift = np.log(np.maximum(factors, np.finfo(np.float64).tiny))
        discriminant = discriminant._replace(intercept=discriminant.intercept + shift)
        set_model(self, discriminant.as_model(known.classes), names)
        self._needs_float64 = needs_float64(model_of(self), X)
        set_findings(self, findings)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each true class, under the class weights."""
        return probabilities(self.decision_function(X), multilabel=False)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        return accuracy_on_known(y, self.predict(X), sample_weight, None)

    def to_verify(self, n: int) -> Indices:
        """The positions of the `n` rows to check next, or of all that are left.

        They favour uncertain labels, yet are drawn so that the estimates stay fair. Their order is
        random. Pass the answers of all rounds to `fit` as `verified`, and ask again.
        """
        return required_findings(self).to_verify(n)

    def report(self) -> Report:
        """The findings. They print as a summary and a table, and have ``to_frame()``.

        ``to_html(path, data)`` writes them as a page, on which a person can check rows.
        """
        return report_of(required_findings(self), self.classes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_label = False
        return tags


def set_findings(relabeler: Relabeler, findings: Findings) -> None:
    vars(relabeler).update(zip(_ATTRIBUTES, findings, strict=True))
    relabeler.labels_ = relabeler.classes_[findings.label_proba.argmax(axis=1)]
    relabeler.suspicion_ = findings.suspicion


def findings_of(relabeler: Relabeler) -> Findings | None:
    """None for a model from the command line, whose file holds nothing about single rows."""
    if not hasattr(relabeler, "label_proba_"):
        return None
    return Findings(*(vars(relabeler)[name] for name in _ATTRIBUTES if name in vars(relabeler)))


def required_findings(relabeler: Relabeler) -> Findings:
    check_is_fitted(relabeler, "coef_")
    if (findings := findings_of(relabeler)) is None:
        raise ValueError("this Relabeler was saved without its training rows' labels; fit it again")
    return findings
