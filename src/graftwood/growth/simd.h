/* The loops that gain from AVX2. Whether or not they use it, trees come out the same. */

#ifndef GRAFTWOOD_SIMD_H
#define GRAFTWOOD_SIMD_H

#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)
#include <immintrin.h>
#define GW_HAS_INTRINSICS
#define GW_AVX2 __attribute__((target("avx2,popcnt"), unused))
#define gw_has_avx2() __builtin_cpu_supports("avx2")
#else
#define GW_AVX2
#define gw_has_avx2() 0
#endif

/* Define name(avx2, ...), which runs one of two builds of the body. */
#define GW_TWO_BUILDS(name, parameters, arguments, ...)                       \
    GW_AVX2 static void name##_avx2 parameters __VA_ARGS__                    \
    static inline void name##_portable parameters __VA_ARGS__                 \
    static inline void name(int avx2, GW_UNWRAP parameters) {                 \
        if (avx2) name##_avx2 arguments; else name##_portable arguments;      \
    }
#define GW_UNWRAP(...) __VA_ARGS__

/* Eight independent lanes. Kept as a loop, the compiler turns it into one vector instruction. */
#ifdef __GNUC__
#define GW_EACH_LANE _Pragma("GCC unroll 1") for (int lane = 0; lane < 8; lane++)
#else
#define GW_EACH_LANE for (int lane = 0; lane < 8; lane++)
#endif

/* places[i] = how many of the n keys are below keys[i]. Both are padded to a multiple of 8. */
GW_TWO_BUILDS(gw_count_smaller, (const int32_t *keys, ptrdiff_t n, int32_t *places),
              (keys, n, places), {
    for (ptrdiff_t start = 0; start < n; start += 8) {
        int32_t smaller[8] = {0};
        for (ptrdiff_t j = 0; j < n; j++) {
            GW_EACH_LANE smaller[lane] += keys[j] < keys[start + lane];
        }
        GW_EACH_LANE places[start + lane] = smaller[lane];
    }
})

/* The least of code - low and of high - code, both wrapping round, over n codes. */
GW_TWO_BUILDS(gw_extremes,
              (const uint32_t *codes, ptrdiff_t n, uint32_t low, uint32_t high, uint32_t *out),
              (codes, n, low, high, out), {
    uint32_t above = UINT32_MAX, below = UINT32_MAX;
    for (ptrdiff_t i = 0; i < n; i++) {
        above = codes[i] - low < above ? codes[i] - low : above;
        below = high - codes[i] < below ? high - codes[i] : below;
    }
    out[0] = above;
    out[1] = below;
})

/* The last positions of two codes. */
GW_TWO_BUILDS(gw_find_both,
              (const uint32_t *codes, uint32_t n, uint32_t first, uint32_t second, uint32_t *out),
              (codes, n, first, second, out), {
    uint32_t at_first = 0, at_second = 0;
    for (uint32_t i = 0; i < n; i++) {
        uint32_t if_first = i & (0u - (codes[i] == first));
        uint32_t if_second = i & (0u - (codes[i] == second));
        at_first = if_first > at_first ? if_first : at_first;
        at_second = if_second > at_second ? if_second : at_second;
    }
    out[0] = at_first;
    out[1] = at_second;
})

/* The rest work on presorted lists of keys (presorted.pxd), each followed by 4 keys of slack. */
#ifdef GW_HAS_INTRINSICS

/* For each set of the four keys in a register, the lane order that brings them to the front. */
#define GW_FRONT(a, b, c) {2 * a, 2 * a + 1, 2 * b, 2 * b + 1, 2 * c, 2 * c + 1, 6, 7}
static const int32_t gw_to_front[16][8] __attribute__((aligned(32), unused)) = {
    GW_FRONT(0, 0, 0), GW_FRONT(0, 0, 0), GW_FRONT(1, 0, 0), GW_FRONT(0, 1, 0),
    GW_FRONT(2, 0, 0), GW_FRONT(0, 2, 0), GW_FRONT(1, 2, 0), GW_FRONT(0, 1, 2),
    GW_FRONT(3, 0, 0), GW_FRONT(0, 3, 0), GW_FRONT(1, 3, 0), GW_FRONT(0, 1, 3),
    GW_FRONT(2, 3, 0), GW_FRONT(0, 2, 3), GW_FRONT(1, 2, 3), GW_FRONT(0, 1, 2),
};

GW_AVX2 static inline uint64_t *gw_append(uint64_t *out, __m256i keys, unsigned chosen) {
    __m256i order = _mm256_load_si256((const __m256i *)gw_to_front[chosen]);
    _mm256_storeu_si256((__m256i *)out, _mm256_permutevar8x32_epi32(keys, order));
    return out + __builtin_popcount(chosen);
}

