"""`Relabeler`: each row's true class, from its labels, its features and the verified rows."""

from quasisecant._relabeler.estimator import Relabeler

__all__ = ["Relabeler"]
