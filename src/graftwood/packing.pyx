"""Store small whole numbers in a few bits each, and all other values as they are.

An array becomes codes of equal width, lowest bit first, and a list of literals. If there are any
literals, the highest code means "the next literal". Every other code is the value itself.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

ctypedef fused Value:
    uint8_t
    uint16_t
    uint32_t
    int32_t
    double

cdef enum:
    MAX_BITS = 31
    BLOCK = 1024    # codes that are unpacked at a time
    LOADED_BITS = 56    # that one load is sure to hold

PACKABLE = frozenset(map(np.dtype, ["u1", "u2", "u4", "i4", "f8"]))


def n_code_bytes(n_values, n_bits):
    """Whole words and a spare one, so that any code can be read with a single load."""
    if not 0 <= n_bits <= MAX_BITS:
        raise ValueError(f"codes cannot have {n_bits} bits")
    return 8 * (-(-n_values * n_bits // 64) + 1) if n_bits else 0


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline int64_t as_code(Value value) noexcept nogil:
    """The value, or 2**MAX_BITS if no code stands for it."""
    cdef int64_t limit = (<int64_t>1) << MAX_BITS
    if Value is not double and Value is not int32_t:
        return min(<int64_t>value, limit)
    if not 0 <= <double>value < limit:
        return limit
    if Value is double:
        if bits_of(<double><int64_t>value) != bits_of(value):  # a fraction, or −0
            return limit
    return <int64_t>value


cdef inline int bit_length(int64_t n) noexcept nogil:
    """Of a positive number: its exponent as a double."""
    return (bits_of(<double>n) >> 52) - 1022


cdef (int, Py_ssize_t) best_width(const Value[:] values) noexcept nogil:
    """The number of bits that makes the array smallest, and how many literals that leaves."""
    cdef Py_ssize_t n_needing[MAX_BITS + 2]
    cdef Py_ssize_t i, n = values.shape[0], n_literals = n
    cdef int64_t code, highest = 0, size, least_size = 8 * sizeof(Value) * n
    cdef int n_bits
    cdef (int, Py_ssize_t) best = (0, n)
    for n_bits in range(MAX_BITS + 2):
        n_needing[n_bits] = 0
    for i in range(n):
        code = as_code(values[i])
        highest = max(highest, code)
        n_needing[bit_length(code + 1)] += 1
    for n_bits in range(1, MAX_BITS + 1):
        n_literals = n_literals - n_needing[n_bits] if highest >> n_bits else 0
        size = n * n_bits + 8 * sizeof(Value) * n_literals + 128
        if size < least_size:
            least_size, best = size, (n_bits, n_literals)
    return best


def pack(const Value[:] values, int n_bits=0):
    """Return the width of the codes, their bytes, and the literals.

    Give `n_bits` only if it holds every value. Otherwise the best width is found.
    """
    cdef int n_held = 0
    cdef Py_ssize_t i, n_literals = 0, n_written = 0, n_found = 0
    if n_bits == 0:
        with nogil:
            n_bits, n_literals = best_width(values)
    array = np.asarray(values)
    codes = np.zeros(n_code_bytes(len(array), n_bits), np.uint8)
    if n_bits == 0:
        return 0, codes, array
    literals = np.empty(n_literals + 1, array.dtype)
    cdef Value[::1] literal = literals
    cdef uint8_t[::1] out = codes
    cdef uint64_t code, held = 0, top = ((<uint64_t>1) << n_bits) - 1
    with nogil:
        for i in range(values.shape[0]):
            code = min(<uint64_t>as_code(values[i]), top)
            literal[n_found] = values[i]
            n_found += (code == top) & (n_literals > 0)
            held |= code << n_held
            n_held += n_bits
            if n_held >= 32:
                store_word(&out[n_written], held)
                held, n_held, n_written = held >> 32, n_held - 32, n_written + 4
        store_word(&out[n_written], held)
    return n_bits, codes, literals[:n_literals]


def unpack(const uint8_t[::1] codes, int n_bits, const Value[::1] literals, Value[:] out):
    """Fill `out`, from bytes that may be anything."""
    cdef Py_ssize_t i, n, n_found, start = 0, n_used = 0, n_literals = literals.shape[0]
    if n_bits == 0 or codes.shape[0] != n_code_bytes(out.shape[0], n_bits):
        raise ValueError("an array has the wrong number of codes")
    cdef int32_t top = ((<uint32_t>1) << n_bits) - 1
    cdef int32_t block[BLOCK + 8]
    with nogil:
        while start < out.shape[0]:
            n = min(<Py_ssize_t>BLOCK, out.shape[0] - start)
            read_codes(&codes[start // 8 * n_bits], n, n_bits, block)
            if out.strides[0] == sizeof(Value):
                widen(block, n, &out[start], 1)
            else:
                widen(block, n, &out[start], out.strides[0] // <Py_ssize_t>sizeof(Value))
            n_found = find(block, n, top) if n_literals else 0
            for i in range(min(n_found, n_literals - n_used)):
                out[start + block[i]] = literals[n_used + i]
            start, n_used = start + n, n_used + n_found
    if n_used != n_literals:
        raise ValueError("an array has the wrong number of literals")


def are_below(
    const uint8_t[::1] codes, int n_bits, Py_ssize_t start, Py_ssize_t stop, uint64_t limit
):
    """Whether all of these codes are below a limit of 1 or more.

    Several are raised at once by what the limit lacks of 2**n_bits, so that any other overflows.
    """
    if start < 0 or n_bits == 0 or codes.shape[0] < n_code_bytes(stop, n_bits):
        raise ValueError("an array has the wrong number of codes")
    if limit >> n_bits:
        return True
    cdef uint64_t word, raises = 0, ends = 0, carries = 0, one = 1
    cdef Py_ssize_t span = 0, position = start * n_bits, end = stop * n_bits
    while span + n_bits <= LOADED_BITS:
        raises |= ((one << n_bits) - limit) << span
        span += n_bits
        ends |= one << span
    while position < end:
        word = load_bits(&codes[0], position)
        if position + span > end:
            word &= (one << (end - position)) - 1
        carries |= (word + raises) ^ word ^ raises
        position += span
    return not carries & ends


cdef void read_codes(const uint8_t* codes, Py_ssize_t n, int n_bits, int32_t* out) noexcept nogil:
    """As many codes as one load holds are read together, so up to 7 spare ones are written."""
    if n_bits == 1:
        read_groups(codes, n, 1, 8, out)
    elif n_bits <= 8:
        read_groups(codes, n, n_bits, 8, out)
    elif n_bits <= 15:
        read_groups(codes, n, n_bits, 4, out)
    else:
        read_groups(codes, n, n_bits, 1, out)


cdef inline void read_groups(
    const uint8_t* codes, size_t n, size_t n_bits, size_t group, int32_t* out
) noexcept nogil:
    cdef uint64_t word, top = ((<uint64_t>1) << n_bits) - 1
    cdef size_t k, i = 0
    while i < n:
        word = load_bits(codes, i * n_bits)
        for k in range(group):
            out[i + k] = word & top
            word >>= n_bits
        i += group


cdef inline void widen(
    const int32_t* codes, Py_ssize_t n, Value* out, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i * step] = <Value>codes[i]


cdef inline Py_ssize_t find(int32_t* codes, Py_ssize_t n, int32_t wanted) noexcept nogil:
    """Overwrite the codes with the positions of one of them, and return how many there are."""
    cdef Py_ssize_t i, n_found = 0
    cdef bint is_wanted
    for i in range(n):
        is_wanted = codes[i] == wanted
        codes[n_found] = i
        n_found += is_wanted
    return n_found


# Bytes are in little-endian order on any processor. Compilers turn these into single moves.

cdef inline void store_word(uint8_t* at, uint32_t word) noexcept nogil:
    at[0], at[1], at[2], at[3] = word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24


cdef inline uint64_t load_word(const uint8_t* at) noexcept nogil:
    return at[0] | <uint32_t>at[1] << 8 | <uint32_t>at[2] << 16 | <uint32_t>at[3] << 24


cdef inline uint64_t load_bits(const uint8_t* codes, size_t position) noexcept nogil:
    codes += position >> 3
    return (load_word(codes) | load_word(codes + 4) << 32) >> (position & 7)
