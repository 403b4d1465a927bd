"""Dask DataFrames and arrays: fit on a table that no process holds, and predict one lazily.

Dask and pandas are imported only once a collection is given.
"""

from graftwood.partitions.prediction import lazy_on_dask
from graftwood.partitions.reading import gathered, is_collection

__all__ = ["gathered", "is_collection", "lazy_on_dask"]
