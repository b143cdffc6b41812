"""Fast linear classifiers that wrong labels and outliers cannot drag."""

import lazy_loader

from quasisecant import _migrations  # noqa: F401 (it registers with importlib)
from quasisecant._data import threads as _threads  # noqa: F401 (and this with threadpoolctl)

# The stub's names are imported at their first use, so that `--help` need not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
