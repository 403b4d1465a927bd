"""Results with named columns, which need no data frame library."""

from numpy.typing import NDArray

MAX_PRINTED_ROWS = 60


class Table(dict[str, NDArray]):
    """A dict of columns that prints as a table, and that data frames can be made from."""

    def __repr__(self) -> str:
        columns = [_cells(name, column[:MAX_PRINTED_ROWS]) for name, column in self.items()]
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        n_hidden = max(map(len, self.values()), default=0) - MAX_PRINTED_ROWS
        return "\n".join(lines + [f"... and {n_hidden:,} more rows"] * (n_hidden > 0))


def _cells(name: str, column: NDArray) -> list[str]:
    cells = [name, *(f"{x:.5g}" if column.dtype.kind == "f" else str(x) for x in column)]
    align = str.rjust if column.dtype.kind in "iuf" else str.ljust
    return [align(cell, max(map(len, cells))) for cell in cells]
