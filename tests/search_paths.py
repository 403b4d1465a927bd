"""Steer the search down a path, and count the paths that it takes."""

from contextlib import contextmanager

from numpy._core._multiarray_umath import __cpu_features__

from graftwood.growth.data.sorting import use_avx2
from graftwood.growth.search.strategy import Path, forced

HAS_AVX2 = __cpu_features__.get("AVX2", False)
SIMD_PATHS = {Path.SIMD_SORTED, Path.SIMD_SCAN, Path.SIMD_BINS, Path.PAIR}


@contextmanager
def search_path(avx2=True, **thresholds):
    """Force the sizes up to which nodes take each path, and the instruction set."""
    use_avx2(avx2)
    try:
        with forced(**thresholds) as counts:
            yield counts
    finally:
        use_avx2(True)
