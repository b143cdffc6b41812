"""Pictures of losses and fitted models. Each function draws on `ax`, or a new one, and returns it.

This module needs matplotlib: ``pip install 'quasisecant[plot]'``.
"""

from quasisecant._data import extras as _extras

_extras.require(__name__, "plot", "matplotlib.pyplot")

from quasisecant.plot._curves import curves
from quasisecant.plot._fits import convergence, margins, validation_curve
from quasisecant.plot._labels import annotators, confusion
from quasisecant.plot._losses import loss_curves
from quasisecant.plot._weights import coefficient_path, strongest_features

__all__ = [
    "annotators",
    "coefficient_path",
    "confusion",
    "convergence",
    "curves",
    "loss_curves",
    "margins",
    "strongest_features",
    "validation_curve",
]
