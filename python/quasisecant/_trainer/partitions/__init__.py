"""Training on rows that are never in memory together: those on Dask's workers, or in a file."""
