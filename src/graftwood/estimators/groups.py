"""Reading `groups`, which says what rows belong together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.tables.columns import is_missing
from graftwood.tables.containers import as_array
from graftwood.tables.scans import factorize


def read_groups(groups: Any, n_rows: int) -> NDArray[np.int32] | None:
    """Check the `groups` that were given to `fit`.

    Parameters
    ----------
    groups : array-like of shape (n_rows,), or None
    n_rows : int

    Returns
    -------
    int32 ndarray of shape (n_rows,), or None
        Each row's group, numbered in order of appearance so that their names do not matter.
    """
    if groups is None:
        return None
    labels = as_array(groups)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {labels.shape}, expected ({n_rows},).")
    try:
        codes, distinct = factorize(labels.ravel().tolist())
    except TypeError as error:
        raise ValueError(f"groups must hold labels, such as numbers or text: {error}") from None
    if any(map(is_missing, distinct)):
        raise ValueError("groups has a missing value. Give each such row a group of its own.")
    return np.asarray(codes, np.int32)
