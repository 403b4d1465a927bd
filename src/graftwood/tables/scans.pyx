"""Passes over every cell that NumPy cannot make, or not without a temporary and microseconds."""

from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cython cimport floating
from libc.float cimport DBL_MANT_DIG
from libc.math cimport INFINITY, NAN, fabs

import numpy as np

cdef object NDARRAY = np.ndarray, FLOAT64 = np.dtype(np.float64)

# The types that trees can read where they lie.
ROUTABLE = frozenset(map(np.dtype, "f8 f4 i4 i2 u2 i1 u1 ?".split()))


cpdef bint reaches(array, double limit) except -1:
    """Whether a contiguous, aligned array of floats has a magnitude of `limit` or more."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_ANY_CONTIGUOUS)
    cdef Py_ssize_t size = buffer.len // buffer.itemsize
    cdef bint found
    if buffer.itemsize == sizeof(float):
        found = any_reaches(<float*>buffer.buf, size, <float>limit)
    else:
        found = any_reaches(<double*>buffer.buf, size, limit)
    PyBuffer_Release(&buffer)
    return found


cdef inline bint any_reaches(floating* values, Py_ssize_t size, floating limit) noexcept:
    cdef floating magnitude, found = 0  # a float, set without a branch, lets the loop vectorise
    cdef Py_ssize_t i
    for i in range(size):
        magnitude = <floating>fabs(values[i])
        found = 1 if magnitude >= limit else found
    return found != 0


def is_ready(X, Py_ssize_t n_features, Py_ssize_t max_rows, bint as_is):
    """Whether X is a valid matrix of that width: contiguous float64, unless it is taken as is."""
    if type(X) is not NDARRAY and type(X) is not np.memmap:
        return False
    dtype = X.dtype
    if not (dtype in ROUTABLE if as_is else dtype == FLOAT64):
        return False
    cdef tuple shape = X.shape
    flags = X.flags
    if len(shape) != 2 or shape[1] != n_features or not 0 < shape[0] <= max_rows:
        return False
    if not flags.aligned:
        return False
    if flags.forc:
        return dtype.kind != "f" or not reaches(X, INFINITY)
    return as_is and not np.isinf([np.fmin.reduce(X, None), np.fmax.reduce(X, None)]).any()


def factorize(list cells):
    """Return a code for each cell, and the distinct cells in order of appearance."""
    cdef dict seen = {}
    cdef Py_ssize_t i
    result = np.empty(len(cells), np.intp)
    cdef Py_ssize_t[::1] codes = result
    for i, cell in enumerate(cells):
        if isinstance(cell, float) and cell != cell:
            cell = None  # or each NaN would be a value of its own
        code = seen.get(cell)
        if code is None:
            code = seen[cell] = len(seen)
        codes[i] = code
    return result, list(seen)


def copy_numbers(cells, double[::1, :] matrix):
    """Copy each column of objects that holds only plain numbers and None. Return the others."""
    cdef object[:, :] objects = np.require(cells, requirements="W")
    cdef Py_ssize_t i, j
    others = []
    for j in range(objects.shape[1]):
        for i in range(objects.shape[0]):
            cell = objects[i, j]
            if isinstance(cell, float):
                matrix[i, j] = cell
            elif cell is None:
                matrix[i, j] = NAN
            elif isinstance(cell, int) and cell.bit_length() <= DBL_MANT_DIG:
                matrix[i, j] = cell
            else:
                matrix[:i, j] = 0
                others.append(j)
                break
    return others
