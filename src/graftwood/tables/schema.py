"""What a model remembers of its training table, in order to read later ones in the same way."""

import datetime as dt
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from graftwood.tables.columns import distinct_cells, naming
from graftwood.tables.containers import as_any_table, as_table
from graftwood.tables.encoding import NUMBER, Encoding
from graftwood.tables.headers import Header, check_header
from graftwood.tables.levels import Level, as_level
from graftwood.tables.limits import MAX_FEATURES, MAX_ROWS
from graftwood.tables.scans import is_ready, reaches
from graftwood.tables.sparse import read_sparse
from graftwood.tables.table import SparseTable

type Matrix = NDArray | csc_array | csr_array


@dataclass(frozen=True)
class Schema:
    """The columns of a training table.

    Attributes
    ----------
    n_features : int
    names : tuple of str, or None
    encodings : dict
        The kind and levels of each column that does not hold plain numbers, by its index.
    labels : tuple of str, or None
        The labels of a frame's columns, as text, if none was a string and so there are no names.
    warns_of_names : bool
        Whether to warn when only one of two tables has names. It is not saved.
    """

    n_features: int
    names: tuple[str, ...] | None = None
    encodings: dict[int, Encoding] = field(default_factory=dict)
    labels: tuple[str, ...] | None = field(default=None, compare=False)
    warns_of_names: bool = field(default=True, compare=False)

    def read(self, X: Any, as_is: bool = False) -> Matrix:
        """Validate a table for prediction, and convert it as the training table was.

        The result is a float64 array, or a `csr_array` for sparse input. It may share memory
        with `X`. An unseen level becomes -1, or NaN in an ordered column. With `as_is`, an array
        of small integers or of floats is not copied, whatever its strides, and a sparse matrix
        stays float32 if it is.
        """
        if self._is_plain and is_ready(X, self.n_features, MAX_ROWS, as_is):
            return np.asarray(X)
        table = as_any_table(X, self.header, keeps_sparse=not self._encoded)
        if isinstance(table, SparseTable):
            matrix = read_sparse(*table, training=False, as_is=as_is)
            self.check_columns(matrix.shape[1], table.header, is_sparse=True)
            return matrix

        matrix = table.matrix
        self.check_columns(matrix.shape[1], table.header)
        if not table.pending and (self._encoded or not as_is):
            matrix = matrix.astype(np.float64, copy=bool(self._encoded))
        for j in sorted(self._encoded.union(table.pending)):
            encoding = self.encodings.get(j, NUMBER)
            with naming(j, self.names):
                matrix[:, j] = np.nan if encoding.is_unused else encoding.encode(table.column(j))
        check_finite(matrix, self.names)
        return matrix

    def cells(self, X: Any, matrix: Matrix) -> NDArray:
        """The user's own values in X, given what `read` made of it.

        Times become text, in UTC. Among text, a missing value is "nan", so that plots can sort it.
        """
        dense = matrix.copy() if isinstance(matrix, np.ndarray) else matrix.toarray()
        shown = [j for j, encoding in self.encodings.items() if encoding.kind != "empty"]
        if not shown or not isinstance(matrix, np.ndarray):
            return dense
        table, cells = as_table(X, self.header), dense.astype(object)
        for j in shown:
            if self.kind(j) in ("datetime", "duration"):
                times, codes = np.unique(dense[:, j], return_inverse=True)
                values: list = [self.describe_value(j, x) for x in times.tolist()]
            else:
                codes, distinct = distinct_cells(table.column(j))
                values = [np.nan if level is None else level for level in map(as_level, distinct)]
            is_text = any(isinstance(value, str) for value in values)
            cells[:, j] = np.array([*map(str, values)] if is_text else values, dtype=object)[codes]
        return cells

    def check_columns(self, n_features: int, header: Header, is_sparse: bool = False) -> None:
        """Refuse a table that does not have the training table's columns."""
        check_header(self.header, header, self.warns_of_names)
        if n_features != self.n_features:
            raise ValueError(
                f"X has {n_features} features, but graftwood is expecting {self.n_features} "
                "features as input."
            )
        for j in self._encoded if is_sparse else ():
            with naming(j, self.names):
                raise ValueError("it did not hold plain numbers in fit, so X cannot be sparse.")

    @cached_property
    def header(self) -> Header:
        return Header(self.names, self.labels)

    @property
    def is_categorical(self) -> NDArray[np.bool_] | None:
        """Which columns have levels, ordered or not; None if none has."""
        mask = np.zeros(self.n_features, dtype=bool)
        mask[[j for j, encoding in self.encodings.items() if encoding.levels]] = True
        return mask if mask.any() else None

    @property
    def n_levels(self) -> NDArray[np.int32]:
        """The number of levels of each unordered column; 0 where splits are by threshold."""
        counts = np.zeros(self.n_features, dtype=np.int32)
        for j, encoding in self.encodings.items():
            if encoding.kind == "category":
                counts[j] = len(encoding.levels)
        return counts

    def name(self, j: int) -> str:
        """Name a column.

        Parameters
        ----------
        j : int
            The column's position.

        Returns
        -------
        str
            Its name, or "x[j]" if it has none.
        """
        return self.names[j] if self.names else f"x[{j}]"

    def kind(self, j: int) -> str:
        """One of "number", "category", "ordered", "datetime", "duration", "empty", "ignored"."""
        return self.encodings.get(j, NUMBER).kind

    def levels(self, j: int) -> tuple[Level, ...] | None:
        """List a column's levels.

        Parameters
        ----------
        j : int
            The column's position.

        Returns
        -------
        tuple or None
            The levels in order of their codes; None unless the column is categorical.
        """
        return self.encodings.get(j, NUMBER).levels or None

    def describe_value(self, j: int, x: float, digits: int = 15) -> str:
        """Write a threshold or code of column `j` in the user's terms.

        Times are in UTC. A threshold between two ordered levels is written as the lower one,
        so that "column <= text" stays true. Numbers get `digits` significant digits.
        """
        kind, levels = self.kind(j), self.levels(j)
        if levels and 0 <= x < len(levels):
            return str(levels[int(x)])
        if kind == "datetime" and abs(x) < 2**63:
            moment = np.datetime64(math.floor(x), "us")
            return str(np.datetime_as_string(moment, unit="auto")).replace("T", " ")
        if kind == "duration" and abs(x) < 2**63:
            return "-" * int(x < 0) + str(abs(dt.timedelta(microseconds=math.floor(x))))
        return f"{x:.{digits}g}"

    def to_json(self) -> dict[str, Any]:
        """The schema as plain data, which `from_json` reads."""
        return {
            "n_features": self.n_features,
            "names": list(self.names) if self.names else None,
            "labels": list(self.labels) if self.labels else None,
            "columns": [
                {"index": j, "kind": encoding.kind, "levels": list(encoding.levels)}
                | {"zoned": encoding.zoned, "null_code": encoding.null_code}
                for j, encoding in sorted(self.encodings.items())
            ],
        }

    @classmethod
    def from_json(cls, data: Any) -> Schema:
        """Rebuild a schema from `to_json`'s data. Anything else raises `ValueError`."""
        match data:
            case {"n_features": int(n), "names": None | list() as names, "columns": list(columns)}:
                pass
            case _:
                raise ValueError("The schema must have n_features, names and columns.")
        if isinstance(n, bool) or not 0 < n <= MAX_FEATURES:
            raise ValueError(f"The schema cannot have {n} features.")
        if names is not None and not (
            all(isinstance(name, str) for name in names) and len(names) == len(set(names)) == n
        ):
            raise ValueError("The schema must have one distinct name for each feature.")
        labels = data.get("labels")
        if labels is not None and not (
            isinstance(labels, list) and len(labels) == n and set(map(type, labels)) == {str}
        ):
            raise ValueError("The schema must have one label for each feature.")
        schema = cls(n, tuple(names) if names else None, {}, tuple(labels) if labels else None)
        for column in columns:
            match column:
                case {"index": int(j), "kind": str(kind), "levels": list(levels)} if (
                    0 <= j < n
                    and j not in schema.encodings
                    and all(map(_is_level, levels))
                    and isinstance(zoned := column.get("zoned"), bool | None)
                    and isinstance(null_code := column.get("null_code"), int | None)
                ):
                    with naming(j, schema.names):
                        schema.encodings[int(j)] = Encoding(kind, tuple(levels), zoned, null_code)
                case _:
                    raise ValueError("The schema has a malformed column.")
        return schema

    @cached_property
    def _encoded(self) -> frozenset[int]:
        """The columns whose numbers cannot be taken as they come."""
        return frozenset(j for j, encoding in self.encodings.items() if not encoding.is_unused)

    @cached_property
    def _is_plain(self) -> bool:
        return (self.names is None or not self.warns_of_names) and not self._encoded


def check_finite(matrix: NDArray, names: tuple[str, ...] | None) -> None:
    if matrix.dtype.kind == "f" and reaches(matrix, math.inf):
        with naming(int(np.isinf(matrix).any(axis=0).argmax()), names):
            raise ValueError("it contains infinity, or a value too large for float64.")


def _is_level(value: Any) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
