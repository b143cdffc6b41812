"""How a fit went."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant import _core


class Stop(Enum):
    """Why the solver ended."""

    CONVERGED = "converged"
    ITERATION_LIMIT = "limit"
    STALLED = "stalled"
    """No step lowered the objective, though the test of convergence had not passed."""

    @staticmethod
    def overall(stops: Iterable["Stop"]) -> "Stop":
        """Of several fits. The limit comes first, because raising it is the surest remedy."""
        seen = set(stops)
        if Stop.ITERATION_LIMIT in seen:
            return Stop.ITERATION_LIMIT
        return Stop.STALLED if Stop.STALLED in seen else Stop.CONVERGED


class History(NamedTuple):
    """One entry an iteration in each field."""

    stages: tuple[str, ...]
    phases: tuple[str, ...]
    """The stage without its smoothing parameter, and without its one-vs-rest class."""
    passes: tuple[float, ...]
    objectives: tuple[float, ...]

    @staticmethod
    def of(solution: _core.Fit) -> "History":
        stages, phases, passes, objectives = solution.history
        return History(tuple(stages), tuple(phases), tuple(passes), tuple(objectives))

    @staticmethod
    def chained(parts: Iterable[tuple["History", float]]) -> "History":
        """Of fits that ran one after another, given with the passes that each took in all."""
        stages: list[str] = []
        phases: list[str] = []
        passes: list[float] = []
        objectives: list[float] = []
        earlier_passes = 0.0
        for history, total_passes in parts:
            stages += history.stages
            phases += history.phases
            passes += [earlier_passes + done for done in history.passes]
            objectives += history.objectives
            earlier_passes += total_passes
        return History(tuple(stages), tuple(phases), tuple(passes), tuple(objectives))

    def within(self, part: object) -> "History":
        """With the stages named for the part of a fit that they belong to."""
        return self._replace(stages=tuple(f"{part}: {stage}" for stage in self.stages))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """As an estimator's ``history_``."""
        return {
            "stage": np.array(self.stages),
            "passes": np.array(self.passes),
            "objective": np.array(self.objectives),
        }


@dataclass(frozen=True)
class Diagnostics:
    """Over one-vs-rest problems, the objectives and passes are sums."""

    objective: float
    stop: Stop
    passes: float
    history: History
    collapsed: tuple[Any, ...]
    """The classes that are almost never predicted, or the labels that get only one answer."""
    gap: float | None = None
    """The most by which the objective lies above its minimum, if a duality gap certifies it."""

    @property
    def iterations(self) -> int:
        return len(self.history.stages)

    @property
    def converged(self) -> bool:
        return self.stop is Stop.CONVERGED
