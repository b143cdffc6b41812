"""Our default fit against the fastest peer's logistic fit, on problems of many classes."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep
from typing import Any, NamedTuple

import joblib
import numpy as np
from quasisecant import Trainer
from scipy.special import logsumexp

from benchmarks import embeddings, racing
from benchmarks.embeddings import Problem
from benchmarks.many_classes.common import line, share, yes_no
from benchmarks.peers import Array, Fit, Peer, Setting, Solver, Worker, logistic_regression, timed
from benchmarks.racing import GAP, LOSSES, ROUNDS, SETTLE, Ladder, Trial, climb
from benchmarks.resources import MB, header, resident

# How many times as fast as the peer's logistic fit the bounded losses should be.
BOUNDED = {"smoothed_01": 1.0, "ramp": 0.5}
# A peer's fit is cut short at twice the fastest time so far, but not before this many seconds.
SHORTEST_LIMIT = 0.3
# The final has as many rounds as fit in this many seconds.
FINAL_SECONDS = 12.0
# PyTorch aims this far inside the gap, to cover the rounding of its float32 objective.
ROUNDING = 1e-6
BLOCK = 2000


class Race(NamedTuple):
    load: Callable[[Path, float], Problem]
    targets: dict[str, float]
    # The most seconds for a peer's fit, and the most steps by which ours is continued.
    limit: float = 30.0
    further_steps: int = 30


def generated(rows: int, columns: int, classes: int) -> Callable[[Path, float], Problem]:
    return lambda _, scale: embeddings.generated(round(rows * scale), columns, classes)


def stored(load: Callable[[Path], Problem]) -> Callable[[Path, float], Problem]:
    return lambda folder, scale: share(load(folder), scale)


LARGEST = "generated_1000"
RACES = {
    "generated_10": Race(generated(50_000, 384, 10), {"logistic": 6.0, **BOUNDED}),
    "generated_100": Race(generated(20_000, 384, 100), {"logistic": 4.0, **BOUNDED}),
    LARGEST: Race(generated(200_000, 512, 1000), {"logistic": 4.0}, 240.0, 3),
    "banking77": Race(stored(embeddings.banking77), {"logistic": 2.5, **BOUNDED}),
    "fashion": Race(stored(lambda _: embeddings.fashion()), {"logistic": 2.5, **BOUNDED}),
    "banking77_tfidf": Race(stored(embeddings.banking77_tfidf), {"logistic": 8.0, **BOUNDED}),
}


def _pytorch(X: Any, y: Array, C: float) -> Solver:
    from benchmarks.many_classes import pytorch  # Its thread pool stays out of our process.

    return pytorch.prepare(X, y, C)


PYTORCH = Peer("PyTorch LBFGS", _pytorch)
SCIKIT_LEARN = [logistic_regression("newton-cg"), logistic_regression("lbfgs")]


class Case(racing.Case):
    """One loss on one problem, with our fastest default fit so far."""

    def __init__(self, loss: str, problem: Problem, further_steps: int) -> None:
        self.loss, (self.X, self.y, self.lam) = loss, problem
        model = Trainer(loss, self.lam)
        sleep(SETTLE)
        ctypes.CDLL(None).malloc_trim(0)  # Freed memory that the fit could reuse would hide it.
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = resident("VmRSS")
        fit = timed(model, self.X, self.y)
        self.extra_bytes, self.passes = resident("VmHWM") - before, model.n_passes_
        self.ours = self.trial(fit, Setting(model.tol))
        model.set_params(warm_start=True, tol=1e-9, max_iter=further_steps)
        self.trial(timed(model, self.X, self.y), Setting(model.tol))

    def time_again(self) -> None:
        """The model does not change between fits, so only the clock is read."""
        sleep(SETTLE)
        seconds = timed(Trainer(self.loss, self.lam), self.X, self.y).seconds
        self.ours = self.ours._replace(seconds=min(self.ours.seconds, seconds))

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

    def qualified(self, ladders: list[Ladder]) -> list[tuple[Peer, Trial]]:
        """The fits within the gap, the fastest first."""
        found = [(x.peer, trial) for x in ladders for trial in x.trials if self.gap(trial) <= GAP]
        return sorted(found, key=lambda entry: entry[1].seconds)


def watch(case: Case, data: Path, limit: float) -> Ladder:
    """PyTorch shows its objective at every evaluation, so one run replaces a ladder."""
    setting = Setting(0, goal=case.best * (1 + GAP - ROUNDING))
    with closing(Worker(PYTORCH, data)) as worker:
        fit = worker.fit(setting, limit)
    return Ladder(PYTORCH, [case.trial(fit, setting)]) if fit else Ladder(PYTORCH, cut=limit)


def heats(case: Case, others: list[Peer], data: Path, longest: float) -> list[Ladder]:
    ladders = [watch(case, data, longest)]
    for peer in others:
        fastest = min((trial.seconds for _, trial in case.qualified(ladders)), default=inf)
        limit = min(longest, max(2 * fastest, SHORTEST_LIMIT))
        ladders.append(climb(case, peer, data, limit, fastest=fastest))
    return ladders


def final(cases: list[Case], ladders: list[Ladder], data: Path) -> None:
    """Time the fastest peer and our fits in turns, as far as they are short."""
    lead = cases[0]
    if not (entries := lead.qualified(ladders)):
        short = [case for case in cases if (ROUNDS - 1) * case.ours.seconds < FINAL_SECONDS]
        for case in short * (ROUNDS - 1):
            case.time_again()
        return
    peer, mark = entries[0]
    short = [case for case in cases if case.ours.seconds < FINAL_SECONDS / 2]
    seconds = mark.seconds + sum(case.ours.seconds for case in short)
    # The heats were the first round.
    if not (rounds := min(ROUNDS - 1, int(FINAL_SECONDS / seconds))):
        return
    trials = next(ladder.trials for ladder in ladders if ladder.peer is peer)
    with closing(Worker(peer, data)) as worker:
        for _ in range(rounds):
            sleep(SETTLE)
            if fit := worker.fit(mark.setting):
                trials.append(lead.trial(fit, mark.setting))
            for case in short:
                case.time_again()


def summary(name: str, cases: list[Case], ladders: list[Ladder]) -> None:
    entries, cuts = cases[0].qualified(ladders), [x.cut for x in ladders if x.cut]
    if entries:
        peer, seconds, over = entries[0][0].name, entries[0][1].seconds, ""
    else:
        peer, seconds, over = "none reached the gap", min(cuts, default=inf), "over "
    for case in cases:
        ratio, target = seconds / case.ours.seconds, RACES[name].targets[case.loss]
        gap = case.gap(case.ours)
        met = yes_no(ratio >= target and gap <= GAP)
        if over and ratio < target and gap <= GAP:
            met = "unknown"
        ours = f"{case.ours.seconds:.2f}", f"{gap:.0e}", f"{case.passes:.0f}"
        theirs = (f"{over}{seconds:.2f}", f"{over}{ratio:.2f}×") if seconds < inf else ("never", "")
        line(name, f"`{case.loss}`", *ours, peer, *theirs, f"{target:g}×", met)


def details(name: str, case: Case, ladders: list[Ladder]) -> Iterator[tuple[str, ...]]:
    for ladder in ladders:
        trial = min(ladder.trials, key=case.rank, default=None)
        seconds = f"over {ladder.cut:.3g}" if ladder.cut else "never"
        if trial is None:
            yield name, ladder.peer.name, seconds, "no fit ended", ""
            continue
        seconds = f"{trial.seconds:.2f}" if case.gap(trial) <= GAP else seconds
        tol = f"{trial.setting.tol:.0e}" if trial.setting.tol else "stopped at the gap"
        yield name, ladder.peer.name, seconds, f"{case.gap(trial):.1e}", tol


def report(names: list[str], folder: Path, scale: float, all_peers: bool) -> None:
    ours, theirs = ("Ours, s", "Gap", "Passes"), ("Fastest peer", "Peer, s")
    header("Data", "Loss", *ours, *theirs, "Ratio", "Target", "Met")
    rows: list[tuple[str, ...]] = []
    notes = []
    try:
        for name in names:
            race = RACES[name]
            X, y, lam = race.load(folder, scale)
            # A share of the rows may lack some classes.
            problem = X, np.unique(y, return_inverse=True)[1], lam
            cases = [Case(loss, problem, race.further_steps) for loss in race.targets]
            others = SCIKIT_LEARN if all_peers or name != LARGEST else []
            with TemporaryDirectory() as scratch:
                joblib.dump(problem, data := Path(scratch) / "problem")
                ladders = heats(cases[0], others, data, race.limit)
                final(cases, ladders, data)
            summary(name, cases, ladders)
            rows += details(name, cases[0], ladders)
            if name == LARGEST:
                extra = cases[0].extra_bytes
                notes.append(
                    f"On {name}, our peak extra memory is {extra / MB:.0f} MB and X takes "
                    f"{X.nbytes / MB:.0f} MB. Under the size of X: {yes_no(extra < X.nbytes)}."
                    + " Only PyTorch ran there; --all-peers adds scikit-learn."
                    * (not others)
                )
    finally:
        header("Data", "Peer", "Seconds", "Gap", "Tolerance")
        for row in rows:
            line(*row)
        for note in notes:
            print(f"\n{note}", flush=True)
