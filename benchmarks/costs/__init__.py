"""Costs that take one figure each. A record is a `measure`, with its unit, and a `value`."""

from benchmarks.costs.cluster import on_dask
from benchmarks.costs.fits import memory, small_fits
from benchmarks.costs.own_loss import own_losses
from benchmarks.costs.search import searches

__all__ = ["memory", "on_dask", "own_losses", "searches", "small_fits"]
