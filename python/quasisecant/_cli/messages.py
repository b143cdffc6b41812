"""Reports and warnings, on standard error."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from quasisecant._fitting.advice import Remedy, carried_by

# Where a remedy names a Python parameter, the option that does the same.
_REMEDIES = {
    Remedy.FIT_AT_LIMIT: "Try a larger --lam.",
    Remedy.FIT_STALLED: "Try a larger --lam.",
    **dict.fromkeys(
        (Remedy.FIT_COLLAPSED, Remedy.FIT_COLLAPSED_AT_FIXED_LAM),
        "Try a smaller --lam, or --class-weight balanced. --lam auto picks one from the data.",
    ),
    Remedy.FOLDS_AT_LIMIT: "Try a larger --lam.",
    Remedy.FOLDS_STALLED: "Try a larger --lam.",
    Remedy.COMPARISON_COLLAPSED: "Try --class-weight balanced.",
}


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    _console().print(printable(text), soft_wrap=True)


def warn(warning: Warning | str) -> None:
    advice = carried_by(warning)
    if advice is not None and advice.remedy in _REMEDIES:
        warning = f"{advice.finding} {_REMEDIES[advice.remedy]}"
    say(f"Warning: {warning}")


def show(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in titles:
        table.add_column(printable(title), overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    _console().print(table, "")
