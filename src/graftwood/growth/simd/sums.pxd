# Sum samples four at a time, with AVX2. They must have room to round up to four.

from graftwood.growth.data.samples cimport Sample
from graftwood.simd cimport (
    Longs, Reals, above, all_longs, all_reals, avx2_void, equal, firsts, pairs, reals, seconds,
    zero_unless,
)


cdef inline avx2_void total_two_classes(
    const Sample* samples, Py_ssize_t n_rows, double* out
) noexcept nogil:
    cdef Reals even, odd, weights, first = all_reals(0), second = all_reals(0)
    cdef Reals rows_left = all_reals(n_rows), lanes = reals(0, 1, 2, 3)
    cdef Longs is_first_class
    cdef Py_ssize_t i
    for i in range(0, n_rows, 4):
        even = pairs(&samples[i].weight, &samples[i + 2].weight)
        odd = pairs(&samples[i + 1].weight, &samples[i + 3].weight)
        weights = zero_unless(above(rows_left, lanes), firsts(even, odd))
        is_first_class = equal(<Longs>seconds(even, odd) >> all_longs(32), all_longs(0))
        first += zero_unless(is_first_class, weights)
        second += zero_unless(~is_first_class, weights)
        rows_left -= all_reals(4)
    cdef double[4] sums = [0, 0, 0, 0]
    (<Reals*>sums)[0] = firsts(first, second) + seconds(first, second)
    out[0], out[1] = sums[0] + sums[2], sums[1] + sums[3]
