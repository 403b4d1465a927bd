"""Sparse matrices and frames, in the one layout that compiled code may follow unchecked."""

from typing import Any

import numpy as np
from scipy import sparse

from graftwood.tables.columns import check_distinct, naming
from graftwood.tables.headers import Header
from graftwood.tables.limits import EXACT_INTEGERS, MAX_NON_ZEROS, check_shape
from graftwood.tables.scans import reaches

_COMPRESSED = {"csr": sparse.csr_array, "csc": sparse.csc_array, "bsr": sparse.bsr_array}


def read_sparse(
    X: Any, header: Header, *, training: bool, as_is: bool = False
) -> sparse.csc_array | sparse.csr_array:
    """Return canonical float64 CSC for training, or CSR for prediction, with int32 indices."""
    check_shape(X.shape)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if X.nnz > MAX_NON_ZEROS:
        raise ValueError(f"X has {X.nnz:,} non-zeros; the limit is {MAX_NON_ZEROS:,}.")
    try:
        checked = _checked_view(X)
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}") from None
    matrix = checked.tocsc() if training else checked.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy() if matrix is checked else matrix
        matrix.sum_duplicates()

    exact = matrix.data
    is_kept = as_is and exact.dtype == np.float32
    matrix.data = np.require(exact, exact.dtype if is_kept else np.float64, ["C", "A"])
    matrix.indices = np.require(matrix.indices, np.int32, ["C", "A"])
    matrix.indptr = np.require(matrix.indptr, np.int32, ["C", "A"])
    if reaches(matrix.data, np.inf):
        with naming(int(matrix.tocoo().col[np.isinf(matrix.data).argmax()]), header.names):
            raise ValueError("it contains infinity.")
    if training and exact.dtype != np.float64:
        _check_distinct_columns(matrix, exact)
    return matrix


def _checked_view(X: Any) -> Any:
    """A new object over X's arrays: SciPy's checks alter it, and its conversions trust it."""
    if X.format not in _COMPRESSED:
        X = X.tocoo()
        return sparse.coo_array((X.data, X.coords), shape=X.shape)
    view = _COMPRESSED[X.format]((X.data, X.indices, X.indptr), shape=X.shape)
    view.check_format(full_check=True)
    if view.nnz <= 0 and view.indptr.any():  # the one case that SciPy skips
        raise ValueError("indptr must be a non-decreasing sequence")
    return view


def _check_distinct_columns(matrix: sparse.csc_array, exact: np.ndarray) -> None:
    limit = 0 if exact.dtype.itemsize > 8 else EXACT_INTEGERS
    if not reaches(matrix.data, limit):
        return
    for j in np.unique(matrix.tocoo().col[np.abs(matrix.data) >= limit]).tolist():
        cells = slice(matrix.indptr[j], matrix.indptr[j + 1])
        with naming(j, None):
            check_distinct(exact[cells], matrix.data[cells])
