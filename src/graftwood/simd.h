/* Instructions that C cannot name. With or without them, results are the same. */

#ifndef GRAFTWOOD_SIMD_H
#define GRAFTWOOD_SIMD_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "graftwood needs a little-endian processor."
#endif

/* CFLAGS=-DGRAFTWOOD_PORTABLE builds the code that Arm and Windows get. */
#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32) && !defined(GRAFTWOOD_PORTABLE)
#include <immintrin.h>
#define GW_HAS_INTRINSICS
#define GW_AVX2 __attribute__((target("avx2,popcnt"), unused))
#define gw_has_avx2() __builtin_cpu_supports("avx2")
#else
#define GW_AVX2
#define gw_has_avx2() 0
#endif

/* A function of which the loader picks one of two builds, and one that is built into each. */
#if defined(GW_HAS_INTRINSICS) && defined(__GLIBC__) && !defined(__clang__)
#define GW_CLONED __attribute__((target_clones("avx2", "default")))
#define GW_FLATTENED GW_CLONED __attribute__((flatten))
#else
#define GW_CLONED
#define GW_FLATTENED
#endif
#ifdef __GNUC__
#define GW_INLINED __attribute__((always_inline))
#define GW_APART __attribute__((noinline))
#else
#define GW_INLINED
#define GW_APART
#endif

/* Keeps the compiler from moving loads under a condition, where they could not be vectors. */
#if defined(__GNUC__) && __GNUC__ >= 9
#define gw_surely(condition) __builtin_expect_with_probability(condition, 1, 0.999)
#else
#define gw_surely(condition) (condition)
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

/* Mask a code in each lane, and widen that lane's span to hold it. */
static inline GW_INLINED void gw_widen_spans(
    uint32_t *codes, const uint32_t *masks, int32_t *low, int32_t *high) {
    GW_EACH_LANE {
        int32_t code = codes[lane] &= masks[lane];
        low[lane] = code < low[lane] ? code : low[lane];
        high[lane] = code > high[lane] ? code : high[lane];
    }
}

/* Add a value in each lane whose code is at most its cut. */
static inline GW_INLINED void gw_add_if_left(
    const uint32_t *codes, const int32_t *cuts, double value, double *sums) {
    GW_EACH_LANE sums[lane] += (int32_t)codes[lane] > cuts[lane] ? 0 : value;
}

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

/* A bit for each of up to 64 codes that equals one. Up to seven codes past the last are read. */
#ifdef GW_HAS_INTRINSICS
GW_AVX2 static inline uint64_t gw_equal_bits_avx2(
    const uint32_t *codes, ptrdiff_t n, uint32_t code) {
    uint64_t bits = 0;
    for (ptrdiff_t i = 0; i < n; i += 8) {
        __m256i eight = _mm256_loadu_si256((const __m256i *)(codes + i));
        eight = _mm256_cmpeq_epi32(eight, _mm256_set1_epi32(code));
        bits |= (uint64_t)_mm256_movemask_ps((__m256)eight) << i;
    }
    return bits & (UINT64_MAX >> (64 - n));
}
#endif
static inline uint64_t gw_equal_bits(int avx2, const uint32_t *codes, ptrdiff_t n, uint32_t code) {
#ifdef GW_HAS_INTRINSICS
    if (avx2) return gw_equal_bits_avx2(codes, n, code);
#endif
    uint64_t bits = 0;
    for (ptrdiff_t i = 0; i < n; i++) bits |= (uint64_t)(codes[i] == code) << i;
    return bits;
}

