"""`Trainer` over partitions."""

from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from dask.base import is_dask_collection
from distributed import Client
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from quasisecant import losses
from quasisecant._data import matrix
from quasisecant._data.types import FeatureNames, Floats
from quasisecant._display import progress
from quasisecant._trainer import advice, auto_lam, memory, separation
from quasisecant._trainer.estimator import Trainer, is_likelihood
from quasisecant._trainer.fit import fit
from quasisecant._trainer.linear import (
    diagnostics_of,
    model_of,
    set_calibration,
    set_diagnostics,
    set_label_names,
    set_model,
    warm_start_of,
)
from quasisecant._trainer.model import LinearModel
from quasisecant._trainer.optional_method import available_if
from quasisecant._trainer.partitions import partition
from quasisecant._trainer.partitions.rows import PartitionedRows
from quasisecant._trainer.penalty import ByColumn, Penalty
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.dask import _collections, _index
from quasisecant.dask._cluster import Cluster, task


class DaskTrainer(Trainer):
    """A `Trainer` for Dask arrays and frames, whose rows stay on the workers.

    Given a Dask collection, it predicts lazily. Data in memory stays in this process.

    Its other parameters are those of `Trainer`, but for the loss "auc" and the solver "dual".
    `n_jobs` counts threads in this process; a worker uses one a task.

    Parameters
    ----------
    client : distributed.Client or None, default=None
        None is the current client or, if there is none, Dask's local scheduler. A clone shares
        it, and a pickle leaves it out.

    Attributes
    ----------
    n_rounds_ : int
        The times that the fit waited for the workers.
    coef_, intercept_, classes_, lam_, objective_, n_iter_, n_passes_, converged_, history_
        As for `Trainer`.
    dual_gap_
        As for `Trainer`.
    """

    def __init__(
        self,
        loss: str | losses.Loss = "ramp",
        lam: float | Literal["auto"] = "auto",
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
        l1_ratio: float = 0.0,
        penalty_factor: ByColumn = None,
        signs: ByColumn = None,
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
            l1_ratio=l1_ratio,
            penalty_factor=penalty_factor,
            signs=signs,
        )
        self.client = client

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, soft_labels: Any = None
    ) -> Self:
        """Train on X. The labels and weights may be lazy or in memory, and match X by position."""
        if soft_labels is not None:
            raise ValueError("DaskTrainer takes no soft_labels; use Trainer on rows in memory")
        if y is None:
            raise ValueError("training requires y to be passed, but the target y is None")
        settings = auto_lam.settings_before(self)
        _require_sums(settings)
        cluster = Cluster(self.client)
        with closing(cluster), progress.display(self.verbose) as report:
            data, names = self._source(X, y, sample_weight, cluster)
            penalty = Penalty.of(self, self.l1_ratio, data.layout.columns, matrix.header(X))
            settings = replace(settings, penalty=penalty)
            if automatic := auto_lam.is_auto(self.lam):
                settings = replace(settings, lam=self._auto_lam(data))
            fitted = fit(data, settings, warm_start_of(self, data.layout), report)
            needs_float64 = data.needs_float64(fitted.model)
        self._set_fit(fitted, settings, names)
        set_label_names(self, matrix.header(y))
        self.n_rounds_, self._needs_float64 = cluster.rounds, needs_float64
        advice.warn(advice.on_fit(fitted, fixed_lam=not automatic))
        advice.warn(separation.advice_on(data, settings, fitted))
        return self

    def decision_function(self, X: Any) -> Any:
        """The scores, as for `Trainer`."""
        return self._from_scores(X, np.asarray)

    def predict(self, X: Any) -> Any:
        """The class of each row."""
        check_is_fitted(self, "coef_")
        return self._from_scores(X, deepcopy(model_of(self)).decide)

    @available_if(is_likelihood)
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, as for `Trainer`."""
        return self._probabilities(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. It is computed at once, and where the rows are."""
        if not is_dask_collection(X):
            _index.require_matched(X, y, sample_weight, Cluster(self.client))
            return float(self.to_trainer().score(X, y, sample_weight))
        tally = partial(partition.tally, model=self._for_workers(X))
        cluster = Cluster(self.client)
        partitions = _collections.partitions(X, y, sample_weight, cluster).tasks
        wrong, right = cluster.total([task(tally, each) for each in partitions])
        if not wrong + right:
            raise ValueError("X has no rows of positive weight")
        return float(right / (wrong + right))

    def to_trainer(self) -> Trainer:
        """The same model as a plain `Trainer`, which needs no Dask and can be saved."""
        shared = Trainer().get_params(deep=False)  # type: ignore[no-untyped-call]
        trainer = Trainer(**deepcopy({name: getattr(self, name) for name in shared}))
        if hasattr(self, "coef_"):
            set_model(trainer, deepcopy(model_of(self)), deepcopy(matrix.feature_names(self)))
            set_diagnostics(trainer, deepcopy(diagnostics_of(self)))
            set_label_names(trainer, list(getattr(self, "label_names_", [])))
            set_calibration(trainer, self._calibration)
            trainer.lam_, trainer._needs_float64 = self.lam_, self._needs_float64  # noqa: SLF001
        return trainer

    def _source(
        self, X: Any, y: Any, weights: Any, cluster: Cluster
    ) -> tuple[TrainingSet | PartitionedRows, FeatureNames]:
        """The rows, and the names of their columns. Few rows are gathered into this process."""
        if not is_dask_collection(X):
            _index.require_matched(X, y, weights, cluster)
            X, names = matrix.checked_for_fit(X, self)
            return TrainingSet.of(X, y, weights, self.n_jobs), names
        header = _collections.no_rows(X)
        names = matrix.column_names(header, self)
        memory.require_coef(1, header.shape[1])
        partitions = _collections.partitions(X, y, weights, cluster)
        held = cluster.hold(partitions.tasks, repeatable=partitions.repeatable)
        rows = PartitionedRows(held, header.shape[1], self.class_weight, cluster)
        if rows.is_small:
            return TrainingSet.of(*rows.everything(), self.n_jobs), names
        rows.drop_empty_columns()
        return rows, names

    def _auto_lam(self, data: TrainingSet | PartitionedRows) -> float:
        if isinstance(data, PartitionedRows):
            return data.automatic_lam(self.l1_ratio)
        return auto_lam.in_memory(data, self.class_weight, self.l1_ratio)

    def _for_workers(self, X: Any) -> LinearModel:
        """A copy of the model, once X is known to have its columns. A later fit leaves it alone."""
        check_is_fitted(self, "coef_")
        matrix.require_columns(_collections.no_rows(X), self)
        return deepcopy(model_of(self))

    def _from_scores(self, X: Any, finish: Callable[[Floats], NDArray[Any]]) -> Any:
        if not is_dask_collection(X):
            return finish(super().decision_function(X))
        model = self._for_workers(X)
        empty = finish(model.scores(np.zeros((1, self.n_features_in_)), threads=1))[:0]
        return _collections.lazily(lambda block: finish(model.scores(block, threads=1)), X, empty)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}  # type: ignore[no-untyped-call]

    def __sklearn_clone__(self) -> Self:
        parameters = self.get_params(deep=False)  # type: ignore[no-untyped-call]
        client = parameters.pop("client")
        return type(self)(**clone(parameters, safe=False), client=client)


def _require_sums(settings: Settings) -> None:
    """Refuse what cannot be worked out as a sum over partitions."""
    if (loss := losses.get(settings.loss)).pairwise:
        raise ValueError(
            f"the loss {loss.name!r} compares pairs of rows, so it is not a "
            "sum over partitions; use another loss, or Trainer on rows in memory"
        )
    if settings.solver == "dual":
        raise ValueError("solver='dual' needs all rows in one process; use solver='auto'")
