# Written by scripts/loss_stubs.py.

from quasisecant.losses._loss import Loss, get, names

__all__ = [
    "Auc",
    "Exponential",
    "GeneralizedCrossEntropy",
    "Hinge",
    "Logistic",
    "LogisticDifference",
    "Loss",
    "NormalizedSigmoid",
    "PiecewiseSigmoid",
    "Psi",
    "Ramp",
    "Smoothed01",
    "SmoothedHinge",
    "Square",
    "SquaredHinge",
    "SymmetricRamp",
    "TwoLayer",
    "ZeroOne",
    "get",
    "names",
]

class ZeroOne(Loss):
    def __init__(self) -> None: ...

class Square(Loss):
    def __init__(self) -> None: ...

class Hinge(Loss):
    def __init__(self) -> None: ...

class SmoothedHinge(Loss):
    def __init__(self) -> None: ...

class SquaredHinge(Loss):
    def __init__(self) -> None: ...

class Exponential(Loss):
    def __init__(self) -> None: ...

class Logistic(Loss):
    def __init__(self) -> None: ...

class PiecewiseSigmoid(Loss):
    theta: float
    gamma: float
    stretch: float
    def __init__(self, theta: float = 0.5, gamma: float = 0.1, *, stretch: float = 1.0) -> None: ...

class Psi(Loss):
    stretch: float
    def __init__(self, *, stretch: float = 1.0) -> None: ...

class Ramp(Loss):
    s: float
    def __init__(self, s: float = -1.0) -> None: ...

class SymmetricRamp(Loss):
    s: float
    def __init__(self, s: float = -0.3) -> None: ...

class NormalizedSigmoid(Loss):
    k: float
    stretch: float
    def __init__(self, k: float = 1.0, *, stretch: float = 1.0) -> None: ...

class TwoLayer(Loss):
    stretch: float
    def __init__(self, *, stretch: float = 1.0) -> None: ...

class LogisticDifference(Loss):
    mu: float
    def __init__(self, mu: float = 1.0) -> None: ...

class Smoothed01(Loss):
    stretch: float
    def __init__(self, *, stretch: float = 1.0) -> None: ...

class Auc(Loss):
    def __init__(self) -> None: ...

class GeneralizedCrossEntropy(Loss):
    q: float
    stretch: float
    def __init__(self, q: float = 0.7, *, stretch: float = 1.0) -> None: ...
