"""Reading what comes with each row of X: labels, targets, weights and a criterion's own data."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from graftwood.tables.columns import is_missing
from graftwood.tables.containers import as_array
from graftwood.tables.scans import factorize


def read_labels(y: Any, n_rows: int) -> tuple[NDArray, list[NDArray]]:
    """Return float64 class codes of shape (n_rows, n_outputs), and each output's classes."""
    labels = _read_y(y, n_rows)
    codes = np.empty(labels.shape)
    classes = []
    for k, column in enumerate(labels.T):
        if column.dtype.kind in "OT":
            distinct, codes[:, k] = _unique_objects(column, keep_objects=not isinstance(y, list))
        else:
            distinct = np.unique(column)
            codes[:, k] = distinct.searchsorted(column)
        _check_classes(distinct, n_rows)
        classes.append(distinct)
    return codes, classes


def read_targets(y: Any, n_rows: int) -> NDArray:
    """Check and convert numeric targets.

    Parameters
    ----------
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        Missing and infinite values are refused.
    n_rows : int
        The number of rows of X.

    Returns
    -------
    float64 array of shape (n_rows, n_outputs)
        It may be a view of `y`.
    """
    targets = _as_numbers(_read_y(y, n_rows), "y")
    _check_finite(targets, "y")
    return targets


def read_weights(sample_weight: Any, n_rows: int) -> NDArray | None:
    """Check and convert the rows' weights.

    Parameters
    ----------
    sample_weight : array-like of shape (n_rows,), number or None
        No weight may be negative, and their sum must be finite and positive.
    n_rows : int
        The number of rows of X.

    Returns
    -------
    float64 array of shape (n_rows,), or None if there are no weights
        It may be a view of `sample_weight`.
    """
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _as_numbers(as_array(sample_weight), "sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected ({n_rows},).")
    _check_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise ValueError("Negative values in data: sample_weight has a negative weight.")
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == 0:
        raise ValueError("sample_weight is zero for every row.")
    if total == np.inf:
        raise ValueError("The sum of sample_weight is too large for float64.")
    return weights


def read_sample_data(data: Any, n_rows: int) -> NDArray | None:
    """Return float64 of shape (n_rows, k), perhaps a view; or None. NaN is let through."""
    if data is None:
        return None
    return _as_numbers(_read_rows(data, n_rows, "sample_data"), "sample_data")


def _read_y(y: Any, n_rows: int) -> NDArray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return _read_rows(y, n_rows, "y")


def _read_rows(data: Any, n_rows: int, name: str) -> NDArray:
    array = data.toarray() if issparse(data) else as_array(data)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"{name} must have one or more columns, but has shape {array.shape}.")
    if len(array) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows}, {name} has {len(array)}."
        )
    return array.reshape(n_rows, -1)


def _as_numbers(array: NDArray, name: str) -> NDArray:
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if array.dtype.kind in "Mm":
        raise ValueError(f"{name} must hold numbers, not times: convert them in a unit you choose.")
    try:
        if array.dtype.kind in "OT":
            codes, cells = factorize(array.ravel().tolist())
            numbers = np.array([np.nan if is_missing(cell) else float(cell) for cell in cells])
            return numbers[codes].reshape(array.shape)
        array = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None
    return array if array.flags.aligned else array.copy()


def _check_finite(array: NDArray, name: str) -> None:
    if not np.isfinite(array).all():
        cause = "NaN, a missing value" if np.isnan(array).any() else "infinity"
        raise ValueError(f"Input {name} contains {cause}.")


def _unique_objects(column: NDArray, keep_objects: bool) -> tuple[NDArray, NDArray]:
    try:
        codes, cells = factorize(column.tolist())
        if any(map(is_missing, cells)):
            raise ValueError("Input y contains NaN, a missing value.")
        distinct, ranks = np.unique(np.fromiter(cells, dtype=object), return_inverse=True)
    except TypeError as error:
        raise ValueError(f"Unknown label type: the labels cannot be sorted ({error}).") from None
    # Numbers leave the object dtype, which scikit-learn's metrics refuse.
    if all(isinstance(cell, Real | np.bool_) for cell in cells) or (
        not keep_objects and isinstance(cells[0], str)
    ):
        typed = np.array(distinct.tolist())
        distinct = typed if typed.tolist() == distinct.tolist() else distinct
    return distinct, ranks[codes]


def _check_classes(classes: NDArray, n_rows: int) -> None:
    kind = classes.dtype.kind
    if kind == "c":
        raise ValueError("Complex data not supported in y.")
    if kind in "fMm":
        _check_finite(classes, "y")
    if kind == "f" and (classes != np.floor(classes)).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete classes; use a regressor."
        )
    if n_rows > 20 and len(classes) > round(n_rows / 2):
        warnings.warn(
            "The number of unique classes is greater than 50% of the number of samples: is y "
            "meant for a regressor?",
            stacklevel=4,
        )
