# simd.h describes each of these.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


cdef extern from "graftwood/growth/simd.h" nogil:
    const int64_t MOVE_RIGHT "INT64_MIN"

    bint has_avx2 "gw_has_avx2"()
    void prefetch "gw_prefetch"(const void* address)
    int bit_length "gw_bit_length"(uint64_t value)

    void count_smaller "gw_count_smaller"(
        bint avx2, const int32_t* keys, Py_ssize_t n, int32_t* places
    )
    void extremes "gw_extremes"(
        bint avx2, const uint32_t* codes, Py_ssize_t n, uint32_t low, uint32_t high, uint32_t* out
    )
    void find_both "gw_find_both"(
        bint avx2, const uint32_t* codes, uint32_t n, uint32_t first, uint32_t second, uint32_t* out
    )
    void divide_keys_avx2 "gw_divide_keys"(
        const uint64_t* lists, const int64_t* moves, const int32_t* features, Py_ssize_t n_features,
        uint64_t* left, Py_ssize_t n_left, uint64_t* right, Py_ssize_t n_right,
    )
    double peak_gains_avx2 "gw_peak_gains"(
        const uint64_t* lists, Py_ssize_t n_rows, Py_ssize_t min_rows, const double* tallies,
        double weight, const int32_t* features, Py_ssize_t n_features, double* peaks,
    )
