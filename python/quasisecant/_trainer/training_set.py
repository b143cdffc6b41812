"""Labelled rows in memory."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from quasisecant import _core
from quasisecant._data import matrix
from quasisecant._data.columns import KeptColumns
from quasisecant._data.soft_labels import soft_targets
from quasisecant._data.targets import Targets, encode
from quasisecant._data.threads import thread_count
from quasisecant._data.types import Floats, Indices, Weights
from quasisecant._data.weights import reweighted, sample_weights, with_class_weights
from quasisecant._display.progress import OnIteration
from quasisecant._trainer import memory, precision
from quasisecant._trainer.model import Layout, LinearModel, winners
from quasisecant._trainer.rows import Problem, Start
from quasisecant._trainer.settings import Settings


@dataclass(frozen=True)
class TrainingSet:
    """Checked rows with their labels and sample weights. It is a `LabelledRows`."""

    X: Any
    targets: Targets
    weights: Weights
    kept: KeptColumns | None = None
    """The columns that are solved for, if not all."""
    narrow: Any = None
    """X in those columns."""
    covariance: _core.Covariance | None = None
    """If given, all fits share it. It holds for this X and for one value of `fit_intercept`."""
    paths: Mapping[int, _core.Path] | None = None
    """If given, each problem's sparse fits go on from each other. Only λ and `tol` may change."""
    thin: Indices | None = None
    """Columns that a held-out row must do without, since they exist only because of such rows."""

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Self:
        """From an X that has passed `matrix.checked`."""
        targets, weights = encode(y, X.shape[0]), sample_weights(sample_weight, X.shape[0])
        layout = Layout(targets.classes, X.shape[1], targets.multilabel)
        memory.require_coef(layout.scores, layout.columns)
        threads = thread_count(n_jobs)
        X = matrix.without_duplicates(X, threads)
        kept = KeptColumns.of(X, threads)
        return cls(X, targets, weights, kept, None if kept is None else kept.narrow(X))

    @property
    def solved(self) -> Any:
        """The matrix that the solver reads."""
        return self.X if self.kept is None else self.narrow

    @property
    def extent(self) -> tuple[int, int]:
        return self.X.shape[0], int(self.X.size)

    @property
    def is_local(self) -> bool:
        return True

    @property
    def is_soft(self) -> bool:
        return self.targets.shares is not None

    @property
    def layout(self) -> Layout:
        return Layout(self.targets.classes, self.X.shape[1], self.targets.multilabel, self.kept)

    @property
    def weighted_rows(self) -> int:
        """The number of rows of positive weight."""
        return int(self.X.shape[0] if self.weights is None else np.count_nonzero(self.weights))

    def restricted(self, rows: Indices) -> Self:
        """These rows alone. The others get weight 0, so X is not copied."""
        counts = np.bincount(rows, minlength=self.X.shape[0]).astype(np.float64)
        return replace(self, weights=counts if self.weights is None else counts * self.weights)

    def subset(self, rows: Indices) -> Self:
        """A copy of these rows."""
        targets = self.targets.take(rows)
        weights = None if self.weights is None else self.weights[rows]
        narrow = None if self.kept is None else self.narrow[rows]
        return type(self)(self.X[rows], targets, weights, self.kept, narrow)

    def scores(self, model: LinearModel, threads: int) -> Floats:
        """A model's scores of all rows, at a cost that the empty columns do not add to."""
        return model.narrow(self.kept).scores(self.solved, threads)

    def scores_as_new(self, model: LinearModel, threads: int) -> Floats:
        """The scores that the rows would get if the columns had been chosen without them."""
        return self.scores(model.without(self.thin), threads)

    def needs_float64(self, model: LinearModel) -> bool:
        return precision.needs_float64(model.narrow(self.kept), self.solved)

    def problems(self, settings: Settings, joint: bool) -> list[Problem]:
        def problem(number: int, data: Any) -> Problem:
            path = None if self.paths is None else self.paths[number]

            def solve(start: Start | None, threads: int, report: OnIteration | None) -> _core.Fit:
                return settings.trainer.fit(data, start, threads, report, self.covariance, path)

            return solve

        return [problem(*each) for each in enumerate(self._for_core(settings, joint))]

    def first_lam(self, settings: Settings) -> float:
        """The λ below which a sparse fit begins to use the columns that have a penalty."""
        problems = self._for_core(settings, settings.is_joint(self.layout))
        trainer = settings.for_columns(self.kept).trainer
        with nullcontext() if self.kept is None else self.kept.named_in_errors():
            return max(trainer.first_lam(data, settings.threads) for data in problems)

    def _for_core(self, settings: Settings, joint: bool) -> Iterator[Any]:
        for targets, weights in self._labels(settings.class_weight, joint):
            codes, shares = targets.codes, targets.shares
            labels = codes if shares is None else (codes, shares.ravel())
            yield matrix.buffers(self.solved), labels, len(targets.classes), weights

    def class_totals(
        self, model: LinearModel, settings: Settings
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        weights = with_class_weights(self.weights, settings.class_weight, self.targets)
        predicted, count = winners(self.scores(model, settings.threads)), len(model.classes)
        return self.targets.totals(weights), np.bincount(predicted, weights, count)

    def _labels(self, class_weight: Any, joint: bool) -> Iterator[tuple[Targets, Weights]]:
        targets = self.targets
        if targets.multilabel:
            if isinstance(class_weight, Mapping) and not {*class_weight} <= {0, 1}:
                raise ValueError("for a multilabel y, class_weight weighs the answers 0 and 1 only")
            for name, column in enumerate(targets.codes.T):
                label = Targets(np.arange(2), np.ascontiguousarray(column))
                weights = with_class_weights(self.weights, class_weight, label)
                yield _one_vs_rest(name, label, weights)
            return
        weights = with_class_weights(self.weights, class_weight, targets)
        targets = reweighted(targets, self.weights, class_weight)
        if joint:
            yield targets, weights
            return
        for code, name in enumerate(targets.classes.tolist()):
            if targets.shares is None:
                label = Targets(np.arange(2), (targets.codes == code).astype(np.uint32))
            else:
                own = np.minimum(targets.shares[:, code], 1)
                label = soft_targets(np.arange(2), np.column_stack([1 - own, own]))
            yield _one_vs_rest(name, label, weights)


def _one_vs_rest(name: Any, label: Targets, weights: Weights) -> tuple[Targets, Weights]:
    if not label.totals(weights).all():
        raise ValueError(
            f"the class {name!r} is trained against the rest, and needs rows of positive weight "
            "on both sides"
        )
    return label, weights
