"""`Trainer` and its kin, and the one function that they all train with: `fit.fit`."""

from quasisecant._trainer.estimator import Trainer

__all__ = ["Trainer"]
