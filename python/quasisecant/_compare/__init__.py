"""`compare`: several losses and estimators on the same folds."""

from quasisecant._compare.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
