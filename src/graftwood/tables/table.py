"""A table in a form that no longer depends on its container."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from graftwood.tables.columns import Column, from_array, from_cells
from graftwood.tables.headers import Header
from graftwood.tables.limits import EXACT_INTEGERS, check_shape
from graftwood.tables.scans import ROUTABLE, copy_numbers, reaches

#: Up to this many rows, one conversion of a frame to Python objects beats one call per column.
FEW_ROWS = 64
#: Up to this many cells, a float64 copy costs less than finding a smaller type for integers.
MAX_SMALL_CELLS = 100_000


class Table(NamedTuple):
    """A table whose plain numeric columns have been converted in one go."""

    #: Contiguous float64. If nothing is pending, it may be narrower, and the caller's memory.
    matrix: NDArray
    pending: Sequence[int]  #: the columns of `matrix` that are still to be filled
    column: Callable[[int], Column]  #: any column, exactly
    header: Header = Header()
    all_text: bool = False  #: whether NumPy may have turned numbers into strings


class SparseTable(NamedTuple):
    matrix: Any  #: one of SciPy's, unchecked
    header: Header = Header()


def exact_array(data: Any) -> NDArray:
    """Like `numpy.asarray`, but masked cells become missing and no cell of a list is altered."""
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        kind = data.dtype.kind
        if kind in "fcMm":
            nothing = np.array(np.nan if kind in "fc" else "NaT", data.dtype)
            return np.where(data.mask, nothing, data.data)
        if kind in "SU":
            return np.where(data.mask, "nan", data.data)
        if kind in "biu" and not reaches(floats := as_matrix(data.filled(0)), EXACT_INTEGERS):
            return np.where(data.mask, np.nan, floats)
        return np.where(data.mask, None, data.data)  # type: ignore[call-overload]
    array = np.asarray(data)
    if isinstance(data, list | tuple) and (
        array.dtype.kind in "SU" or (array.dtype == np.float64 and reaches(array, EXACT_INTEGERS))
    ):
        return np.array(data, dtype=object)
    return array


def as_matrix(array: NDArray, dtype: DTypeLike = np.float64) -> NDArray:
    """Contiguous, aligned and of this type; copied only if it is not that already."""
    array = array.astype(dtype, copy=False)
    return array if array.flags.forc and array.flags.aligned else array.copy(order="K")


def as_narrow_matrix(array: NDArray) -> NDArray:
    """Like `as_matrix`, but numbers keep or get a smaller type if trees can read it."""
    dtype = array.dtype
    if dtype.kind in "iu" and dtype not in ROUTABLE and array.size > MAX_SMALL_CELLS:
        low, high = int(array.min()), int(array.max())
        ranges: list[np.iinfo] = [np.iinfo(name) for name in ("u1", "i1", "u2", "i2", "i4")]
        dtype = next((each.dtype for each in ranges if each.min <= low and high <= each.max), dtype)
    return as_matrix(array, dtype if dtype in ROUTABLE else np.float64)


def table_from_array(array: NDArray) -> Table:
    check_shape(array.shape)
    kind = array.dtype.kind

    def column(j: int) -> Column:
        read = from_array(array[:, j])
        if kind in "SUT" and read.levels:
            return read._replace(levels=[None if s in ("nan", b"nan") else s for s in read.levels])
        return read

    if kind in "biuf" and array.dtype.itemsize <= 8:
        return Table(as_narrow_matrix(array), (), column)
    matrix = np.zeros(array.shape, order="F")
    pending = copy_numbers(array, matrix) if kind == "O" else range(array.shape[1])
    return Table(matrix, pending, column, all_text=kind in "SUT")


def table_from_frame(
    shape: tuple[int, int],
    labels: list,
    roles: list[str],
    numbers: Callable[[list[int] | None], NDArray],
    cells: Callable[[], NDArray],
    column: Callable[[int], Column],
) -> Table:
    """Assemble a frame whose columns each have the role "number", "text" or "other"."""
    header = Header.of(labels)
    if roles.count("number") == len(roles):
        return Table(as_narrow_matrix(numbers(None)), (), column, header)
    plain = [j for j, role in enumerate(roles) if role == "number"]
    pending = [j for j, role in enumerate(roles) if role != "number"]
    matrix = np.zeros(shape, order="F")
    if shape[0] > FEW_ROWS or "text" not in roles:
        if plain:
            matrix[:, plain] = numbers(plain)
        return Table(matrix, pending, column, header)

    objects = cells()
    pending = sorted({*pending, *copy_numbers(objects, matrix)})

    def small_column(j: int) -> Column:
        return from_cells(objects[:, j].tolist()) if roles[j] == "text" else column(j)

    return Table(matrix, pending, small_column, header)