/* The greatest of n scores, or NaN if any is. Compilers make no vectors of this by themselves. */
static inline double gw_greatest_portable(const double *scores, ptrdiff_t n, double top) {
    int is_nan = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        top = scores[i] > top ? scores[i] : top;
        is_nan |= scores[i] != scores[i];
    }
    return is_nan ? NAN : top;
}
#ifdef GW_HAS_INTRINSICS
GW_AVX2 static inline double gw_greatest_avx2(const double *scores, ptrdiff_t n) {
    __m256d top = _mm256_set1_pd(-INFINITY), are_nan = _mm256_setzero_pd();
    for (; n >= 4; n -= 4, scores += 4) {
        __m256d four = _mm256_loadu_pd(scores);
        top = _mm256_max_pd(four, top);
        are_nan = _mm256_or_pd(are_nan, _mm256_cmp_pd(four, four, _CMP_UNORD_Q));
    }
    top = _mm256_max_pd(top, _mm256_permute2f128_pd(top, top, 1));
    top = _mm256_max_pd(top, _mm256_permute_pd(top, 1));
    return _mm256_movemask_pd(are_nan) ? NAN : gw_greatest_portable(scores, n, top[0]);
}
#endif
static inline double gw_greatest(int avx2, const double *scores, ptrdiff_t n) {
#ifdef GW_HAS_INTRINSICS
    if (avx2) return gw_greatest_avx2(scores, n);
#endif
    return gw_greatest_portable(scores, n, -INFINITY);
}

/* Four doubles at a time, in vectors as wide as the processor has. n is a multiple of four. */
#ifdef __GNUC__
#ifdef GW_HAS_INTRINSICS
#define GW_STEP 4
#else
#define GW_STEP 2
#endif
typedef double gw_doubles __attribute__((vector_size(8 * GW_STEP), aligned(8), may_alias));
#else
#define GW_STEP 1
typedef double gw_doubles;
#endif
#define GW_AT(array, i) (*(gw_doubles *)((array) + (i)))

/* Write a + b to both outputs. */
static inline GW_INLINED void gw_add_fours(
    const double *a, const double *b, double *out, double *copy, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i += GW_STEP) {
        gw_doubles sum = GW_AT(a, i) + GW_AT(b, i);
        GW_AT(out, i) = sum;
        GW_AT(copy, i) = sum;
    }
}

static inline GW_INLINED void gw_copy_fours(const double *a, double *out, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i += GW_STEP) GW_AT(out, i) = GW_AT(a, i);
}

/* The sums of the squares of a, and of total - b. Here n may be any number. */
static inline GW_INLINED void gw_squares(
    const double *a, const double *b, const double *total, ptrdiff_t n, double *out) {
    double first[4] = {0}, second[4] = {0};
    ptrdiff_t i = 0;
    for (; i + 4 <= n; i += 4) {
        for (int k = 0; k < 4; k += GW_STEP) {
            gw_doubles rest = GW_AT(total, i + k) - GW_AT(b, i + k);
            GW_AT(first, k) += GW_AT(a, i + k) * GW_AT(a, i + k);
            GW_AT(second, k) += rest * rest;
        }
    }
    out[0] = (first[0] + first[2]) + (first[1] + first[3]);
    out[1] = (second[0] + second[2]) + (second[1] + second[3]);
    for (; i < n; i++) {
        out[0] += a[i] * a[i];
        out[1] += (total[i] - b[i]) * (total[i] - b[i]);
    }
}

/* Vectors and their instructions, for Cython code that runs only where there is AVX2. Elsewhere
 * they are scalars and stubs, so that the same code compiles. simd.pxd describes them. */
#ifdef GW_HAS_INTRINSICS
#define GW_VECTOR __attribute__((vector_size(32), aligned(1), may_alias))
#define GW_OP(type, name, parameters, result) \
    GW_AVX2 static inline type gw_##name parameters { return (type)(result); }
#else
#define GW_VECTOR
#define GW_OP(type, name, parameters, result) static inline type gw_##name parameters { return 0; }
#endif
#define GW_I (__m256i)
#define GW_D (__m256d)

static inline uint32_t gw_unaligned(const char *address) {
    uint32_t word;
    memcpy(&word, address, 4);
    return word;
}

typedef uint32_t Words GW_VECTOR;
typedef uint64_t Longs GW_VECTOR;
typedef double Reals GW_VECTOR;

