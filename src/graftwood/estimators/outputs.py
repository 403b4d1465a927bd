"""Leaves give an axis for outputs, and class codes. These give results scikit-learn's shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def without_single_output(values: NDArray) -> NDArray:
    return values[:, 0] if values.shape[1] == 1 else values


def one_or_all(per_output: Any) -> Any:
    return per_output[0] if len(per_output) == 1 else per_output


def by_output(shares: NDArray, classes: Any) -> NDArray | list[NDArray]:
    """From shape (n_rows, n_outputs, most classes) to an array for each output."""
    if len(classes) == 1:
        return shares[:, 0]
    return [shares[:, k, : len(labels)] for k, labels in enumerate(classes)]


def labels_of(codes: NDArray[np.intp], classes: Any) -> NDArray:
    if len(classes) == 1:
        return classes[0].take(codes[:, 0])
    alike = len({labels.dtype.kind for labels in classes}) == 1
    columns = [labels.take(column) for labels, column in zip(classes, codes.T, strict=True)]
    return np.stack(columns, axis=1, dtype=None if alike else object)
