"""The cases that a property passes over, which must stay as rare as the manual says."""

from hypothesis import assume
from scipy.stats import binom

# docs/explanations/verification.md gives this figure.
RATE = 0.005
# The chance that a property fails although its discards are that rare.
FALSE_ALARMS = 1e-5

_kept = []


def keep_if(condition):
    """As ``assume``, but counted."""
    _kept.append(bool(condition))
    assume(condition)


def assert_rare(kept):
    discarded = len(kept) - sum(kept)
    assert discarded <= binom.isf(FALSE_ALARMS, len(kept), RATE), f"{discarded} of {len(kept)}"


def settle():
    """Hold the cases since the last call to the rate."""
    kept, _kept[:] = list(_kept), []
    if kept:
        assert_rare(kept)
