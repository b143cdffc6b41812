"""A fitted `Relabeler`'s findings in words and tables."""

import html
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from quasisecant import _migrations
from quasisecant._display import tables
from quasisecant._files.atomic import replacing
from quasisecant._relabeler import tallies
from quasisecant._relabeler.findings import Findings
from quasisecant._relabeler.review import page
from quasisecant._relabeler.strata import CONFIDENCE

if TYPE_CHECKING:
    import pandas as pd

# A printed table shows this many classes or annotators, the worst first.
_SHOWN = 20
_FEW_VERIFIED = 20


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """What a `Relabeler` found. It prints as a summary and a table of the classes."""

    summary: list[str]
    """A few sentences."""
    by_class: dict[str, list[Any]]
    """The columns of `to_frame`."""
    annotators: dict[Any, float]
    _findings: Findings

    def to_html(
        self, path: str | os.PathLike[str], data: Any, n: int = 100, *, title: str = "Labels"
    ) -> None:
        """Write the page of ``quasisecant audit --report``, with `n` rows to check.

        `data` is what to show of the training rows, in their order: a frame, an array or texts.
        """
        with replacing(path) as stream:
            stream.write(page.of_data(self._findings, self.by_class["class"], data, n, title))

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame by class: labelled, estimated, wrong, mostly_is and disputed.

        By weight, they are the rows with that label, those truly of that class, those that have the
        label wrongly, the true class of most of those, and the rows whose label a held-out model
        disputes. Without verified rows, the middle three rest on the model's assumptions.
        """
        import pandas as pd

        return pd.DataFrame(self.by_class).set_index("class")

    def _tables(self) -> list[tables.Rows]:
        found, names = self._findings, self.by_class["class"]
        counts = tallies.shown(found)
        wrong = tallies.off_diagonal(counts)
        columns = {"class": list(map(str, names)), "labelled": _rounded(counts.sum(axis=0))}
        others = [str(names[each.argmax()]) * bool(each.sum() > 0.5) for each in wrong.T]
        if found.intervals:
            columns["estimated"] = _rounded(self.by_class["estimated"])
        titles = ("wrong", "mostly is") if found.intervals else ("disputed", "mostly predicted")
        columns |= dict(zip(titles, (_rounded(wrong.sum(axis=0)), others), strict=True))
        order = np.argsort(-wrong.sum(axis=0), kind="stable")
        shown = [_shortened([*columns], [[each[k] for each in columns.values()] for k in order])]
        if voters := tallies.annotators(found.annotators, found.vote_counts):
            cells = [
                [
                    str(each.name),
                    each.votes_text,
                    f"{each.accuracy:.1%}" if each.is_ranked else "too few",
                ]
                for each in voters
            ]
            measure = "accuracy" if found.intervals else "agreement"
            shown.append(_shortened(["annotator", "votes", measure], cells))
        return shown

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_migrations.report_state(state))

    def __repr__(self) -> str:
        return "\n\n".join(["\n".join(self.summary), *map(tables.as_text, self._tables())])

    def _repr_html_(self) -> str:
        summary = html.escape(" ".join(self.summary))
        return f"<p>{summary}</p>{''.join(map(tables.as_html, self._tables()))}"


def _shortened(head: list[str], rows: tables.Rows) -> tables.Rows:
    more = [[f"and {len(rows) - _SHOWN:,} more", *[""] * len(head[1:])]] * (len(rows) > _SHOWN)
    return [head, *rows[:_SHOWN], *more]


def _rounded(counts: Any) -> list[str]:
    return [f"{count:,.0f}" for count in counts]


def report_of(findings: Findings, classes: NDArray[Any]) -> Report:
    names, disputes = classes.tolist(), tallies.disputes(findings)
    wrong = tallies.off_diagonal(tallies.estimated(findings))
    counted = int if findings.weights is None else float
    by_class = {
        "class": names,
        "labelled": list(map(counted, disputes.sum(axis=0))),
        "estimated": (findings.row_weights @ findings.label_proba).tolist(),
        "wrong": wrong.sum(axis=0).tolist(),
        "mostly_is": [names[true.argmax()] if true.any() else None for true in wrong.T],
        "disputed": list(map(counted, tallies.off_diagonal(disputes).sum(axis=0))),
    }
    return Report(_summary(findings, names), by_class, findings.annotators or {}, findings)


def _summary(findings: Findings, names: list[Any]) -> list[str]:
    doubted, labels = tallies.doubted(findings)
    count = f"{doubted:,.0f} of {labels:,.0f} labels" + ", by weight," * (
        findings.weights is not None
    )
    commonest = [
        (names[given], names[other], rows) for given, other, rows in tallies.confusions(findings, 3)
    ]
    if findings.intervals is None:
        pairs = "; ".join(
            "the label {!r} where it predicts {!r} ({:,.0f})".format(*each) for each in commonest
        )
        return [
            f"{count} are disputed by a model that has not seen them ({doubted / labels:.1%}).",
            *[f"Most often disputed: {pairs}."] * bool(pairs),
            tallies.WITHOUT_VERIFIED,
        ]
    pairs = "; ".join(
        "the label {!r} for a true {!r} (about {:,.0f})".format(*each) for each in commonest
    )
    counts = [f"{count} are probably wrong.", *[f"Most often confused: {pairs}."] * bool(pairs)]

    def line(title: str, value: float | None, interval: tuple[float, float]) -> str:
        low, high = interval
        return f"{title}: {value:.1%} ({CONFIDENCE:.0%} interval {low:.1%} to {high:.1%})."

    return [
        line("Noise rate", findings.noise_rate, findings.intervals["noise_rate"]),
        line("True accuracy of the model", findings.accuracy, findings.intervals["accuracy"]),
        *counts,
        f"Verified rows: {np.count_nonzero(findings.checked):,}.",
        *["So few leave both estimates to chance. Go by the intervals, or verify more."]
        * bool(np.count_nonzero(findings.checked) < min(_FEW_VERIFIED, len(findings.checked))),
    ]
