"""Line up the partitions of X with those of y and of whatever else comes with each row."""

from typing import Any, NamedTuple

import numpy as np


class Partition(NamedTuple):
    """Some consecutive rows, as the user gave them."""

    X: Any
    y: Any
    sample_weight: Any
    sample_data: Any


def is_collection(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def gathered(*columns: Any) -> tuple[Any, ...]:
    """Bring a few columns into this process, as a score needs.

    Parameters
    ----------
    *columns : array-like, Dask collection or None

    Returns
    -------
    tuple
        The same columns, with each Dask collection computed.

    Examples
    --------
    >>> import dask.array
    >>> from graftwood.custom import gathered
    >>> gathered(dask.array.arange(3), None)
    (array([0, 1, 2]), None)
    """
    # One at a time, since dask.compute can return a mix of frames and arrays in another order.
    return tuple(each.compute() if is_collection(each) else each for each in columns)


def blocks(collection: Any, is_optimised: bool) -> list[Any]:
    """A delayed pandas object or array for each range of rows."""
    if not hasattr(collection, "ndim"):
        raise TypeError(f"Expected a Dask DataFrame or array; got a {type(collection).__name__}.")
    if not hasattr(collection, "chunks"):
        return collection.to_delayed(optimize_graph=is_optimised)
    if not isinstance(collection._meta, np.ndarray):
        raise TypeError("The chunks of a Dask array must be NumPy arrays.")
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=is_optimised).ravel())


def partitions(X: Any, *columns: Any) -> list[Any]:
    """A delayed `Partition` for each of X's."""
    import dask

    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, but has {X.ndim}.")
    # Optimised apart, X and y would each read the files, and might shuffle their rows differently.
    tables = blocks(X, is_optimised=False)
    aligned = [_aligned(column, X, tables) for column in columns]
    return list(map(dask.delayed(_partition), tables, *aligned, strict=True))


def _aligned(column: Any, X: Any, tables: list[Any]) -> list[Any]:
    import dask.array

    if np.isscalar(column) or column is None:
        return [column] * len(tables)
    if is_collection(column):
        own = blocks(column, is_optimised=False)
        lengths = _known_lengths(column), _known_lengths(X)
        if len(own) == len(tables) and (None in lengths or lengths[0] == lengths[1]):
            return own
        column = column if hasattr(column, "chunks") else column.to_dask_array()
        array = column if lengths[0] else column.copy().compute_chunk_sizes()
    else:
        array = dask.array.from_array(np.asarray(column), -1, name=False)
    sizes = _known_lengths(X) or dask.compute(*map(dask.delayed(len), tables))
    if sum(sizes) != len(array):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {sum(sizes)}, but y or what comes with "
            f"it has {len(array)}."
        )
    return blocks(array.rechunk({0: sizes}), is_optimised=False)


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    lengths = collection.chunks[0] if hasattr(collection, "chunks") else None
    return None if lengths is None or np.isnan(lengths).any() else lengths


def _partition(X: Any, *columns: Any) -> Partition:
    for column in columns:
        are_pandas = hasattr(X, "iloc") and hasattr(column, "iloc")
        if np.ndim(column) and (len(column) != len(X) or (are_pandas and _differ(X, column))):
            raise ValueError(
                "The partitions of X do not hold the same rows as those of y, sample_weight or "
                "sample_data. Take them all from one Dask DataFrame."
            )
    return Partition(X, *columns)


def _differ(first: Any, second: Any) -> bool:
    return not first.index.equals(second.index)
