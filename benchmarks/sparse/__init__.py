"""L1 models: speed against other solvers, and accuracy under wrong labels."""

from benchmarks.sparse.accuracy import selection
from benchmarks.sparse.speed import races

__all__ = ["races", "selection"]
