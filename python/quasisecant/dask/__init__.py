"""Training on Dask arrays and frames. It needs the extra: ``pip install 'quasisecant[dask]'``."""

from quasisecant._data import extras as _extras

_extras.require(__name__, "dask", "dask.dataframe", "distributed")

from quasisecant.dask._trainer import DaskTrainer

__all__ = ["DaskTrainer"]
