"""Fast linear classifiers that wrong labels and outliers cannot drag."""

from quasisecant import losses
from quasisecant._compare import compare
from quasisecant._core import __version__
from quasisecant._minimize import minimize
from quasisecant._objective import objective
from quasisecant._relabeler import Relabeler
from quasisecant._search import TrainerCV
from quasisecant._storage.model import load, save
from quasisecant._trainer import Trainer

__all__ = [
    "Relabeler",
    "Trainer",
    "TrainerCV",
    "__version__",
    "compare",
    "load",
    "losses",
    "minimize",
    "objective",
    "save",
]
