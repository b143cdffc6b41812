"""What `fit` asks of its data, wherever the rows are."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from quasisecant import _core
from quasisecant._data.types import Floats
from quasisecant._display.progress import OnIteration
from quasisecant._trainer.model import Layout, LinearModel
from quasisecant._trainer.settings import Settings

# The `coef` and `intercept` of one problem's scores.
Start = tuple[Floats, Floats]
# One run of the Rust trainer: on all classes jointly, or on one class or label against the rest.
# It takes its start, its number of threads, and a function to report to.
Problem = Callable[[Start | None, int, OnIteration | None], _core.Fit]


class LabelledRows(Protocol):
    """Labelled rows: a `TrainingSet` in memory, or Dask's `PartitionedRows`."""

    @property
    def layout(self) -> Layout: ...

    @property
    def extent(self) -> tuple[int, int]:
        """The rows that a fit holds in this process, and their stored entries."""

    @property
    def is_local(self) -> bool:
        """Whether all rows are in this process, so that its problems can run side by side."""

    @property
    def is_soft(self) -> bool:
        """Whether the labels are shares."""

    def problems(self, settings: Settings, joint: bool) -> Sequence[Problem]:
        """One problem if `joint`, and else one for each class or label, in the kept columns."""

    def class_totals(
        self, model: LinearModel, settings: Settings
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The weight that each class has, and the weight of the rows that `model` puts in it."""
