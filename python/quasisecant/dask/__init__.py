"""Training on Dask arrays and frames. It needs the extra: ``pip install 'quasisecant[dask]'``."""

try:
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        "quasisecant.dask needs Dask, the extra 'dask': pip install 'quasisecant[dask]'"
    ) from error

from quasisecant.dask._trainer import DaskTrainer

__all__ = ["DaskTrainer"]
