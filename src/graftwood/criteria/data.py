"""The arrays that a criterion is bound to."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse


class TrainingData(NamedTuple):
    """One tree's data, as given to `Criteria.prepare`. Trees share the arrays: do not change them.

    Attributes
    ----------
    X : array or sparse matrix of shape (n_rows, n_features)
    y : array of shape (n_rows, n_outputs)
        In a classifier, class codes 0, 1, ...
    sample_weight : array of shape (n_rows,)
        Includes resampling, so rows outside the tree's sample have weight 0.
    sample_data : array of shape (n_rows, n_columns), or None
    n_classes : int
        The most in any output; 0 in a regressor.
    feature_names : list of str, or None
    """

    X: Any
    y: NDArray[np.float64]
    sample_weight: NDArray[np.float64]
    sample_data: NDArray[np.float64] | None
    n_classes: int
    feature_names: list[str] | None

    def column(self, feature: int | str) -> NDArray[np.float64]:
        """Return a column of X, given by position or name, as a contiguous array."""
        index = column_index(feature, self.X.shape[1], self.feature_names)
        values = self.X[:, [index]].toarray() if sparse.issparse(self.X) else self.X[:, index]
        return np.ascontiguousarray(values, dtype=np.float64).ravel()

    def take(self, rows: NDArray[np.intp]) -> TrainingData:
        """Return a copy that holds only these rows."""
        return self._replace(
            X=self.X[rows],
            y=self.y[rows],
            sample_weight=self.sample_weight[rows],
            sample_data=None if self.sample_data is None else self.sample_data[rows],
        )


def column_index(feature: int | str, n_features: int, names: list[str] | None) -> int:
    """Return the position in X of a feature given by position or name."""
    if isinstance(feature, str):
        if names is None or feature not in names:
            raise ValueError(f"X has no column named {feature!r}")
        return list(names).index(feature)
    if not isinstance(feature, Integral):
        raise TypeError(f"feature must be a column's position or name, not {feature!r}")
    if not -n_features <= int(feature) < n_features:
        raise ValueError(f"feature={feature} is out of range: X has {n_features} columns")
    return int(feature) % n_features


def gather(
    y: ArrayLike,
    X: Any,
    sample_weight: ArrayLike | None,
    sample_data: ArrayLike | None,
    task: str | None,
) -> TrainingData:
    """Validate arrays that did not come through an estimator."""
    y = _table("y", y, dtype=None)
    if task == "regression":
        y = y.astype(np.float64)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("y contains NaN or infinity")
    if task == "classification" or (task is None and y.dtype.kind in "OSU"):
        y = np.column_stack([np.unique(column, return_inverse=True)[1] for column in y.T])
    y = _table("y", y)
    # For a criterion of either task, small whole numbers serve both as values and as class codes.
    is_codes = task != "regression" and np.isin(y, np.arange(max(len(y), 1000))).all()
    n_classes = int(y.max()) + 1 if is_codes else 0

    weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weight.shape != (len(y),):
        raise ValueError(f"sample_weight has shape {weight.shape}, but y has {len(y)} rows")
    if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.max() > 0):
        raise ValueError("sample_weight must be finite, not negative and not all zero")

    names = [str(name) for name in X.columns] if hasattr(X, "columns") else None
    if X is None:
        X = np.empty((len(y), 0))
    X = sparse.csc_array(X, dtype=np.float64) if sparse.issparse(X) else _table("X", X)
    extra = None if sample_data is None else _table("sample_data", sample_data)
    for name, table in ("X", X), ("sample_data", extra):
        if table is not None and table.shape[0] != len(y):
            raise ValueError(f"{name} has {table.shape[0]} rows, but y has {len(y)}")
    return TrainingData(X, y, weight, extra, n_classes, names)


def _table(name: str, values: ArrayLike, dtype: type | None = np.float64) -> NDArray[Any]:
    array = np.asarray(values, dtype=dtype)
    if array.ndim not in (1, 2) or len(array) == 0:
        raise ValueError(f"{name} must have rows, in one or two dimensions; got {array.shape}")
    return array[:, None] if array.ndim == 1 else array
