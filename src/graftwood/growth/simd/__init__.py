"""Search several features at once with AVX2. No tree depends on whether it is there."""
