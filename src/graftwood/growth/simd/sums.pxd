# Sum rows four at a time, with AVX2. Every array must have room to round up to four.

from libc.stdint cimport uint32_t

from graftwood.simd cimport (
    Longs, Reals, above, all_longs, all_reals, avx2_void, equal, firsts, pairs, reals, seconds,
    widen, zero_unless,
)


cdef inline avx2_void simd_sum(
    const double* rows, Py_ssize_t stride, bint are_samples, const uint32_t* codes, uint32_t code,
    Py_ssize_t n_rows, double* out,
) noexcept nogil:
    """Sum the first two numbers of each row, or for samples the weights of each of two classes.

    With `codes`, only the rows that have `code` count.
    """
    cdef Reals even, odd, first, second, first_sums = all_reals(0), second_sums = all_reals(0)
    cdef Reals rows_left = all_reals(n_rows), lanes = reals(0, 1, 2, 3)
    cdef Longs counts, is_first_class
    cdef Py_ssize_t i
    for i in range(0, n_rows, 4):
        even = pairs(rows + stride * i, rows + stride * (i + 2))
        odd = pairs(rows + stride * (i + 1), rows + stride * (i + 3))
        first, second = firsts(even, odd), seconds(even, odd)
        if are_samples:
            is_first_class = equal(<Longs>second >> all_longs(32), all_longs(0))
            second = zero_unless(~is_first_class, first)
            first = zero_unless(is_first_class, first)
        counts = above(rows_left, lanes)
        if codes != NULL:
            counts &= equal(widen(codes + i), all_longs(code))
        first_sums += zero_unless(counts, first)
        second_sums += zero_unless(counts, second)
        rows_left -= all_reals(4)
    cdef double[4] sums = [0, 0, 0, 0]
    (<Reals*>sums)[0] = firsts(first_sums, second_sums) + seconds(first_sums, second_sums)
    out[0], out[1] = sums[0] + sums[2], sums[1] + sums[3]
