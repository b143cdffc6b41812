"""Our default fit against the fastest peer, each to a relative 1e-4 of the best value known.

Run it with `python -m benchmarks.speed DATA_FOLDER`, after installing the `bench` group.
"""

import argparse
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep
from typing import Any, NamedTuple

import joblib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from quasisecant import Trainer
from threadpoolctl import threadpool_limits

from benchmarks import workloads
from benchmarks.peers import Fit, Peer, Setting, Worker, peers, timed
from benchmarks.timing import hardware

GAP = 1e-4
ROUNDS = 3
# A peer's fit is cut short at twice the time of the fastest that qualifies, within these seconds.
SHORTEST_LIMIT, LONGEST_LIMIT = 0.3, 12.0
# A ladder also ends after this many fits, or once they add up to this many seconds.
RUNGS, PATIENCE = 12, 25.0
# Seconds for the last fit's threads to stop spinning.
SETTLE = 0.1
LOSSES = {
    "hinge": lambda t: np.maximum(0, 1 - t),
    "logistic": lambda t: np.logaddexp(0, -t),
    "ramp": lambda t: np.clip(1 - t, 0, 2),
    "smoothed_01": lambda t: np.polyval([0.25, 0, -0.75, 0.5], np.clip(t, -1, 1)),
}
DENSE = {"hinge": 5.0, "ramp": 2.0, "smoothed_01": 2.0, "logistic": 4.0}
# For each workload: its rows, and how many times as fast as the fastest peer each loss should be.
TARGETS = {
    **dict.fromkeys(
        ("dense", "dense_float32", "dense_scaled", "dense_sorted"), (workloads.ROWS, DENSE)
    ),
    "fashion": (60_000, {"hinge": 2.0, "logistic": 2.0}),
    "a9a": (48_842, {"hinge": 2.0, "logistic": 2.0}),
    "imdb": (25_000, {"hinge": 1.2, "logistic": 1.2}),
}


class Trial(NamedTuple):
    setting: Setting
    seconds: float
    value: float


class Case:
    """One loss on one workload, with the best value that any fit has reached."""

    def __init__(self, name: str, loss: str, workload: workloads.Workload) -> None:
        self.name, self.loss = name, loss
        self.X, self.y, self.lam = workload
        self._exact = self.X.astype(np.float64, copy=False)
        self.reference = self.ours(tol=1e-9)
        self.best = np.inf
        self.trial(self.reference, Setting(1e-9))

    def ours(self, **options: Any) -> Fit:
        return timed(Trainer(self.loss, self.lam, **options), self.X, self.y)

    def trial(self, fit: Fit, setting: Setting) -> Trial:
        """Recompute the objective in float64, on one thread so that none is left spinning."""
        with threadpool_limits(1):
            margins = self.y * (self._exact @ fit.w + fit.b)
            value = float(LOSSES[self.loss](margins).mean() + self.lam * fit.w @ fit.w)
        value = value if np.isfinite(value) else np.inf
        self.best = min(self.best, value)
        return Trial(setting, fit.seconds, value)

    def gap(self, trial: Trial) -> float:
        return float(trial.value / self.best - 1)

    def rank(self, trial: Trial) -> tuple[float, float]:
        """Fits that qualify come first, by time, and the others follow, by gap."""
        return max(self.gap(trial), GAP), trial.seconds

    def intercept_in_the_way(self, fit: Fit, trial: Trial) -> bool:
        """Whether the peer's own objective, which penalises b, prefers `fit` to the best."""
        saved = self.lam * (self.reference.b**2 - fit.b**2) / trial.setting.scaling**2
        return bool(saved / self.best - self.gap(trial) > GAP / 2)


@dataclass
class Ladder:
    """A peer's fits, and the limit in seconds that cut them short, if any did."""

    peer: Peer
    trials: list[Trial] = field(default_factory=list)
    cut: float | None = None


def climb(case: Case, peer: Peer, data: Path, limit: float) -> Ladder:
    """Tighten the tolerance by tens until the peer qualifies, then try three times looser."""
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
            if sum(done.seconds for done in ladder.trials) > PATIENCE:
                ladder.cut = trial.seconds
                break
            if peer.penalises_intercept and case.intercept_in_the_way(fit, trial):
                setting = setting._replace(scaling=3 * setting.scaling)
            else:
                setting = setting._replace(tol=setting.tol / 10)
    if not ladder.trials and limit == LONGEST_LIMIT and peer.has_max_iter:
        # It may yet be the closest, so see where a few iterations get it.
        setting = setting._replace(max_iter=10)
        with closing(Worker(peer, data)) as worker:
            if fit := worker.fit(setting, limit):
                ladder.trials.append(case.trial(fit, setting))
    return ladder


def race(case: Case, data: Path) -> list[Ladder]:
    ladders, limit = [], LONGEST_LIMIT
    for peer in peers(case.loss, case.X.shape[1]):
        ladders.append(ladder := climb(case, peer, data, limit))
        for trial in ladder.trials:
            if case.gap(trial) <= GAP:
                limit = min(limit, max(2 * trial.seconds, SHORTEST_LIMIT))
    return ladders


