"""The largest input that the integer types of the compiled code can index."""

MAX_ROWS = MAX_NON_ZEROS = 2**31 - 1
MAX_FEATURES = 2**24
MAX_LEVELS = 2**16 - 1

#: From here on, float64 skips integers.
EXACT_INTEGERS = 2.0**53


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse a table that is not 2-D, is empty or is too large, before anything is copied."""
    if len(shape) != 2:
        raise ValueError(
            f"Expected 2D array, got {len(shape)}D array instead. Reshape your data with "
            "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one sample."
        )
    for size, limit, unit in (shape[0], MAX_ROWS, "sample"), (shape[1], MAX_FEATURES, "feature"):
        if size == 0:
            raise ValueError(f"X has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required.")
        if size > limit:
            raise ValueError(f"X has {size:,} {unit}s; the limit is {limit:,}.")


class TooManyLevels(ValueError):
    def __str__(self) -> str:
        return f"it has more than {MAX_LEVELS:,} levels, which is the limit."
