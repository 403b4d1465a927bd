/* The loops that gain from wide registers. Each body is plain C, compiled once for any processor
 * and once for AVX2. They work on integers, so both builds give the same result. */

#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) && defined(__GNUC__)
#define GW_AVX2 __attribute__((target("avx2")))
#define GW_INLINE static inline __attribute__((always_inline))
#define gw_has_avx2() __builtin_cpu_supports("avx2")
#else
#define GW_AVX2
#define GW_INLINE static inline
#define gw_has_avx2() 0
#endif

/* places[i] = how many of the n keys are below keys[i]. Both arrays are padded to a multiple of 8. */
GW_INLINE void gw_count_smaller_body(const int32_t *keys, ptrdiff_t n, int32_t *places) {
    for (ptrdiff_t start = 0; start < n; start += 8) {
        int32_t smaller[8] = {0};
        for (ptrdiff_t j = 0; j < n; j++) {
#pragma GCC unroll 1
            for (int lane = 0; lane < 8; lane++) smaller[lane] += keys[j] < keys[start + lane];
        }
        for (int lane = 0; lane < 8; lane++) places[start + lane] = smaller[lane];
    }
}

GW_AVX2 static void gw_count_smaller_avx2(const int32_t *keys, ptrdiff_t n, int32_t *places) {
    gw_count_smaller_body(keys, n, places);
}

static inline void gw_count_smaller(int avx2, const int32_t *keys, ptrdiff_t n, int32_t *places) {
    if (avx2) gw_count_smaller_avx2(keys, n, places);
    else gw_count_smaller_body(keys, n, places);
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
