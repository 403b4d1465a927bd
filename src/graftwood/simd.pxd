# simd.h describes each of these.

from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef extern from "graftwood/simd.h" nogil:
    bint has_avx2 "gw_has_avx2"()
    bint surely "gw_surely"(bint condition)
    void prefetch "gw_prefetch"(const void* address)
    uint32_t unaligned "gw_unaligned"(const char* address)
    uint32_t by_order "gw_by_order"(
        int32_t a, int32_t b, uint32_t less, uint32_t same, uint32_t more
    )
    int count_ones "gw_count_ones"(uint64_t bits)
    int lowest_bit "gw_lowest_bit"(uint64_t value)
    int bit_length "gw_bit_length"(uint64_t value)

    void widen_spans "gw_widen_spans"(
        uint32_t* codes, const uint32_t* masks, int32_t* low, int32_t* high
    )
    void add_if_left "gw_add_if_left"(
        const uint32_t* codes, const int32_t* cuts, double value, double* sums
    )
    void count_smaller "gw_count_smaller"(
        bint avx2, const int32_t* keys, Py_ssize_t n, int32_t* places
    )
    void extremes "gw_extremes"(
        bint avx2, const uint32_t* codes, Py_ssize_t n, uint32_t low, uint32_t high, uint32_t* out
    )
    void find_both "gw_find_both"(
        bint avx2, const uint32_t* codes, uint32_t n, uint32_t first, uint32_t second, uint32_t* out
    )

    uint64_t equal_bits "gw_equal_bits"(
        bint avx2, const uint32_t* codes, Py_ssize_t n, uint32_t code
    )
    double greatest "gw_greatest"(bint avx2, const double* scores, Py_ssize_t n)
    void add_fours "gw_add_fours"(
        const double* a, const double* b, double* out, double* copy, Py_ssize_t n
    )
    void copy_fours "gw_copy_fours"(const double* a, double* out, Py_ssize_t n)
    void sum_squares "gw_squares"(
        const double* a, const double* b, const double* total, Py_ssize_t n, double* out
    )

    # Return types: of a function that is also built for AVX2, and of one that is always inlined.
    ctypedef void cloned_void "GW_FLATTENED void"    # with all that it calls inlined
    ctypedef int cloned_int "GW_CLONED int"
    ctypedef void inlined_void "GW_INLINED void"
    ctypedef int inlined_int "GW_INLINED int"

    # The return types of a function that uses what follows. Call it only if `avx2` is set.
    ctypedef void avx2_void "GW_AVX2 void"
    ctypedef void avx2_inlined "GW_AVX2 GW_INLINED void"
    ctypedef void avx2_apart "GW_AVX2 GW_APART void"    # never inlined
    ctypedef int avx2_int "GW_AVX2 int"

    # Vectors, on which operators act lane by lane. A mask has all the bits of a lane set, or none.
    ctypedef uint32_t Words     # eight
    ctypedef uint64_t Longs     # four
    ctypedef double Reals       # four

    Words all_words "gw_all_words"(uint32_t value)
    Words word_at "gw_word_at"(const char* address)     # in every lane
    Words mix_1 "gw_mix_1"(Words a, Words b)            # a b a b a b a b
    Words mix_2 "gw_mix_2"(Words a, Words b)            # a a b b a a b b
    Words mix_4 "gw_mix_4"(Words a, Words b)            # a a a a b b b b
    Words lesser "gw_lesser"(Words a, Words b)
    Words greater "gw_greater"(Words a, Words b)
    Words shuffle "gw_shuffle"(Words values, Words order)

    Longs longs "gw_longs"(uint64_t a, uint64_t b, uint64_t c, uint64_t d)
    Longs all_longs "gw_all_longs"(uint64_t value)
    Longs widen "gw_widen"(const uint32_t* four)
    Longs equal "gw_equal"(Longs a, Longs b)
    Longs choose "gw_choose"(Longs mask, Longs if_set, Longs if_clear)
    unsigned top_bits "gw_top_bits"(Longs values)
    unsigned count_bits "gw_count_bits"(unsigned bits)

    Reals reals "gw_reals"(double a, double b, double c, double d)
    Reals all_reals "gw_all_reals"(double value)
    Reals pairs "gw_pairs"(const double* a, const double* b)    # a[0], a[1], b[0], b[1]
    void add_pair "gw_add_pair"(const double* a, double* out)    # to two doubles
    Reals firsts "gw_firsts"(Reals a, Reals b)                  # a[0], b[0], a[2], b[2]
    Reals seconds "gw_seconds"(Reals a, Reals b)                # a[1], b[1], a[3], b[3]
    Reals higher "gw_higher"(Reals a, Reals b)                  # b, if a is NaN
    Longs above "gw_above"(Reals a, Reals b)
    Reals zero_unless "gw_zero_unless"(Longs mask, Reals values)
    Reals nan_if "gw_nan_if"(Longs mask, Reals values)
