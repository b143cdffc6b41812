"""`check_loss`: every property, on a fixed grid and then on grids that Hypothesis draws."""

from collections.abc import Sequence

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from quasisecant.losses._loss import LossLike, get
from quasisecant.testing._properties import ANYWHERE, AT_BREAKPOINTS, ON_A_GRID, training
from quasisecant.testing._subject import Subject

# Distances from a centre, in widths.
_OUTER = np.r_[np.linspace(8, 64, 2**12), np.geomspace(64, 2**20, 2**9)]
_FIXED_GRID = np.r_[-_OUTER, np.linspace(-8, 8, 2**15 + 1), _OUTER]
_DRAWN_GRID = np.linspace(-1, 1, 65)
# Where formulas tend to overflow, to underflow or to divide by zero.
_EXTREMES = np.outer([-1, 1], [0, 5e-324, 40, 709, 746, 1e6, 1e150, 1e308]).ravel()


def check_loss(
    loss: LossLike, *, width: float = 1.0, centres: Sequence[float] = (), max_examples: int = 100
) -> None:
    """Test a loss against what it declares. A failure is an AssertionError.

    Its message begins with the property, and names a margin at which it fails:

    - finiteness: Neither the value nor the subgradient is NaN.
    - bounds: The values lie within `bounds`.
    - continuity: The value has no jump, other than those in `jumps`.
    - subgradient: It integrates to the value, and at a kink lies between the two slopes.
    - curvature: If the loss has this method, it integrates to the subgradient.
    - kinks: If `kinks` is declared, the slope jumps there and nowhere else.
    - convexity: If `convex` is true, chords lie above the loss and tangents below.
    - orientation: A positive margin costs no more than the negative one.
    - training: `Trainer` accepts it, unless it declares `jumps` or ``trainable = False``.

    Parameters
    ----------
    loss : Loss or str
    width : float, default=1.0
        The length of margin over which the slope changes. The grids are scaled by it.
    centres : sequence of float, default=()
        Margins around which the grids are dense, besides 0 and the declared kinks and jumps.
    max_examples : int, default=100
        The grids that Hypothesis draws, at any place and scale. They are the same in every run.
    """
    if not 0 < width < np.inf:
        raise ValueError(f"width must be finite and positive, got {width!r}")
    subject = Subject(get(loss), width)
    points = np.unique([0.0, *centres, *subject.breakpoints])

    def check(grid: np.ndarray, others: np.ndarray) -> None:
        margins, ascending = np.r_[grid, others], np.unique(grid)
        for holds_anywhere in ANYWHERE:
            holds_anywhere(subject, margins)
        for holds_on_a_grid in ON_A_GRID:
            holds_on_a_grid(subject, ascending)

    @settings(
        max_examples=max_examples,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(
        centre=st.sampled_from(points.tolist()),
        offset=st.floats(-30, 30),
        scale=st.floats(-6, 2).map(lambda exponent: 10**exponent),
        others=st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=8),
    )
    def check_drawn(centre: float, offset: float, scale: float, others: list[float]) -> None:
        with np.errstate(all="ignore"):
            check(centre + width * (offset + scale * _DRAWN_GRID), np.array(others))

    with np.errstate(all="ignore"):
        check(np.r_[np.add.outer(points, width * _FIXED_GRID).ravel(), 2 * points], _EXTREMES)
        for holds_at_breakpoints in AT_BREAKPOINTS:
            holds_at_breakpoints(subject)
    check_drawn()
    training(subject)
