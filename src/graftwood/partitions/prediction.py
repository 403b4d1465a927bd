"""Predict a Dask collection a partition at a time, when its result is asked for."""

import functools
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, cast

import numpy as np

from graftwood.ensemble import lazy_pickling
from graftwood.partitions.reading import blocks, is_collection
from graftwood.tables import Schema


def lazy_on_dask[Method: Callable[..., Any]](method: Method) -> Method:
    """Let a method with a result for each row take a Dask collection, and give Dask arrays.

    Parameters
    ----------
    method : function
        An estimator's method whose first argument is X. It returns an array with an entry for each
        row, or a list or a tuple of such arrays.

    Returns
    -------
    function
        Given a Dask collection, it calls `method` on each partition once the result is computed.
    """

    @functools.wraps(method)
    def predict(self: Any, X: Any, *args: Any, **options: Any) -> Any:
        if not is_collection(X) or options.get("oob"):
            return method(self, X, *args, **options)
        return _lazily(predict, copy(self), X, args, options)

    return cast(Method, predict)


def _lazily(method: Callable, model: Any, X: Any, args: tuple, options: dict[str, Any]) -> Any:
    import dask.array

    model.n_jobs = 1  # Dask runs the threads
    schema = model._state.schema
    if X.ndim != 2 or X.shape[1] != schema.n_features:
        raise ValueError(f"X must have two dimensions, and {schema.n_features} features.")
    # One made-up row shows the types and shapes of the results, and any bad option.
    blank = copy(model)
    blank._fitted = replace(model._state, schema=Schema(schema.n_features))
    example = method(blank, np.zeros((1, schema.n_features)), *args, **options)

    job = lazy_pickling.LazyPickle(lazy_pickling.pack((method, model, args, options, example)))
    sent = dask.delayed(job, traverse=False)  # one task, which all the others depend on
    results = [dask.delayed(_predict)(sent, block) for block in blocks(X, is_optimised=True)]
    lengths = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(results)

    def joined(example: Any, parts: list[Any]) -> Any:
        if isinstance(example, list | tuple):
            items = (joined(each, [part[i] for part in parts]) for i, each in enumerate(example))
            return type(example)(items)
        chunks = [
            dask.array.from_delayed(part, (length, *example.shape[1:]), meta=example[:0])
            for part, length in zip(parts, lengths, strict=True)
        ]
        return dask.array.concatenate(chunks, allow_unknown_chunksizes=True)

    return joined(example, results)


def _predict(sent: lazy_pickling.LazyPickle, X: Any) -> Any:
    method, model, args, options, example = sent.content
    return method(model, X, *args, **options) if len(X) else _emptied(example)


def _emptied(example: Any) -> Any:
    if isinstance(example, list | tuple):
        return type(example)(map(_emptied, example))
    return example[:0]
