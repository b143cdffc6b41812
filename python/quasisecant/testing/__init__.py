"""Property tests for a loss. They need the extra ``testing``, which brings Hypothesis."""

from quasisecant._data import extras as _extras

_extras.require(__name__, "testing", "hypothesis")

from quasisecant.testing._check import check_loss

__all__ = ["check_loss"]
