"""`Encoder`: from the cells of a table to features. Each kind of column has its own module."""

from quasisecant._encoder.estimator import Encoder, _MayBeAbsent

__all__ = ["Encoder", "_MayBeAbsent"]  # A pickle may name either here.
