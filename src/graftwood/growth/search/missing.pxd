# The missing code is the highest, so a scan sends those rows right. To send them left, they take
# the lowest code, and every other code goes up by one.

from libc.stdint cimport uint32_t

from graftwood.growth.data.ranked_matrix cimport Codes
from graftwood.growth.data.sorting cimport Key, Range, code_of, position_of, range_of


cdef inline void recode_missing_first(Codes* codes, uint32_t* out) noexcept nogil:
    cdef Range span = codes.span
    cdef Py_ssize_t i
    for i in range(codes.n_codes):
        out[i] = span.low if codes.codes[i] == span.high else codes.codes[i] + 1
    codes.codes, codes.span = out, range_of(out, codes.n_codes)


cdef inline const Key* reorder_missing_first(
    const Key* keys, Py_ssize_t n, Key* out
) noexcept nogil:
    cdef Py_ssize_t i, n_missing = 1
    while code_of(keys[n - 1 - n_missing]) == code_of(keys[n - 1]):
        n_missing += 1
    for i in range(n_missing):
        out[i] = <Key>code_of(keys[0]) << 32 | position_of(keys[n - n_missing + i])
    for i in range(n - n_missing):
        out[n_missing + i] = keys[i] + (<Key>1 << 32)
    return out
