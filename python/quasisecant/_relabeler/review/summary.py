"""The top of the page: a `Relabeler`'s findings as HTML that needs no script."""

from html import escape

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
    likely, labels = tallies.doubted(found)
    if found.intervals is None:
        noise = accuracy = "not known", "until some rows are verified"
    else:
        noise, accuracy = (
            (f"{value:.1%}", "{:.0%} interval: {:.1%} to {:.1%}".format(CONFIDENCE, *interval))
            for value, interval in [
                (found.noise_rate, found.intervals["noise_rate"]),
                (found.accuracy, found.intervals["accuracy"]),
            ]
        )
    wrong = f"{likely:,.0f}", f"of {labels:,.0f} labels; {found.checked.sum():,} verified"
    return "".join(
        f'<div class="card"><p class="eyebrow">{title}</p><p class="figure">{figure}</p>'
        f'<p class="note">{note}</p></div>'
        for title, (figure, note) in {
            "Noise rate": noise,
            "True accuracy of the model": accuracy,
            "Probably wrong" if found.intervals else "Disputed by a held-out model": wrong,
        }.items()
    )


def _panel(title: str, note: str, body: str) -> str:
    return f'<div class="card"><h2>{title}</h2><p class="note">{note}</p>{body}</div>'


def _breakable(name: str) -> str:
    """A long name then wraps between its words."""
    return escape(name).replace("_", "_<wbr>")


def _confusion(found: Findings, names: list[str]) -> str:
    counts, side = tallies.shown(found), "true" if found.intervals else "predicted"
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    shown = tallies.most_confused(shares, _CLASSES)
    note = f"The labels that each {side} class was given, in percent."
    if len(shown) < len(names):
        note += f" These are the {len(shown)} most confused of {len(names):,} classes."
    picture = heatmap.as_svg(shares[np.ix_(shown, shown)], [names[k] for k in shown], note, side)
    return _panel("Confusion", note, picture)


def _confusions(found: Findings, names: list[str]) -> str:
    rows = [
        f"<tr><td>{_breakable(names[given])}</td><td>{_breakable(names[true])}</td>"
        f"<td>{count:,.0f}</td></tr>"
        for given, true, count in tallies.confusions(found, _CONFUSIONS)
    ]
    title, other, note = (
        ("Commonest mistakes", "But truly", "The numbers of rows are estimates.")
        if found.intervals
        else ("Commonest disputes", "Predicted", "Either side may be right.")
    )
    if not rows:
        return _panel(title, "None stands out.", "")
    head = f"<tr><th>Labelled</th><th>{other}</th><th>Rows</th></tr>"
    return _panel(title, note, f"<table>{head}{''.join(rows)}</table>")


def _annotators(found: Findings) -> str:
    if not (voters := tallies.annotators(found.annotators, found.vote_counts)):
        return ""

    def line(each: tallies.Annotator) -> str:
        gauge = f'<progress value="{each.accuracy:.3f}" aria-hidden="true"></progress>'
        gauge, share = (gauge, f"{each.accuracy:.1%}") if each.is_ranked else ("too few", "")
        return (
            f"<tr><td>{_breakable(str(each.name))}</td><td>{each.votes_text}</td>"
            f'<td class="gauge">{gauge}</td><td>{share}</td></tr>'
        )

    measure = "is right" if found.intervals else "agrees with the most probable class"
    note = f"Each one's number of votes, and the estimated share of them that {measure}."
    if len(voters) > _ANNOTATORS:
        note += f" These are the lowest {_ANNOTATORS} of {len(voters):,}."
    return _panel("Annotators", note, f"<table>{''.join(map(line, voters[:_ANNOTATORS]))}</table>")
