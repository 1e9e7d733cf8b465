"""Runs cells on the workers of a dask.distributed scheduler. Only `connection` and `agent` import Dask."""
