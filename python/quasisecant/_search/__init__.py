"""`TrainerCV`: choosing a loss and λ by cross-validation."""

from quasisecant._search.estimator import TrainerCV

__all__ = ["TrainerCV"]
