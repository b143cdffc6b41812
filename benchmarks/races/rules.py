"""The rules of a race: which fits qualify, and the search for a peer's loosest tolerance."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from time import sleep
from typing import Any, NamedTuple

import numpy as np
from quasisecant import Trainer

from benchmarks.races.peers import Fit, Peer, Setting, Worker, timed
from benchmarks.store import Record

GAP = 1e-4
ROUNDS = 3
# The most fits in a ladder.
RUNGS = 12
# Seconds for the last fit's threads to stop spinning.
SETTLE = 0.1
# A peer's fit is cut short at this multiple of the fastest time that has qualified, which leaves
# room for a looser tolerance to win, but not before this many seconds.
SLACK, SHORTEST_LIMIT = 1.5, 0.3
# Seconds by which the first fit of a process may be slow, so that they do not rule a peer out.
COLD_START = 0.05
# The most seconds for a peer's fit.
LONGEST_LIMIT = 15.0
# The final has as many rounds as fit in this many seconds.
FINAL_SECONDS = 8.0
# The steps by which our fit is continued at a tight tolerance, for the best value known.
FURTHER_STEPS = 30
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
    """One loss on one problem, with our fastest default fit and the best value of any fit."""

    def __init__(self, loss: str, problem: tuple[Any, Any, float]) -> None:
        self.loss, (self.X, self.y, self.lam) = loss, problem
        self.best, model = inf, Trainer(loss, self.lam)
        sleep(SETTLE)
        self.ours = self.trial(timed(model, self.X, self.y), Setting(model.tol))
        self.passes = model.n_passes_
        model.set_params(warm_start=True, tol=1e-9, max_iter=FURTHER_STEPS)
        self.reference = timed(model, self.X, self.y)
        self.trial(self.reference, Setting(model.tol))

    def time_again(self) -> None:
        """The model does not change between fits, so only the clock is read."""
        sleep(SETTLE)
        seconds = timed(Trainer(self.loss, self.lam), self.X, self.y).seconds
        self.ours = self.ours._replace(seconds=min(self.ours.seconds, seconds))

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

    def qualified(self, ladders: list["Ladder"]) -> list[tuple[Peer, Trial]]:
        """The fits within the gap, the fastest first."""
        found = [(x.peer, trial) for x in ladders for trial in x.trials if self.gap(trial) <= GAP]
        return sorted(found, key=lambda entry: entry[1].seconds)

    def intercept_in_the_way(self, fit: Fit, trial: Trial) -> bool:
        """Whether a peer's penalty on the intercept is what keeps `fit` from the best."""
        return False


@dataclass
class Ladder:
    """A peer's fits, and the limit in seconds that cut them short, if any did."""

    peer: Peer
    trials: list[Trial] = field(default_factory=list)
    cut: float | None = None


def climb(case: Case, peer: Peer, data: Path, limit: float, fastest: float) -> Ladder:
    """Tighten the tolerance by tens until the peer qualifies, then try three times looser.

    Give up when a fit lasts `limit` seconds, or misses the gap although it took longer than
    `fastest`.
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
            if trial.seconds > fastest + COLD_START:
                ladder.cut = trial.seconds
                break
            if peer.penalises_intercept and case.intercept_in_the_way(fit, trial):
                setting = setting._replace(scaling=3 * setting.scaling)
            else:
                setting = setting._replace(tol=setting.tol / 10)
    return ladder


def heats(case: Case, peers: list[Peer], data: Path, earlier: list[Ladder]) -> list[Ladder]:
    """The `earlier` ladders, and one for each peer, which runs only while it could yet win."""
    ladders = list(earlier)
    for peer in peers:
        fastest = min((trial.seconds for _, trial in case.qualified(ladders)), default=inf)
        limit = min(LONGEST_LIMIT, max(SLACK * fastest, SHORTEST_LIMIT))
        ladders.append(climb(case, peer, data, limit, fastest))
    return ladders


def final(cases: list[Case], ladders: list[Ladder], data: Path) -> None:
    """Time the fastest peer of the first case and our fits in turns, as far as they are short."""
    lead, entries = cases[0], cases[0].qualified(ladders)
    short = [case for case in cases if case.ours.seconds < FINAL_SECONDS / 2]
    seconds = sum(case.ours.seconds for case in short) + (entries[0][1].seconds if entries else 0)
    # The heats were the first round.
    if not short or not (rounds := min(ROUNDS - 1, int(FINAL_SECONDS / seconds))):
        return
    if not entries:
        for case in short * rounds:
            case.time_again()
        return
    peer, mark = entries[0]
    trials = next(ladder.trials for ladder in ladders if ladder.peer is peer)
    with closing(Worker(peer, data)) as worker:
        for _ in range(rounds):
            sleep(SETTLE)
            if (fit := worker.fit(mark.setting, FINAL_SECONDS)) is None:
                break
            # A peer's threads can make its fits differ, so a repeat has to qualify too.
            trials.append(lead.trial(fit, mark.setting))
            for case in short:
                case.time_again()


def race(
    cases: list[Case], peers: list[Peer], data: Path, earlier: list[Ladder]
) -> Iterator[Record]:
    """A record for each case, against the fastest peer of the first.

    If no peer reached the gap, its time is the shortest after which one was stopped.
    """
    ladders = heats(cases[0], peers, data, earlier)
    final(cases, ladders, data)
    if entries := cases[0].qualified(ladders):
        peer, seconds = entries[0][0].name, entries[0][1].seconds
    else:
        peer, seconds = None, min(ladder.cut or inf for ladder in ladders)
    for case in cases:
        ours = {"seconds": case.ours.seconds, "gap": case.gap(case.ours), "passes": case.passes}
        yield {"lam": case.lam, "loss": case.loss, **ours, "peer": peer, "peer seconds": seconds}
