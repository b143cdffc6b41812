"""How the tables and the plots arrange and spell their figures."""

from decimal import ROUND_UP, Context

import pandas as pd


def unstacked(
    records: pd.DataFrame, index: str | list[str], columns: str, values: str
) -> pd.DataFrame:
    """The mean of each cell, with rows and columns in the order in which they were measured."""
    return records.pivot_table(values, index, columns, sort=False).rename_axis(columns=None)


def rounded(value: float) -> str:
    """To two significant digits, which is all that a timing holds."""
    return f"{value:#.2g}" if value < 9.95 else f"{float(f'{value:.2g}'):,.0f}"


def upper_bound(value: float) -> str:
    """To one significant digit, rounded up so that it stays a bound."""
    return f"{Context(prec=1, rounding=ROUND_UP).create_decimal(str(value)):.0e}"


def times(ratio: float) -> str:
    return f"{ratio:.1f}×"


def lead(points: float) -> str:
    if round(points, 1) == 0:
        return "level with"
    return f"{abs(points):.1f} points {'above' if points >= 0 else 'below'}"


def lam(value: float) -> str:
    return f"{value:g}" if value >= 0.01 else f"{value:.0e}".replace("e-0", "e-")


def race_names(races: pd.DataFrame) -> pd.Series:
    return races["data"] + ", λ = " + races["lam"].map(lam)
