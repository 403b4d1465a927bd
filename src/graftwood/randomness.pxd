# SplitMix64 (Steele, Lea and Flood, 2014). The whole state is one integer, so every node can have
# its own stream. Saved models redraw their samples from a seed: these functions must not change.

from libc.stdint cimport uint64_t


cdef inline uint64_t random_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double random_fraction(uint64_t* state) noexcept nogil:
    """Uniform on [0, 1)."""
    return <long long>(random_bits(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline Py_ssize_t random_below(uint64_t* state, uint64_t n) noexcept nogil:
    """Uniform on 0 .. n - 1, for n below 2**32: the top word of a 96-bit product."""
    cdef uint64_t bits = random_bits(state)
    return ((bits >> 32) * n + (((bits & 0xFFFFFFFFULL) * n) >> 32)) >> 32
