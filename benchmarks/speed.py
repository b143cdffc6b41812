"""Our default fit against the fastest peer, each to a relative 1e-4 of the best value known.

Run it with `python -m benchmarks.speed DATA_FOLDER`, after installing the `bench` group.
"""

import argparse
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep
from typing import Any

import joblib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from quasisecant import Trainer
from threadpoolctl import threadpool_limits

from benchmarks import racing, workloads
from benchmarks.peers import Fit, Setting, Worker, peers, timed
from benchmarks.racing import GAP, LOSSES, ROUNDS, SETTLE, Ladder, Trial, climb
from benchmarks.timing import hardware

# A peer's fit is cut short at twice the time of the fastest that qualifies, within these seconds.
SHORTEST_LIMIT, LONGEST_LIMIT = 0.3, 12.0
# A ladder also ends once its fits add up to this many seconds.
PATIENCE = 25.0
DENSE = {"hinge": 5.0, "ramp": 2.0, "smoothed_01": 2.0, "logistic": 4.0}
# For each workload: its rows, and how many times as fast as the fastest peer each loss should be.
TARGETS = {
    **dict.fromkeys(
        ("dense", "dense_float32", "dense_scaled", "dense_sorted"), (workloads.ROWS, DENSE)
    ),
    # The first loss picks the peers, so `hinge` is here, without a target of its own.
    "dense_overlapping": (workloads.ROWS, {"hinge": None, "ramp": 3.0}),
    "fashion": (60_000, {"hinge": 2.0, "logistic": 2.0}),
    "a9a": (48_842, {"hinge": 2.0, "logistic": 2.0}),
    "imdb": (25_000, {"hinge": 1.2, "logistic": 1.2}),
}


class Case(racing.Case):
    """One loss on one workload of two classes."""

    def __init__(self, name: str, loss: str, workload: workloads.Workload) -> None:
        self.name, self.loss = name, loss
        self.X, self.y, self.lam = workload
        self._exact = self.X.astype(np.float64, copy=False)
        self.reference = self.ours(tol=1e-9)
        self.trial(self.reference, Setting(1e-9))

    def ours(self, **options: Any) -> Fit:
        return timed(Trainer(self.loss, self.lam, **options), self.X, self.y)

    def objective(self, fit: Fit) -> float:
        """Recompute the objective in float64, on one thread so that none is left spinning."""
        with threadpool_limits(1):
            margins = self.y * (self._exact @ fit.w + fit.b)
            return float(LOSSES[self.loss](margins).mean() + self.lam * fit.w @ fit.w)

    def intercept_in_the_way(self, fit: Fit, trial: Trial) -> bool:
        """Whether the peer's own objective, which penalises b, prefers `fit` to the best."""
        saved = self.lam * (self.reference.b**2 - fit.b**2) / trial.setting.scaling**2
        return bool(saved / self.best - self.gap(trial) > GAP / 2)


def race(case: Case, data: Path) -> list[Ladder]:
    ladders, limit = [], LONGEST_LIMIT
    for peer in peers(case.loss, case.X.shape[1]):
        ladders.append(ladder := climb(case, peer, data, limit, patience=PATIENCE))
        if not ladder.trials and limit == LONGEST_LIMIT and peer.has_max_iter:
            # It may yet be the closest, so see where a few iterations get it.
            setting = Setting(peer.loosest, max_iter=10)
            with closing(Worker(peer, data)) as worker:
                if fit := worker.fit(setting, limit):
                    ladder.trials.append(case.trial(fit, setting))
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
        if target is None:
            continue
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
                    if losses[0] not in targets:
                        axes.set_axis_off()
                        continue
                    cases = [Case(name, loss, workload) for loss in losses]
                    ladders = race(cases[0], data)
                    draw(axes, cases[0], ladders)
                    print(*final(cases, ladders, data), sep="\n", flush=True)
                    details += [peer_row(cases[0], ladder) for ladder in ladders]
    finally:
        print(*details, sep="\n")
    for axes, side in zip(grid[0], ("left", "right"), strict=True):
        handles, labels = axes.get_legend_handles_labels()
        if handles:
            figure.legend(handles, labels, loc=f"outside upper {side}", ncols=2, fontsize="small")
    figure.savefig(args.plot, dpi=90)


if __name__ == "__main__":
    main()
