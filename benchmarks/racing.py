"""The rules of a race: which fits qualify, and the search for a peer's loosest tolerance."""

from abc import ABC, abstractmethod
from contextlib import closing
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.peers import Fit, Peer, Setting, Worker

GAP = 1e-4
ROUNDS = 3
# The most fits in a ladder.
RUNGS = 12
# Seconds for the last fit's threads to stop spinning.
SETTLE = 0.1
LOSSES = {
    "hinge": lambda t: np.maximum(0, 1 - t),
    "logistic": lambda t: np.logaddexp(0, -t),
    "ramp": lambda t: np.clip(1 - t, 0, 2),
    "smoothed_01": lambda t: np.polyval([0.25, 0, -0.75, 0.5], np.clip(t, -1, 1)),
}


class Trial(NamedTuple):
    setting: Setting
    seconds: float
    value: float


class Case(ABC):
    """One loss on one problem, with the best value that any fit has reached."""

    best = inf

    @abstractmethod
    def objective(self, fit: Fit) -> float:
        """The objective of a fit, recomputed in float64."""

    def trial(self, fit: Fit, setting: Setting) -> Trial:
        value = self.objective(fit)
        value = value if np.isfinite(value) else np.inf
        self.best = min(self.best, value)
        return Trial(setting, fit.seconds, value)

    def gap(self, trial: Trial) -> float:
        return float(trial.value / self.best - 1)

    def rank(self, trial: Trial) -> tuple[float, float]:
        """Fits that qualify come first, by time, and the others follow, by gap."""
        return max(self.gap(trial), GAP), trial.seconds

    def intercept_in_the_way(self, fit: Fit, trial: Trial) -> bool:
        """Whether a peer's penalty on the intercept is what keeps `fit` from the best."""
        return False


@dataclass
class Ladder:
    """A peer's fits, and the limit in seconds that cut them short, if any did."""

    peer: Peer
    trials: list[Trial] = field(default_factory=list)
    cut: float | None = None


def climb(
    case: Case, peer: Peer, data: Path, limit: float, patience: float = inf, fastest: float = inf
) -> Ladder:
    """Tighten the tolerance by tens until the peer qualifies, then try three times looser.

    Give up when a fit lasts `limit` seconds, when the fits add up to `patience`, or when one
    misses the gap although it took longer than `fastest`.
    """
    ladder, setting = Ladder(peer), Setting(peer.loosest)
    with closing(Worker(peer, data)) as worker:
        for _ in range(RUNGS):
            if (fit := worker.fit(setting, limit)) is None:
                ladder.cut = limit
                break
            ladder.trials.append(trial := case.trial(fit, setting))
            if case.gap(trial) <= GAP:
                looser = setting._replace(tol=3 * setting.tol)
                if fit := worker.fit(looser, limit):
                    ladder.trials.append(case.trial(fit, looser))
                break
            if trial.seconds > fastest or sum(x.seconds for x in ladder.trials) > patience:
                ladder.cut = trial.seconds
                break
            if peer.penalises_intercept and case.intercept_in_the_way(fit, trial):
                setting = setting._replace(scaling=3 * setting.scaling)
            else:
                setting = setting._replace(tol=setting.tol / 10)
    return ladder
