"""`Trainer` over partitions."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
from dask.base import is_dask_collection
from distributed import Client
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from quasisecant import _calibration, _matrix, _progress, losses
from quasisecant._targets import TrainingSet
from quasisecant._threads import thread_count
from quasisecant._trainer import Trainer, is_logistic, seed
from quasisecant.dask import _collections, _partition
from quasisecant.dask._cluster import Cluster, task
from quasisecant.dask._rows import PartitionedRows


class DaskTrainer(Trainer):
    """A `Trainer` for Dask arrays and frames, whose rows stay on the workers.

    Given a Dask collection, it predicts lazily. Data in memory stays in this process.

    Parameters
    ----------
    client : distributed.Client or None, default=None
        None is the current client or, if there is none, Dask's local scheduler. A clone shares
        it, and a pickle leaves it out.
    loss, lam, fit_intercept, class_weight, solver, init, tol, max_iter, warm_start, random_state
        As for `Trainer`, but for the loss "auc" and the solver "dual".
    n_jobs, verbose
        As for `Trainer`. `n_jobs` counts threads in this process; a worker uses one a task.

    Attributes
    ----------
    n_rounds_ : int
        The times that the fit waited for the workers.
    coef_, intercept_, classes_, objective_, n_iter_, n_passes_, converged_, history_
        As for `Trainer`.
    """

    def __init__(
        self,
        loss: str | losses.Loss = "ramp",
        lam: float = 1e-3,
        *,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        solver: str = "auto",
        init: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 10_000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
        client: Client | None = None,
    ) -> None:
        super().__init__(
            loss,
            lam,
            fit_intercept=fit_intercept,
            class_weight=class_weight,
            solver=solver,
            init=init,
            tol=tol,
            max_iter=max_iter,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.client = client

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on X. The labels and weights may be lazy or in memory, and match X by position."""
        self._require_sums()
        cluster = Cluster(self.client)
        with self._restored_on_failure(), _progress.display(self.verbose) as report:
            if is_dask_collection(X):
                self._fit_partitions(X, y, sample_weight, cluster, report)
            else:
                self._fit_gathered(_matrix.checked(X, self, reset=True), y, sample_weight, report)
            self.n_rounds_ = cluster.rounds
        self._warn()
        return self

    def decision_function(self, X: Any) -> Any:
        """The scores, as for `Trainer`."""
        return self._from_scores(X, np.asarray)

    def predict(self, X: Any) -> Any:
        """The class of each row."""
        check_is_fitted(self, "coef_")
        return self._from_scores(X, self.to_trainer()._decide)

    @available_if(is_logistic)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, for the logistic loss."""
        return self._from_scores(
            X, partial(_calibration.probabilities, multilabel=self._multilabel)
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. It is computed at once, and where the rows are."""
        if not is_dask_collection(X):
            return float(self.to_trainer().score(X, y, sample_weight))  # type: ignore[no-untyped-call]
        tally, cluster = (
            partial(_partition.tally, trainer=self._for_workers(X)),
            Cluster(self.client),
        )
        partitions = _collections.partitions(X, y, sample_weight, cluster)
        wrong, right = cluster.total([task(tally, each) for each in partitions])
        if not wrong + right:
            raise ValueError("X has no rows of positive weight")
        return float(right / (wrong + right))

    def to_trainer(self) -> Trainer:
        """The same model as a plain `Trainer`, which needs no Dask and can be saved."""
        trainer = Trainer()
        own = {"client", "n_rounds_"}
        vars(trainer).update(deepcopy({k: v for k, v in vars(self).items() if k not in own}))
        return trainer

    def _require_sums(self) -> None:
        self._compiled()
        if losses.get(self.loss).pairwise:
            raise ValueError(
                f"the loss {losses.get(self.loss).name!r} compares pairs of rows, so it is not a "
                "sum over partitions; use another loss, or Trainer on rows in memory"
            )
        if self.solver == "dual":
            raise ValueError("solver='dual' needs all rows in one process; use solver='auto'")

    def _fit_gathered(self, X: Any, y: Any, weights: Any, report: _progress.Report | None) -> None:
        data = TrainingSet.of(X, y, weights, self.n_jobs)
        self._train(data, self._start(*data.layout), report)

    def _fit_partitions(
        self, X: Any, y: Any, weights: Any, cluster: Cluster, report: _progress.Report | None
    ) -> None:
        _matrix.match_columns(_collections.no_rows(X), self, reset=True)
        partitions = _collections.partitions(X, y, weights, cluster)
        rows = PartitionedRows(partitions, self.n_features_in_, self.class_weight, cluster)
        if rows.is_small:
            self._fit_gathered(*rows.everything(), report)
            return
        start = self._start(rows.classes, self.n_features_in_, multilabel=False)
        problems = [rows.labelling]
        if not self._is_joint(len(rows.classes)):
            problems = [rows.against_the_rest(code) for code in range(len(rows.classes))]
        starts = [None] * len(problems) if start is None else list(start.reshape(len(problems), -1))
        trainer, shared = self._compiled(), (seed(self.random_state), thread_count(self.n_jobs))
        fits = [
            rows.fit(trainer, labelling, first, *shared, report)
            for labelling, first in zip(problems, starts, strict=True)
        ]
        self._adopt(fits, rows.classes, multilabel=False)
        if len(fits) > 1:
            self._note_collapse(rows.totals, rows.predicted(self._model()))

    def _for_workers(self, X: Any) -> Trainer:
        """A copy of the model, once X is known to have its columns. A later fit leaves it alone."""
        check_is_fitted(self, "coef_")
        _matrix.match_columns(_collections.no_rows(X), self, reset=False)
        return self.to_trainer().set_params(n_jobs=1)

    def _from_scores(self, X: Any, finish: Callable[[NDArray[np.float64]], NDArray[Any]]) -> Any:
        if not is_dask_collection(X):
            return finish(super().decision_function(X))
        trainer = self._for_workers(X)
        empty = finish(trainer._scores(np.zeros((1, self.n_features_in_))))[:0]
        return _collections.lazily(lambda block: finish(trainer._scores(block)), X, empty)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}  # type: ignore[no-untyped-call]

    def __sklearn_clone__(self) -> Self:
        parameters = self.get_params(deep=False)  # type: ignore[no-untyped-call]
        client = parameters.pop("client")
        return type(self)(**clone(parameters, safe=False), client=client)