/* divide_keys of presorted.pyx, for each of the features and four keys at a time. The
 * slack may hold anything, so `moves` has an entry for every 16-bit position. */
GW_AVX2 static void gw_divide_keys(
    const uint64_t *lists, const int64_t *moves, const int32_t *features, ptrdiff_t n_features,
    uint64_t *lefts, ptrdiff_t n_left, uint64_t *rights, ptrdiff_t n_right) {
    ptrdiff_t n_rows = n_left + n_right;
    for (ptrdiff_t j = 0; j < n_features; j++) {
        const uint64_t *keys = lists + features[j] * (n_rows + 4);
        uint64_t *left = lefts + features[j] * (n_left + 4);
        uint64_t *right = rights + features[j] * (n_right + 4);
        for (const uint64_t *key = keys; key < keys + n_rows; key += 4) {
            __m256i move = _mm256_setr_epi64x(moves[(uint16_t)key[0]], moves[(uint16_t)key[1]],
                                              moves[(uint16_t)key[2]], moves[(uint16_t)key[3]]);
            __m256i moved = _mm256_blend_epi32(move, _mm256_loadu_si256((const __m256i *)key), 0xAA);
            unsigned to_right = _mm256_movemask_pd(_mm256_castsi256_pd(move));
            left = gw_append(left, moved, to_right ^ 15);
            right = gw_append(right, moved, to_right);
        }
    }
}

/* Each feature's highest gain in squared error, or -1 if it has no threshold, four features at a
 * time. Returns the highest of all. `features` is padded to a multiple of 4. */
GW_AVX2 static double gw_peak_gains(
    const uint64_t *lists, ptrdiff_t n_rows, ptrdiff_t min_rows, const double *tallies,
    double weight, const int32_t *features, ptrdiff_t n_features, double *peaks) {
    const __m256d whole = _mm256_set1_pd(weight), none = _mm256_set1_pd(-1), zero = {0};
    __m256d highest = none;
    for (ptrdiff_t j = 0; j < n_features; j += 4) {
        const uint64_t *a = lists + features[j] * (n_rows + 4);
        const uint64_t *b = lists + features[j + 1] * (n_rows + 4);
        const uint64_t *c = lists + features[j + 2] * (n_rows + 4);
        const uint64_t *d = lists + features[j + 3] * (n_rows + 4);
        __m256d left = zero, residual = zero, peak = none;
        __m256i codes = _mm256_srli_epi64(_mm256_setr_epi64x(a[0], b[0], c[0], d[0]), 32);
        for (ptrdiff_t i = 0; i < n_rows - min_rows; i++) {
#define GW_TALLY(keys) (tallies + 3 * (size_t)(uint32_t)keys[i])
            __m256d ac = _mm256_loadu2_m128d(GW_TALLY(c), GW_TALLY(a));
            __m256d bd = _mm256_loadu2_m128d(GW_TALLY(d), GW_TALLY(b));
            left += _mm256_unpacklo_pd(ac, bd);
            residual += _mm256_unpackhi_pd(ac, bd);
            __m256i next = _mm256_srli_epi64(
                _mm256_setr_epi64x(a[i + 1], b[i + 1], c[i + 1], d[i + 1]), 32);
            __m256d is_tie = _mm256_castsi256_pd(_mm256_cmpeq_epi64(codes, next));
            __m256d balance = left * (whole - left);
            __m256d gain = residual * residual * whole / balance;
            gain = _mm256_and_pd(gain, _mm256_cmp_pd(balance, zero, _CMP_GT_OQ));
            /* A tie becomes NaN, which max passes over when it is the first operand. */
            if (i + 1 >= min_rows) peak = _mm256_max_pd(_mm256_or_pd(gain, is_tie), peak);
            codes = next;
        }
        for (int lane = 0; lane < 4; lane++) peaks[features[j + lane]] = peak[lane];
        highest = _mm256_max_pd(highest, peak);
    }
    __m128d pair = _mm_max_pd(_mm256_castpd256_pd128(highest), _mm256_extractf128_pd(highest, 1));
    return pair[0] > pair[1] ? pair[0] : pair[1];
}

#else
#define gw_divide_keys(...) ((void)0)
#define gw_peak_gains(...) 0.0
#endif

#ifdef __GNUC__
#define gw_prefetch(address) __builtin_prefetch(address)
#else
#define gw_prefetch(address) ((void)0)
#endif

static inline int gw_bit_length(uint64_t value) {
#ifdef __GNUC__
    return value ? 64 - __builtin_clzll(value) : 0;
#else
    int length = 0;
    for (; value; value >>= 1) length++;
    return length;
#endif
}

#endif
