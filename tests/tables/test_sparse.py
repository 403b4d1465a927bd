import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from graftwood.tables import Schema, read_training

DENSE = np.array([[0, 2, 0], [1, 0, 3]])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("container", [sparse.coo_array, sparse.coo_matrix])
def test_every_format(layout, container):
    X = container(DENSE).asformat(layout)
    schema, training = read_training(X)
    for matrix, kind in (training, sparse.csc_array), (schema.read(X), sparse.csr_array):
        assert type(matrix) is kind and matrix.dtype == np.float64
        assert matrix.indices.dtype == matrix.indptr.dtype == np.int32
        assert_array_equal(matrix.toarray(), DENSE)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_array])
def test_duplicates_are_summed_in_a_copy(container):
    X = container(([1.0, 2, 4], np.array([1, 0, 1], "i8"), np.array([0, 3, 3], "i8")), (2, 2))
    before = pickle.dumps(X)
    for matrix in read_training(X)[1], Schema(2).read(X):
        assert matrix.data.tolist() == [2, 5]
        assert_array_equal(matrix.toarray(), X.toarray())
    assert pickle.dumps(X) == before


@pytest.mark.parametrize(
    ("part", "values"),
    [("indices", [1, 0, 3]), ("indices", [-1, 0, 2]), ("indptr", [0, 9, 3]), ("indptr", [0, 2, 0])],
)
def test_malformed_structure(part, values):
    X = sparse.csr_array(DENSE)
    getattr(X, part)[:] = values
    for read in read_training, Schema(3).read:
        with pytest.raises(ValueError, match="malformed"):
            read(X)


def test_unusable_columns_are_named():
    with pytest.raises(ValueError, match=r"Column 1 .* infinity"):
        Schema(2).read(sparse.csr_array([[1, np.inf]]))
    with pytest.raises(ValueError, match=r"Column 1 .* merge"):
        read_training(sparse.csr_array([[2**60, 2**60], [0, 2**60 + 1]]))
    with pytest.raises(ValueError, match=r"Column 2 .* categorical"):
        read_training(sparse.csr_array(DENSE), [2])
    with pytest.raises(ValueError, match=r"Column 2 .* sparse"):
        read_training(DENSE, [2])[0].read(sparse.csr_array(DENSE))


def test_no_dense_copy():
    X = sparse.coo_array(([1.0], ([5], [7])), shape=(10**6, 10**6))
    schema, matrix = read_training(X)
    assert matrix.nnz == schema.read(X).nnz == 1
