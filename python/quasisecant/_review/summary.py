"""The top of the page: a `Relabeler`'s findings as HTML that needs no script."""

from html import escape
from math import isnan

import numpy as np

from quasisecant import _tables
from quasisecant._relabel import report
from quasisecant._relabel.findings import Findings
from quasisecant._relabel.strata import CONFIDENCE
from quasisecant._relabeler import Relabeler, required_findings

# The most classes in the picture, confusions in the list, and annotators.
_CLASSES, _CONFUSIONS, _ANNOTATORS = 12, 8, 20
# The picture's measures, in pixels, and the most characters of a name in it.
_CELL, _CHARACTER, _TITLE, _NAME = 40, 7, 22, 20


def as_html(model: Relabeler) -> str:
    found, names = required_findings(model), [str(name) for name in model.classes_]
    panels = [_confusion(found, names), _confusions(found, names), _annotators(found)]
    note = "" if found.intervals else f'<p class="note">{escape(report.WITHOUT_VERIFIED)}</p>'
    figures = f'<div class="figures">{_figures(found)}</div>'
    return f'{figures}{note}<div class="panels">{"".join(panels)}</div>'


def _figures(found: Findings) -> str:
    likely, labels = report.probably_wrong(found)
    if found.intervals is None:
        noise = f"at least {found.noise_rate:.1%}", "of the labels are wrong; a lower bound"
        accuracy = "not known", "until some rows are verified"
    else:
        noise, accuracy = (
            (f"{value:.1%}", "{:.0%} interval: {:.1%} to {:.1%}".format(CONFIDENCE, *interval))
            for value, interval in [
                (found.noise_rate, found.intervals["noise_rate"]),
                (found.accuracy, found.intervals["accuracy"]),
            ]
        )
    wrong = f"{likely:,}", f"of {labels:,} labels; {found.checked.sum():,} rows are verified"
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


def _confusion(found: Findings, names: list[str]) -> str:
    shown = report.most_confused(found.confusion, _CLASSES)
    shares, names = found.confusion[np.ix_(shown, shown)], [names[code] for code in shown]
    margin = _TITLE + 8 + _CHARACTER * min(_NAME, max(map(len, names)))
    cell = max(_CELL, 240 // len(shown))
    side, middles = margin + cell * len(shown), margin + cell * (np.arange(len(shown)) + 0.5)

    def text(x: float, y: float, content: str, anchor: str, extra: str = "") -> str:
        place = f'x="{x}" y="{y}" text-anchor="{anchor}" dominant-baseline="middle"'
        return f"<text {place} {extra}>{escape(content)}</text>"

    upright = 'transform="rotate(-90)"'
    parts = [
        text(middles.mean(), 8, "given label", "middle", 'class="axis"'),
        text(-middles.mean(), 8, "true class", "middle", f'class="axis" {upright}'),
    ]
    for name, middle in zip(names, middles, strict=True):
        short = name if len(name) <= _NAME else f"{name[: _NAME - 1]}…"
        parts += [
            text(margin - 6, middle, short, "end"),
            text(6 - margin, middle, short, "start", upright),
        ]
    for (row, column), share in np.ndenumerate(shares):
        hint = escape(f"{share:.1%} of the true {names[row]} are labelled {names[column]}")
        parts.append(
            f'<rect x="{margin + cell * column}" y="{margin + cell * row}" width="{cell}" '
            f'height="{cell}" class="{"right" if row == column else "wrong"}" '
            f'fill-opacity="{0.6 * share**0.7:.3f}"><title>{hint}</title></rect>'
        )
        if share >= 0.005:
            parts.append(text(middles[column], middles[row], f"{share:.0%}", "middle"))
    note = "The labels that each true class was given."
    if len(shown) < len(found.confusion):
        note += f" These are the {len(shown)} most confused of {len(found.confusion):,} classes."
    picture = f'<svg viewBox="0 0 {side + 1} {side + 1}" role="img" aria-label="{note}">'
    return _panel("Confusion", note, f"{picture}{''.join(parts)}</svg>")


def _confusions(found: Findings, names: list[str]) -> str:
    rows = [
        [names[given], names[true], f"{count:,.0f}"]
        for given, true, count in report.confusions(found, _CONFUSIONS)
    ]
    if not rows:
        return _panel("Commonest mistakes", "None stands out.", "")
    table = _tables.as_html([["Labelled", "But truly", "Rows"], *rows])
    return _panel("Commonest mistakes", "The numbers of rows are estimates.", table)


def _annotators(found: Findings) -> str:
    voted = [pair for pair in (found.annotators or {}).items() if not isnan(pair[1])]
    if not voted:
        return ""
    rows = "".join(
        f'<tr><td>{escape(str(name))}</td><td><progress value="{accuracy:.3f}"></progress></td>'
        f"<td>{accuracy:.1%}</td></tr>"
        for name, accuracy in sorted(voted, key=lambda pair: pair[1])[:_ANNOTATORS]
    )
    note = "The estimated share of each one's votes that is right."
    if len(voted) > _ANNOTATORS:
        note += f" These are the {_ANNOTATORS} least accurate of {len(voted):,}."
    return _panel("Annotators", note, f"<table>{rows}</table>")
