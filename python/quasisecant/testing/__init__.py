"""Property tests for a loss. They need the extra ``testing``, which brings Hypothesis."""

try:
    import hypothesis as _hypothesis  # noqa: F401
except ImportError as error:
    raise ImportError(
        "quasisecant.testing needs Hypothesis; install it with pip install 'quasisecant[testing]'"
    ) from error

from quasisecant.testing._check import check_loss

__all__ = ["check_loss"]
