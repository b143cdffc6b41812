"""The losses: one class for each entry of the Rust registry, such as ``Ramp(s=-0.5)``."""

from quasisecant.losses._loss import CLASSES, Loss, get, names

__all__ = ["Loss", "get", "names"]
__all__ += [cls.__name__ for cls in CLASSES.values()]

globals().update({cls.__name__: cls for cls in CLASSES.values()})
