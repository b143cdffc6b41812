"""Fast linear classifiers that wrong labels and outliers cannot drag."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from quasisecant._core import __version__
from quasisecant._data import threads as _threads  # noqa: F401 (it registers with threadpoolctl)

if TYPE_CHECKING:
    from quasisecant import losses
    from quasisecant._compare import compare
    from quasisecant._encoder import Encoder
    from quasisecant._minimize import minimize
    from quasisecant._objective import objective
    from quasisecant._relabeler import Relabeler
    from quasisecant._search import TrainerCV
    from quasisecant._storage.model import load, save
    from quasisecant._trainer import Trainer
    from quasisecant._transductive import TransductiveTrainer

__all__ = [
    "Encoder",
    "Relabeler",
    "Trainer",
    "TrainerCV",
    "TransductiveTrainer",
    "__version__",
    "compare",
    "load",
    "losses",
    "minimize",
    "objective",
    "save",
]

# A name is imported when it is first used, so that `--help` need not wait for scikit-learn.
_MODULES = {
    "Encoder": "_encoder",
    "Relabeler": "_relabeler",
    "Trainer": "_trainer",
    "TrainerCV": "_search",
    "TransductiveTrainer": "_transductive",
    "compare": "_compare",
    "load": "_storage.model",
    "losses": "losses",
    "minimize": "_minimize",
    "objective": "_objective",
    "save": "_storage.model",
}

if not TYPE_CHECKING:  # A type checker would take any name for one of the package's.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(f"{__name__}.{_MODULES[name]}")
        globals()[name] = module if name == "losses" else getattr(module, name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