GW_OP(Words, all_words, (uint32_t a), _mm256_set1_epi32(a))
GW_OP(Words, word_at, (const char *a), _mm256_set1_epi32(gw_unaligned(a)))
GW_OP(Words, mix_1, (Words a, Words b), _mm256_blend_epi32(GW_I a, GW_I b, 0xAA))
GW_OP(Words, mix_2, (Words a, Words b), _mm256_blend_epi32(GW_I a, GW_I b, 0xCC))
GW_OP(Words, mix_4, (Words a, Words b), _mm256_blend_epi32(GW_I a, GW_I b, 0xF0))
GW_OP(Words, lesser, (Words a, Words b), _mm256_min_epu32(GW_I a, GW_I b))
GW_OP(Words, greater, (Words a, Words b), _mm256_max_epu32(GW_I a, GW_I b))
GW_OP(Words, shuffle, (Words a, Words order), _mm256_permutevar8x32_epi32(GW_I a, GW_I order))

GW_OP(Longs, longs, (uint64_t a, uint64_t b, uint64_t c, uint64_t d), ((Longs){a, b, c, d}))
GW_OP(Longs, all_longs, (uint64_t a), _mm256_set1_epi64x(a))
GW_OP(Longs, widen, (const void *a), _mm256_cvtepu32_epi64(_mm_loadu_si128((const __m128i *)a)))
GW_OP(Longs, equal, (Longs a, Longs b), a == b)
GW_OP(Longs, choose, (Longs mask, Longs a, Longs b), _mm256_blendv_pd(GW_D b, GW_D a, GW_D mask))
GW_OP(unsigned, top_bits, (Longs a), _mm256_movemask_pd(GW_D a))
GW_OP(unsigned, count_bits, (unsigned a), __builtin_popcount(a))

GW_OP(Reals, reals, (double a, double b, double c, double d), _mm256_setr_pd(a, b, c, d))
GW_OP(Reals, all_reals, (double a), _mm256_set1_pd(a))
GW_OP(Reals, pairs, (const double *a, const double *b), _mm256_loadu2_m128d(b, a))
GW_OP(int, add_pair, (const double *a, double *b),
      (_mm_storeu_pd(b, _mm_loadu_pd(a) + _mm_loadu_pd(b)), 0))
GW_OP(Reals, firsts, (Reals a, Reals b), _mm256_unpacklo_pd(a, b))
GW_OP(Reals, seconds, (Reals a, Reals b), _mm256_unpackhi_pd(a, b))
GW_OP(Reals, higher, (Reals a, Reals b), _mm256_max_pd(a, b))
GW_OP(Longs, above, (Reals a, Reals b), a > b)
GW_OP(Reals, zero_unless, (Longs mask, Reals a), mask & (Longs)a)
GW_OP(Reals, nan_if, (Longs mask, Reals a), mask | (Longs)a)

#ifdef __GNUC__
#define gw_prefetch(address) __builtin_prefetch(address)
#else
#define gw_prefetch(address) ((void)0)
#endif

/* One of three values, by how a compares with b. Compilers would make branches of plain C. */
static inline uint32_t gw_by_order(
    int32_t a, int32_t b, uint32_t less, uint32_t same, uint32_t more) {
#ifdef GW_HAS_INTRINSICS
    __asm__("cmpl %2, %1; cmovl %3, %0; cmovg %4, %0"
            : "+&r"(same) : "r"(a), "rm"(b), "rm"(less), "rm"(more) : "cc");
    return same;
#else
    return (less & (0u - (a < b))) | (same & (0u - (a == b))) | (more & (0u - (a > b)));
#endif
}

static inline int gw_count_ones(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return (int)(((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56);
}

/* The place of the lowest bit that is set, in a value that is not 0. */
static inline int gw_lowest_bit(uint64_t value) {
#ifdef __GNUC__
    return __builtin_ctzll(value);
#else
    return gw_count_ones(~value & (value - 1));
#endif
}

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
