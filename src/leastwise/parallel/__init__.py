"""Running work on threads, on Dask, and in forked processes."""
