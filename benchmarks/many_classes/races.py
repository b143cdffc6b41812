"""Our default fit against the fastest peer's logistic fit, on problems of many classes."""

from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import joblib
import numpy as np
from quasisecant import Trainer
from scipy.special import logsumexp

from benchmarks import embeddings, large_tables, racing
from benchmarks.embeddings import Problem
from benchmarks.many_classes.common import line, share, yes_no
from benchmarks.memory import MB, reset_peak, resident
from benchmarks.peers import Array, Fit, Peer, Setting, Solver, Worker, logistic_regression, timed
from benchmarks.racing import GAP, LOSSES, Ladder
from benchmarks.resources import header

# How many times as fast as the peer's logistic fit the bounded losses should be.
BOUNDED = {"smoothed_01": 1.5, "ramp": 1.5}
# PyTorch aims this far inside the gap, to cover the rounding of its float32 objective.
ROUNDING = 1e-6
BLOCK = 2000


class Race(NamedTuple):
    load: Callable[[Path, float], Problem]
    targets: dict[str, float]
    # The most seconds for a peer's fit, and the most steps by which ours is continued.
    limit: float = 30.0
    further_steps: int = racing.FURTHER_STEPS
    # scikit-learn's solvers, and whether a peer is cut short once the targets are settled.
    solvers: tuple[str, ...] = ("newton-cg", "lbfgs")
    ends_early: bool = False


def generated(rows: int, columns: int, classes: int) -> Callable[[Path, float], Problem]:
    return lambda _, scale: embeddings.generated(round(rows * scale), columns, classes)


def stored(load: Callable[[Path], Problem]) -> Callable[[Path, float], Problem]:
    return lambda folder, scale: share(load(folder), scale)


def kdd99(folder: Path, scale: float) -> Problem:
    return *large_tables.kdd99(folder, round(scale * large_tables.ROWS["kdd99"])), 1e-4


LARGEST = "generated_1000"
RACES = {
    "kdd99": Race(
        kdd99,
        {"logistic": 10.0, "smoothed_01": 4.0, "ramp": 4.0},
        limit=240.0,
        solvers=("newton-cg", "lbfgs", "newton-cholesky"),
        ends_early=True,
    ),
    "generated_10": Race(generated(50_000, 384, 10), {"logistic": 6.0, **BOUNDED}),
    "generated_100": Race(generated(20_000, 384, 100), {"logistic": 7.0, **BOUNDED}),
    LARGEST: Race(generated(200_000, 512, 1000), {"logistic": 4.0}, 240.0, 3),
    "banking77": Race(stored(embeddings.banking77), {"logistic": 3.5, **BOUNDED}),
    "fashion": Race(stored(lambda _: embeddings.fashion()), {"logistic": 2.5, **BOUNDED}),
    "banking77_tfidf": Race(stored(embeddings.banking77_tfidf), {"logistic": 8.0, **BOUNDED}),
}


def load(name: str, folder: Path, scale: float) -> Problem:
    X, y, lam = RACES[name].load(folder, scale)
    return X, np.unique(y, return_inverse=True)[1], lam  # A share of the rows may lack classes.


def _pytorch(X: Any, y: Array, C: float) -> Solver:
    from benchmarks.many_classes import pytorch  # Its thread pool stays out of our process.

    return pytorch.prepare(X, y, C)


PYTORCH = Peer("PyTorch LBFGS", _pytorch)


class Case(racing.Case):
    """One loss on one problem of many classes, with the memory that our fit needs."""

    def first_fit(self, model: Trainer) -> Fit:
        before = reset_peak()
        fit = timed(model, self.X, self.y)
        self.extra_bytes = resident("VmHWM") - before
        return fit

    def objective(self, fit: Fit) -> float:
        """The mean loss of the margins f_y − log Σ_{k≠y} exp f_k, plus the penalty."""
        total, w = 0.0, np.ascontiguousarray(fit.w)
        for start in range(0, len(self.y), BLOCK):
            labels = self.y[start : start + BLOCK]
            scores = self.X[start : start + BLOCK].astype(np.float64) @ w + fit.b
            places = np.arange(len(labels)), labels
            own = scores[places]
            scores[places] = -inf
            total += LOSSES[self.loss](own - logsumexp(scores, axis=1)).sum()
        return float(total / len(self.y) + self.lam * np.vdot(w, w))


def watch(case: Case, data: Path, limit: float) -> Ladder:
    """PyTorch shows its objective at every evaluation, so one run replaces a ladder."""
    setting = Setting(0, goal=case.best * (1 + GAP - ROUNDING))
    with closing(Worker(PYTORCH, data)) as worker:
        fit = worker.fit(setting, limit)
    return Ladder(PYTORCH, [case.trial(fit, setting)]) if fit else Ladder(PYTORCH, cut=limit)


def report(names: list[str], folder: Path, scale: float, all_peers: bool, headroom: float) -> None:
    if not (has_pytorch := find_spec("torch") is not None):
        print("\nPyTorch is not installed, so that peer is left out.")
    header("Data", *racing.SUMMARY, "Time over our `logistic`")
    rows: list[tuple[str, ...]] = []
    notes = []
    try:
        for name in names:
            race, problem = RACES[name], load(name, folder, scale)
            cases = [
                Case(loss, problem, target, race.further_steps)
                for loss, target in race.targets.items()
            ]
            lead, X = cases[0], problem[0]
            solvers = race.solvers if all_peers or name != LARGEST else ()
            others = [logistic_regression(solver) for solver in solvers]
            limit = racing.time_limit(cases, headroom if race.ends_early else inf, race.limit)
            with TemporaryDirectory() as scratch:
                joblib.dump(problem, data := Path(scratch) / "problem")
                ladders = [watch(lead, data, limit)] if has_pytorch else []
                ladders = racing.heats(lead, others, data, limit, ladders)
                racing.final(cases, ladders, data)
            for case, cells in zip(cases, racing.summary(cases, ladders), strict=True):
                cost = case.ours.seconds / lead.ours.seconds
                line(name, *cells, "" if case is lead else f"{cost:.1f}×")
            rows += [(name, *cells) for cells in racing.details(lead, ladders)]
            if name == LARGEST:
                extra = lead.extra_bytes
                notes.append(
                    f"On {name}, our peak extra memory is {extra / MB:.0f} MB and X takes "
                    f"{X.nbytes / MB:.0f} MB. Under the size of X: {yes_no(extra < X.nbytes)}."
                    + " scikit-learn runs there only with --all-peers."
                    * (not others)
                )
    finally:
        header("Data", *racing.DETAILS)
        for row in rows:
            line(*row)
        for note in notes:
            print(f"\n{note}", flush=True)
