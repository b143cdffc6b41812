"""The manual's tables, as Markdown. Each cell holds one figure."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import store
from benchmarks.catalogue import SECTIONS
from benchmarks.publish.formats import lead, race_names, rounded, times, unstacked, upper_bound
from benchmarks.store import read

Format = Callable[[Any], str]
POINTS, PERCENT, WHOLE = "{:.1f}".format, "{:.1%}".format, "{:,.0f}".format
CHANGE = "{:+.1f}".format


def _markdown(frame: pd.DataFrame, usual: Format = POINTS, **formats: Format) -> str:
    """The index is the first column. A keyword gives the format of the column of that title."""

    def cell(title: str, value: Any) -> str:
        if isinstance(value, str):
            return value
        return "" if pd.isna(value) else formats.get(title, usual)(value).replace("-", "−")

    titles = [frame.index.name or "", *frame.columns]
    rows = [[str(name), *map(cell, row.index, row)] for name, row in frame.iterrows()]
    head, *body = (f"| {' | '.join(row)} |" for row in [titles, *rows])
    return "\n".join([head, "|---|" + "--:|" * frame.shape[1], *body])


def _list(figures: Mapping[str, str]) -> str:
    return _markdown(pd.Series(figures).rename_axis("Measure").to_frame("Value"))


def _code(name: str) -> str:
    return f"`{name}`"


def conditions() -> str:
    runs = [store.runs()[section] for section in SECTIONS]
    commits = " and ".join(sorted({_code(run["commit"][:7]) for run in runs}))
    return f"Measured on {runs[0]['hardware']}, with a release build of commit {commits}."


def headline() -> str:
    ramp = read("speed.races").query("loss == 'ramp'").drop_duplicates("data", keep="last")
    columns = {
        "peer seconds": "Fastest SVM",
        "seconds": "`ramp`",
        "one thread seconds": "`ramp`, one thread",
        "quasisecant seconds": '`solver="quasisecant"`',
    }
    frame = ramp.set_index(race_names(ramp).rename("Seconds"))[list(columns)].rename(
        columns=columns
    )
    return _markdown(frame, rounded)


def robustness_headline() -> str:
    means = read("robustness.rising").groupby(["noise", "wrong"]).mean(numeric_only=True)
    rows = {
        "Clean": ("Flipped at random", 0),
        "20% flipped": ("Flipped at random", 0.2),
        "10% flipped, with features × 10": ("Outliers: flipped, and ten times too large", 0.1),
    }
    frame = means.loc[list(rows.values())].drop(columns="smoothed_01").set_axis(list(rows))
    return _markdown(frame.rename(columns=_code).rename_axis("Training rows"))


def gaps() -> str:
    races = pd.concat([read("speed.races"), read("many_classes.races")])
    is_convex = races["loss"].isin(["logistic", "hinge"])
    convex, bounded = (upper_bound(races["gap"][rows].max()) for rows in (is_convex, ~is_convex))
    return (
        f"Our convex fits end within a relative {convex} of the best objective, and the bounded "
        f"ones within {bounded} of their own fit continued at a tight tolerance."
    )


def threads() -> str:
    seconds = unstacked(read("threads.measured"), "fit", "threads", "seconds")
    bounds = unstacked(read("threads.bounds"), "fit", "cores", "speed-up")
    speed_ups = seconds.drop(columns=1).rdiv(seconds[1], axis=0)
    parts = (
        speed_ups.add_suffix(" threads, measured"),
        bounds[[16, 64]].add_suffix(" cores, at most"),
    )
    return _markdown(pd.concat(parts, axis=1).rename_axis("Speed-up"), times)


def solvers() -> str:
    fits = read("solvers.ratios")
    fits["ratio"] = fits["quasisecant seconds"] / fits["default seconds"]
    ratios = unstacked(fits, "data", "loss", "ratio").rename(columns=_code)
    excess = fits["excess objective"].max()
    table = _markdown(ratios.rename_axis("Ratio of times"), times)
    return (
        f'`solver="quasisecant"` ends at most {excess:.2%} above the objective of the '
        f"[default solver](solver.md), and takes this many times as long:\n\n{table}"
    )


def nonsmooth() -> str:
    seconds = unstacked(read("nonsmooth.large"), ["n", "problem"], "method", "seconds")
    is_fastest = seconds.eq(seconds.min(axis=1), axis=0) & np.isfinite(seconds)
    counts = {
        f"{title}, n = {n:,}": flags.loc[n].sum().where(seconds.loc[n].notna().any())
        for n in seconds.index.unique("n")
        for title, flags in (("Solved", np.isfinite(seconds)), ("Fastest", is_fastest))
    }
    small = read("nonsmooth.small").groupby("solver")[["error", "evaluations"]].max()
    worst, classic = small.drop("classic").max(), small.loc["classic"]
    error = upper_bound(worst["error"])
    return (
        f"{_markdown(pd.DataFrame(counts).rename_axis('Of ten problems'), WHOLE)}\n\n"
        f"On 20 small problems it ends within {error} of the minimum, in at most "
        f'{worst["evaluations"]:,.0f} evaluations. `"classic"` takes up to '
        f"{classic['evaluations']:,.0f}."
    )


def sparse_speed() -> str:
    seconds = unstacked(read("sparse.races"), ["data", "task"], "solver", "seconds")
    ours = seconds[["logistic", "smoothed_01", "ramp"]]
    frame = ours.rename(columns=_code)
    frame.insert(0, "Fastest peer", seconds.drop(columns=ours.columns).min(axis=1))
    return _markdown(frame.set_axis(frame.index.map(", ".join)).rename_axis("Seconds"), rounded)


def sparse_scores() -> str:
    fits = read("sparse.selection")
    scores = unstacked(fits, "data", "loss", "score").rename(columns=_code)
    kept = fits.groupby("loss", sort=False)["columns"].mean().map(WHOLE).rename(index=_code)
    frame = pd.concat([scores.map(POINTS), kept.to_frame("Columns kept, on average").T])
    return _markdown(frame.rename_axis("Test accuracy"))


def files() -> str:
    clicks = read("large_files.clicks")
    clicks["program"] += ", clicks"
    runs = pd.concat([clicks, read("command_line.commands")]).set_index("program").rename_axis("")
    columns = {"rows": "Rows", "seconds": "Seconds", "memory MB": "MB", "AUC": "AUC"}
    return _markdown(runs[list(columns)].rename(columns=columns), Rows=WHOLE, MB=WHOLE)


def costs() -> str:
    sections = ["decisions.serving", *(name for name in SECTIONS if name.startswith("costs."))]
    figures = pd.concat(map(read, sections)).set_index("measure")["value"].map(rounded).to_dict()
    fits = read("growth.tenfold")
    growth = (fits["all seconds"] / fits["tenth seconds"]).max()
    failures = int((~fits[["tenth converged", "all converged"]]).to_numpy().sum())
    figures[f"Time for ten times the rows, the worst of {len(fits)} cases"] = times(growth)
    return _list(figures | {"Fits among those that did not converge": str(failures)})


def other_noise() -> str:
    reviews, tables = read("robustness.reviews").iloc[0], read("robustness.imbalanced")
    return (
        f"On IMDB with 20% flipped, `ramp` scores {reviews['ramp']:.1f} and `LinearSVC` "
        f"{reviews['LinearSVC']:.1f}. On three clean, imbalanced tables, the loss `auc` has a mean "
        f"AUC of {tables['auc'].mean():.1f}, and `logistic` {tables['logistic'].mean():.1f}."
    )


def minima() -> str:
    columns = {
        "reached": "Reached",
        "reached from hinge": 'Reached with `init="hinge"`',
        "gave way": "The loss gives way",
    }
    means = read("breakdown.minima").groupby("kind")[list(columns)].mean()
    return _markdown(means.rename(columns=columns).rename_axis("Fits"), PERCENT)


def _aucs() -> pd.DataFrame:
    return unstacked(read("boosting.ranking"), ["condition", "data"], "method", "AUC")


def boosting() -> str:
    means = _aucs().groupby("condition", sort=False).mean()[["train", "LightGBM"]]
    return _markdown(means.rename(columns={"train": "`train`"}).rename_axis("Mean AUC"))


def boosting_headline() -> str:
    leads = _aucs().eval("train - LightGBM")
    clean, flipped, _ = leads.groupby("condition", sort=False).median()
    return (
        f"Its AUC is {lead(clean)} LightGBM's on clean labels, and {lead(flipped)} it with a "
        "fifth of them flipped. These are the median differences over eight tables."
    )


def boosting_others() -> str:
    fits = read("boosting.ranking")
    small = fits[fits["data"].isin(fits.query("method == 'EBM'")["data"])]
    seconds = small.groupby("method")["seconds"].median().map(rounded)
    classes, audit = read("boosting.many_classes").mean(), read("boosting.audit")
    clean, flipped = _aucs().eval("train - EBM").groupby("condition", sort=False).mean().dropna()
    return (
        f"- On the five small tables, `train` is {lead(clean)} EBM with clean labels, and "
        f"{lead(flipped)} it with 20% flipped.\n"
        f"- The median fit of a small table takes {seconds['train']} s of one core. LightGBM takes "
        f"{seconds['LightGBM']} s, and EBM {seconds['EBM']} s.\n"
        f"- On covertype's seven classes, `train` has an accuracy of {classes['train']:.1f}. "
        f"LightGBM, whose trees join more than two columns, has {classes['LightGBM']:.1f}.\n"
        "- With 5% flipped in the small tables, `audit` ranks the wrong labels with an average "
        f"precision of {audit['audit'].mean():.1f}, and cleanlab over boosting with "
        f"{audit['cleanlab'].mean():.1f}."
    )


def flips() -> str:
    by_set = read("flips.scores").groupby(["fit", "data"], sort=False).mean()
    means = by_set.groupby("fit", sort=False).mean()[["AUC", "log loss", "seconds"]]
    frame = means.set_axis(["AUC", "Log loss", "Seconds"], axis=1).rename_axis("Mean")
    return _markdown(frame, **{"Log loss": "{:.3f}".format})


def next_period() -> str:
    periods = read("decisions.next_period").set_index("until").rename_axis("AUC, trained until")
    columns = {
        "report": "Reported",
        "report under --time": "Reported under `--time`",
        "next period under --time": "Next period, under `--time`",
    }
    return _markdown(periods[list(columns)].rename(columns=columns))


def real_noise() -> str:
    sets = read("real_noise.by_set")
    means, voted = sets.mean(numeric_only=True), sets["Relabeler votes"].count()
    rows = {
        "Accuracy, from the given labels": ("logistic", "Relabeler"),
        "With 100 rows from `to_verify`": ("logistic verified", "Relabeler verified"),
        "With the 100 most suspect rows": ("", "Relabeler most suspect"),
        f"With all votes (or their majority), on {voted} sets": (
            "logistic votes",
            "Relabeler votes",
        ),
        "Average precision on the wrong labels": ("logistic AP", "Relabeler AP"),
    }
    cells = {title: [means.get(name) for name in names] for title, names in rows.items()}
    frame = pd.DataFrame(cells, ["Logistic regression", "`Relabeler`"]).T.rename_axis("Mean")
    covered = read("real_noise.intervals").filter(like="covered").to_numpy()
    others = read("real_noise.other_noise").groupby("loss")[["TrainerCV", "Relabeler"]].mean()
    leads = others["Relabeler"] - others["TrainerCV"]
    return (
        f"{_markdown(frame)}\n\n"
        f"- cleanlab scores {means['cleanlab']:.1f}, and a tuned `ramp` {means['ramp']:.1f}.\n"
        f"- With 100 verified rows, the estimated noise rate is off by "
        f"{means['noise rate error']:.1f} points, and the accuracy by "
        f"{means['accuracy error']:.1f}. "
        f"In four hard simulations, the 95% intervals cover the truth in {covered.min():.0f}% to "
        f"{covered.max():.0f}% of the draws.\n"
        f"- On clean tables it is {lead(leads['logistic'])} logistic regression. With many classes "
        f"and 30% flipped at random, it is {lead(leads['ramp'])} `ramp`."
    )


def defaults() -> str:
    cases, names = read("defaults.trainer"), ["Trainer", "LinearSVC", "LogisticRegression"]
    means = cases.groupby("kind", sort=False)[names].mean().rename(index=str.capitalize)
    behind = cases[names[1:]].min(axis=1) - cases["Trainer"]
    plateau, search = read("defaults.plateau").mean(numeric_only=True), read("defaults.search")
    lag = search["logistic AUC"] - search["AUC"]
    worse = sum(search["log loss"] > search["base rate log loss"])
    return (
        f"{_markdown(means.rename(columns='`{}()`'.format).rename_axis('Mean accuracy'))}\n\n"
        f"- `Trainer()` is over 3 points behind both peers in {sum(behind > 3)} of {len(cases)} "
        "cases.\n"
        f"- With many classes and λ = 0.1, `hinge` scores {plateau['hinge']:.1f} and `ramp` "
        f"{plateau['ramp']:.1f}. Without its [moved plateau](losses.md#many-classes), it has "
        f"{plateau['Ramp(s=-1)']:.1f}.\n"
        f'- On the {len(search)} raw sets, `TrainerCV()` trails the AUC of `TrainerCV("logistic")` '
        f"by {lag.mean():.1f} points on average, and {lag.max():.1f} at worst. Its log loss is "
        f"above the base rate's on {worse} of them."
    )


def unlabelled() -> str:
    sets = read("defaults.unlabelled")
    columns = {
        "default": "Default",
        "fixed weight": "`unlabeled_weight=0.3`",
        "self-training": "Self-training",
    }
    alone = sets[["Trainer", "Trainer", "LogisticRegression"]].to_numpy()
    gains = (sets[list(columns)] - alone).rename(columns=columns)
    means = gains.groupby(sets["kind"], sort=False).mean().rename(index="Mean on {}".format)
    frame = pd.concat([means, gains.min().to_frame("Worst set").T])
    return _markdown(frame.rename_axis("Gain in accuracy"), CHANGE)


def paper_times() -> str:
    fits = read("paper.times").set_index(["solver", "data"])
    classic, default = (fits.loc[solver].to_numpy() for solver in ("classic", "auto"))
    return (
        f'Ours take {rounded(classic.min())} to {rounded(classic.max())} ms with `"classic"`, and '
        f"at most {rounded(default.max())} ms with the default solver."
    )


def paper_claims() -> str:
    tests = read("paper.claims")
    verdicts = {
        "Clearly for": tests["difference"] > tests["half width"],
        "Unclear": tests["difference"].abs() <= tests["half width"],
        "Clearly against": tests["difference"] < -tests["half width"],
    }
    counts = pd.DataFrame(verdicts).groupby(tests["claim"], sort=False).sum()
    return _markdown(counts.rename_axis("Claim"), WHOLE)
