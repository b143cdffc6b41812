"""The top of the page: a `Relabeler`'s findings as HTML that needs no script."""

from html import escape
from math import isnan

import numpy as np

from quasisecant._relabeler import tallies
from quasisecant._relabeler.findings import Findings
from quasisecant._relabeler.review import heatmap
from quasisecant._relabeler.strata import CONFIDENCE

# The most classes in the picture, confusions in the list, and annotators.
_CLASSES, _CONFUSIONS, _ANNOTATORS = 10, 8, 20


def as_html(found: Findings, names: list[str]) -> str:
    tables = f'<div class="stack">{_confusions(found, names)}{_annotators(found)}</div>'
    note = "" if found.intervals else f'<p class="note">{escape(tallies.WITHOUT_VERIFIED)}</p>'
    figures = f'<div class="figures">{_figures(found)}</div>'
    return f'{figures}{note}<div class="panels">{_confusion(found, names)}{tables}</div>'


def _figures(found: Findings) -> str:
    likely, labels = tallies.probably_wrong(found)
    if found.intervals is None:
        noise = f"at least {found.noise_rate:.1%}", "of the labels are wrong"
        accuracy = "not known", "until some rows are verified"
    else:
        noise, accuracy = (
            (f"{value:.1%}", "{:.0%} interval: {:.1%} to {:.1%}".format(CONFIDENCE, *interval))
            for value, interval in [
                (found.noise_rate, found.intervals["noise_rate"]),
                (found.accuracy, found.intervals["accuracy"]),
            ]
        )
    wrong = f"{likely:,}", f"of {labels:,} labels; {found.checked.sum():,} verified"
    return "".join(
        f'<div class="card"><p class="eyebrow">{title}</p><p class="figure">{figure}</p>'
        f'<p class="note">{note}</p></div>'
        for title, (figure, note) in {
            "Noise rate": noise,
            "True accuracy of the model": accuracy,
            "Probably wrong": wrong,
        }.items()
    )


def _panel(title: str, note: str, body: str) -> str:
    return f'<div class="card"><h2>{title}</h2><p class="note">{note}</p>{body}</div>'


def _breakable(name: str) -> str:
    """A long name then wraps between its words."""
    return escape(name).replace("_", "_<wbr>")


def _confusion(found: Findings, names: list[str]) -> str:
    shown = tallies.most_confused(found.confusion, _CLASSES)
    note = "The labels that each true class was given, in percent."
    if len(shown) < len(names):
        note += f" These are the {len(shown)} most confused of {len(names):,} classes."
    picture = heatmap.as_svg(found.confusion[np.ix_(shown, shown)], [names[k] for k in shown], note)
    return _panel("Confusion", note, picture)


def _confusions(found: Findings, names: list[str]) -> str:
    rows = [
        f"<tr><td>{_breakable(names[given])}</td><td>{_breakable(names[true])}</td>"
        f"<td>{count:,.0f}</td></tr>"
        for given, true, count in tallies.confusions(found, _CONFUSIONS)
    ]
    if not rows:
        return _panel("Commonest mistakes", "None stands out.", "")
    head = "<tr><th>Labelled</th><th>But truly</th><th>Rows</th></tr>"
    table = f"<table>{head}{''.join(rows)}</table>"
    return _panel("Commonest mistakes", "The numbers of rows are estimates.", table)


def _annotators(found: Findings) -> str:
    voted = [pair for pair in (found.annotators or {}).items() if not isnan(pair[1])]
    if not voted:
        return ""
    rows = "".join(
        f"<tr><td>{_breakable(str(name))}</td>"
        f'<td class="gauge"><progress value="{accuracy:.3f}" aria-hidden="true"></progress></td>'
        f"<td>{accuracy:.1%}</td></tr>"
        for name, accuracy in sorted(voted, key=lambda pair: pair[1])[:_ANNOTATORS]
    )
    note = "The estimated share of each one's votes that is right."
    if len(voted) > _ANNOTATORS:
        note += f" These are the {_ANNOTATORS} least accurate of {len(voted):,}."
    return _panel("Annotators", note, f"<table>{rows}</table>")
