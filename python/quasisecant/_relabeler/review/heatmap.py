"""A confusion matrix as an SVG picture, which the page's style colours."""

from html import escape

import numpy as np

from quasisecant._data.types import Floats

# In pixels: the least side of a cell and of the grid, a character's width and a line's height.
_CELL, _GRID, _CHARACTER, _LINE = 30, 280, 7, 22
_LONGEST_NAME = 19
_UPRIGHT = 'transform="rotate(-90)"'


def as_svg(shares: Floats, names: list[str], description: str, side: str) -> str:
    """Row k of `shares` is the class `names[k]`. `side` says if that is "true" or "predicted"."""
    short = [_shortened(name) for name in names]
    cell, widest = max(_CELL, _GRID // len(names)), _CHARACTER * max(map(len, short))
    fit_across = widest < cell
    left, top = _LINE + 8 + widest, _LINE + (_LINE if fit_across else 8 + widest)
    middles = cell * (np.arange(len(names)) + 0.5)
    xs, ys = left + middles, top + middles
    parts = [
        _text(xs.mean(), 8, "given label", "middle", 'class="axis"'),
        _text(-ys.mean(), 8, f"{side} class", "middle", f'class="axis" {_UPRIGHT}'),
    ]
    for name, x, y in zip(short, xs, ys, strict=True):
        parts += [
            _text(left - 6, y, name, "end"),
            _text(x, top - _LINE / 2, name, "middle")
            if fit_across
            else _text(6 - top, x, name, "start", _UPRIGHT),
        ]
    for (row, column), share in np.ndenumerate(shares):
        hint = escape(f"{share:.1%} of the {side} {names[row]} are labelled {names[column]}")
        parts.append(
            f'<rect x="{left + cell * column}" y="{top + cell * row}" width="{cell}" '
            f'height="{cell}" class="{"right" if row == column else "wrong"}" '
            f'fill-opacity="{0.6 * share**0.7:.3f}"><title>{hint}</title></rect>'
        )
        if percent := round(100 * share):
            parts.append(_text(xs[column], ys[row], str(percent), "middle"))
    width, height = (margin + cell * len(names) + 1 for margin in (left, top))
    return (
        f'<svg width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img" '
        f'aria-label="{escape(description)}">{"".join(parts)}</svg>'
    )


def _text(x: float, y: float, content: str, anchor: str, extra: str = "") -> str:
    place = f'x="{x}" y="{y}" text-anchor="{anchor}" dominant-baseline="middle"'
    return f"<text {place} {extra}>{escape(content)}</text>"


def _shortened(name: str) -> str:
    """Names that are confused often start alike, so the end stays too."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
