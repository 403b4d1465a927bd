"""What a model remembers of its training table, in order to read later ones in the same way."""

import datetime as dt
import math
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array, issparse

from graftwood.tables.columns import Level, naming, parse_numbers
from graftwood.tables.containers import as_table
from graftwood.tables.encoding import EMPTY, NUMBER, Encoding
from graftwood.tables.limits import MAX_FEATURES, MAX_ROWS
from graftwood.tables.scans import is_ready, reaches
from graftwood.tables.sparse import read_sparse

Matrix: TypeAlias = NDArray | csc_array | csr_array


@dataclass(frozen=True)
class Schema:
    """The columns of a training table.

    Attributes
    ----------
    n_features : int
    names : tuple of str, or None
    encodings : dict
        The kind and levels of each column that does not hold plain numbers, by its index.
    """

    n_features: int
    names: tuple[str, ...] | None = None
    encodings: dict[int, Encoding] = field(default_factory=dict)

    def read(self, X: Any) -> Matrix:
        """Validate a table for prediction, and convert it as the training table was.

        The result is a float64 array, or a `csr_array` for sparse input. It may share memory
        with `X`. An unseen level becomes -1, or NaN in an ordered column.
        """
        if self._is_plain and is_ready(X, self.n_features, MAX_ROWS):
            return X
        if issparse(X):
            matrix = read_sparse(X, training=False)
            self._check_columns(matrix.shape[1], None)
            for j in self._encoded:
                with naming(j, self.names):
                    raise ValueError("it did not hold plain numbers in fit, so X cannot be sparse.")
            return matrix

        table = as_table(X)
        matrix = table.matrix
        self._check_columns(matrix.shape[1], table.names)
        if self._encoded and not table.pending:
            matrix = matrix.copy(order="K")
        for j in sorted(self._encoded.union(table.pending)):
            encoding = self.encodings.get(j, NUMBER)
            with naming(j, self.names):
                column = table.column(j)
                if table.all_text and column.levels and "strings" not in encoding.level_types:
                    column = parse_numbers(column)
                matrix[:, j] = encoding.encode(column)
        check_finite(matrix, self.names)
        return matrix

    @property
    def n_levels(self) -> NDArray[np.int32]:
        """The number of levels of each unordered column; 0 where splits are by threshold."""
        counts = np.zeros(self.n_features, dtype=np.int32)
        for j, encoding in self.encodings.items():
            if encoding.kind == "category":
                counts[j] = len(encoding.levels)
        return counts

    def name(self, j: int) -> str:
        """The name of column `j`, or "x[j]" if it has none."""
        return self.names[j] if self.names else f"x[{j}]"

    def kind(self, j: int) -> str:
        """One of "number", "category", "ordered", "datetime", "duration" and "empty"."""
        return self.encodings.get(j, NUMBER).kind

    def levels(self, j: int) -> tuple[Level, ...] | None:
        """The levels of a categorical column, ordered or not, by their code; else None."""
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
            "columns": [
                {"index": j, "kind": encoding.kind, "levels": list(encoding.levels)}
                for j, encoding in sorted(self.encodings.items())
            ],
        }

    @classmethod
    def from_json(cls, data: Any) -> "Schema":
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
        schema = cls(n, tuple(names) if names else None)
        for column in columns:
            match column:
                case {"index": int(j), "kind": str(kind), "levels": list(levels)} if (
                    0 <= j < n and j not in schema.encodings and all(map(_is_level, levels))
                ):
                    with naming(j, schema.names):
                        schema.encodings[int(j)] = Encoding(kind, tuple(levels))
                case _:
                    raise ValueError("The schema has a malformed column.")
        return schema

    @cached_property
    def _encoded(self) -> frozenset[int]:
        """The columns whose numbers cannot be taken as they come."""
        return frozenset(j for j, encoding in self.encodings.items() if encoding != EMPTY)

    @cached_property
    def _is_plain(self) -> bool:
        return self.names is None and not self._encoded

    def _check_columns(self, n_features: int, names: tuple[str, ...] | None) -> None:
        # The wording is scikit-learn's, which its checks and users' warning filters look for.
        if names != self.names:
            if names and self.names:
                raise ValueError(_name_mismatch(self.names, names))
            warnings.warn(
                "X has feature names, but the model was fitted without feature names"
                if names
                else "X does not have valid feature names, but the model was fitted with "
                "feature names",
                stacklevel=4,
            )
        if n_features != self.n_features:
            raise ValueError(
                f"X has {n_features} features, but graftwood is expecting {self.n_features} "
                "features as input."
            )


def check_finite(matrix: NDArray, names: tuple[str, ...] | None) -> None:
    if reaches(matrix, math.inf):
        with naming(int(np.isinf(matrix).any(axis=0).argmax()), names):
            raise ValueError("it contains infinity, or a value too large for float64.")


def _is_level(value: Any) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def _name_mismatch(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    problems = {
        "unseen at fit time:": sorted(set(given) - set(fitted)),
        "seen at fit time, yet now missing:": sorted(set(fitted) - set(given)),
    }
    if not any(problems.values()):
        moved = [f"{b} is where {a} was" for a, b in zip(fitted, given, strict=True) if a != b]
        problems = {"must be in the same order as they were in fit.": moved}
    lines = ["The feature names should match those that were passed during fit."]
    for problem, items in problems.items():
        if items:
            shown = items if len(items) <= 10 else [*items[:10], "..."]
            lines += [f"Feature names {problem}", *(f"- {item}" for item in shown)]
    return "\n".join(lines) + "\n"
