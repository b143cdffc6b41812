"""The sizes at which the solver changes its strategy."""


def race_rows(unknowns: int) -> int:
    """The rows of the sample on which the solver compares its starts."""
    return max(10_000, 50 * unknowns)
