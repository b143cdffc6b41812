"""Warnings in the command line's words."""

import click

from quasisecant._display.messages import printable
from quasisecant._trainer.advice import Remedy, carried_by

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


def warn(warning: Warning | str) -> None:
    advice = carried_by(warning)
    if advice is not None and advice.remedy in _REMEDIES:
        warning = f"{advice.finding} {_REMEDIES[advice.remedy]}"
    click.echo(printable(f"Warning: {warning}"), err=True)
