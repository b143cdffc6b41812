"""A fitted `Relabeler`'s findings in words and tables."""

import html
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.missing import NO_LABEL
from quasisecant._display import tables
from quasisecant._files.atomic import replacing
from quasisecant._relabeler.findings import Findings, joint_counts
from quasisecant._relabeler.review import page
from quasisecant._relabeler.strata import CONFIDENCE
from quasisecant._relabeler.tallies import WITHOUT_VERIFIED, confusions, probably_wrong

if TYPE_CHECKING:
    import pandas as pd

# A printed table shows this many classes or annotators, the worst first.
_SHOWN = 20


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
        """A pandas frame by class, in rows: labelled, estimated, wrong and mostly_is.

        They are the rows with that label, the rows truly of that class, the rows that have the
        label wrongly, and the true class of most of those.
        """
        import pandas as pd

        return pd.DataFrame(self.by_class).set_index("class")

    def _tables(self) -> list[tables.Rows]:
        rows = sorted(zip(*self.by_class.values(), strict=True), key=lambda row: -row[3])
        classes = [
            [str(name), f"{given:,}", f"{true:,.0f}", f"{wrong:,.0f}", str(other) * (wrong > 0.5)]
            for name, given, true, wrong, other in rows
        ]
        found = [_shortened(["class", "labelled", "estimated", "wrong", "mostly is"], classes)]
        if voted := [pair for pair in self.annotators.items() if not np.isnan(pair[1])]:
            voted.sort(key=lambda pair: pair[1])
            cells = [[str(name), f"{accuracy:.1%}"] for name, accuracy in voted]
            found.append(_shortened(["annotator", "accuracy"], cells))
        return found

    def __setstate__(self, state: dict[str, Any]) -> None:
        # One of release 0.2 holds its estimator, and is made anew from that.
        vars(self).update(vars(state["_model"].report()) if "_model" in state else state)

    def __repr__(self) -> str:
        return "\n\n".join(["\n".join(self.summary), *map(tables.as_text, self._tables())])

    def _repr_html_(self) -> str:
        summary = html.escape(" ".join(self.summary))
        return f"<p>{summary}</p>{''.join(map(tables.as_html, self._tables()))}"


def _shortened(head: list[str], rows: tables.Rows) -> tables.Rows:
    more = [[f"and {len(rows) - _SHOWN:,} more", *[""] * len(head[1:])]] * (len(rows) > _SHOWN)
    return [head, *rows[:_SHOWN], *more]


def of(findings: Findings, classes: NDArray[Any]) -> Report:
    names = classes.tolist()
    given, posterior = findings.given, findings.label_proba
    wrong = joint_counts(posterior, given)
    np.fill_diagonal(wrong, 0)
    by_class = {
        "class": names,
        "labelled": np.bincount(given[given != NO_LABEL], minlength=len(names)).tolist(),
        "estimated": posterior.sum(axis=0).tolist(),
        "wrong": wrong.sum(axis=0).tolist(),
        "mostly_is": [names[true.argmax()] if true.any() else None for true in wrong.T],
    }
    return Report(_summary(findings, names), by_class, findings.annotators or {}, findings)


def _summary(findings: Findings, names: list[Any]) -> list[str]:
    counts = ["{:,} of {:,} labels are probably wrong.".format(*probably_wrong(findings))]
    if mistakes := [
        f"the label {names[given]!r} for a true {names[true]!r} (about {rows:,.0f})"
        for given, true, rows in confusions(findings, 3)
    ]:
        counts.append(f"Most often confused: {'; '.join(mistakes)}.")
    if findings.intervals is None:
        bound = f"Noise rate: at least {findings.noise_rate:.1%}. This estimate is a lower bound."
        return [bound, *counts, WITHOUT_VERIFIED]

    def line(title: str, value: float | None, interval: tuple[float, float]) -> str:
        low, high = interval
        return f"{title}: {value:.1%} ({CONFIDENCE:.0%} interval {low:.1%} to {high:.1%})."

    return [
        line("Noise rate", findings.noise_rate, findings.intervals["noise_rate"]),
        line("True accuracy of the model", findings.accuracy, findings.intervals["accuracy"]),
        *counts,
        f"Verified rows: {np.count_nonzero(findings.checked):,}.",
    ]