def final(cases: list[Case], ladders: list[Ladder], data: Path) -> list[str]:
    """Time our cases and the best peer of the first in turn, for their rows of the summary."""
    lead = cases[0]
    entries = ((ladder.peer, trial) for ladder in ladders for trial in ladder.trials)
    peer, mark = min(entries, key=lambda entry: lead.rank(entry[1]))
    theirs, ours = [], []
    with closing(Worker(peer, data)) as worker:
        for _ in range(ROUNDS):
            sleep(SETTLE)
            if fit := worker.fit(mark.setting):
                theirs.append(lead.trial(fit, mark.setting))
            sleep(SETTLE)
            ours.append([case.trial(case.ours(), Setting(Trainer().tol)) for case in cases])
    # A peer's threads can make its fits differ, and a repeat that misses the gap does not count.
    if lead.gap(mark) <= GAP:
        mark = min([trial for trial in theirs if lead.gap(trial) <= GAP] or [mark], key=lead.rank)
    else:
        mark = min(theirs, key=lambda trial: trial.seconds)
    name = peer.name + " (closest)" * (lead.gap(mark) > GAP)
    rows = []
    for case, trials in zip(cases, zip(*ours, strict=True), strict=True):
        best = min(trials, key=lambda trial: trial.seconds)
        ratio, target = mark.seconds / best.seconds, TARGETS[case.name][1][case.loss]
        met = "yes" if ratio >= target and case.gap(best) <= GAP else "no"
        rows.append(
            f"| {case.name} | `{case.loss}` | {best.seconds:.3f} | {case.gap(best):.0e} | {name} "
            f"| {mark.seconds:.3f} | {lead.gap(mark):.0e} | {ratio:.1f}× | {target:g}× | {met} |"
        )
    return rows


def peer_row(case: Case, ladder: Ladder) -> str:
    start = f"| {case.name} | `{case.loss}` | {ladder.peer.name} |"
    if not ladder.trials:
        return f"{start} > {ladder.cut:.2g} | no fit ended | |"
    trial = min(ladder.trials, key=case.rank)
    seconds, setting = f"{trial.seconds:.3f}", trial.setting
    if case.gap(trial) > GAP:
        seconds = f"> {ladder.cut:.2g}" if ladder.cut else "never"
    words = f"tol {setting.tol:.0e}"
    words += f", intercept scaling {setting.scaling:g}" * (setting.scaling != 1)
    words += f", {setting.max_iter} iterations" * (setting.max_iter != Setting(0).max_iter)
    return f"{start} {seconds} | {case.gap(trial):.1e} | {words} |"


def draw(axes: Any, case: Case, ladders: list[Ladder]) -> None:
    """Gap against time, with a point for each whole fit."""
    ours = [case.trial(case.ours(tol=tol), Setting(tol)) for tol in (1e-2, 1e-3, 1e-4, 1e-6, 1e-8)]
    every = [peer.name for peer in peers(case.loss, 0)]
    curves = [("quasisecant", "black", ours)]
    curves += [(x.peer.name, f"C{every.index(x.peer.name)}", x.trials) for x in ladders]
    for name, colour, trials in curves:
        trials = sorted(trials, key=lambda trial: (trial.setting.scaling, -trial.setting.tol))
        gaps = [max(case.gap(trial), 1e-9) for trial in trials]
        axes.loglog([trial.seconds for trial in trials], gaps, ".-", color=colour, label=name)
    axes.axhline(GAP, color="grey", linestyle=":")
    axes.tick_params(which="minor", labelbottom=False)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(title=f"{case.name}, {case.loss}", xlabel="seconds", ylabel="relative gap")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds svmlight/a9a.gz")
    parser.add_argument("--only", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    parser.add_argument("--plot", type=Path, default=Path("docs/img/speed.png"))
    args = parser.parse_args()
    args.plot.parent.mkdir(parents=True, exist_ok=True)
    figure = Figure(figsize=(11, 1 + 2.6 * len(args.only)), layout="constrained")
    grid = figure.subplots(len(args.only), 2, squeeze=False)

    print(f"{hardware()}\n\n| Data | Loss | Ours, s | Gap | Fastest peer | Peer, s | Gap ", end="")
    print("| Ratio | Target | Met |\n" + "|---" * 10 + "|", flush=True)
    details = ["\n| Data | Loss | Peer | Seconds | Gap | Setting |\n" + "|---" * 6 + "|"]
    try:
        for name, panels in zip(args.only, grid, strict=True):
            rows, targets = TARGETS[name]
            load = getattr(workloads, name)
            load = partial(load, args.folder) if name == "a9a" else load
            workload = load(round(rows * args.scale))
            with TemporaryDirectory() as folder:
                joblib.dump(workload, data := Path(folder) / "workload")
                groups = [loss for loss in targets if loss != "logistic"], ["logistic"]
                for losses, axes in zip(groups, panels, strict=True):
                    cases = [Case(name, loss, workload) for loss in losses]
                    ladders = race(cases[0], data)
                    draw(axes, cases[0], ladders)
                    print(*final(cases, ladders, data), sep="\n", flush=True)
                    details += [peer_row(cases[0], ladder) for ladder in ladders]
    finally:
        print(*details, sep="\n")
    for axes, side in zip(grid[0], ("left", "right"), strict=True):
        handles, labels = axes.get_legend_handles_labels()
        figure.legend(handles, labels, loc=f"outside upper {side}", ncols=2, fontsize="small")
    figure.savefig(args.plot, dpi=90)


if __name__ == "__main__":
    main()
