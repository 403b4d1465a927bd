"""The parameters that every estimator has, and what they come to on a given table."""

import math
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from graftwood.estimators import checks
from graftwood.growth import Settings
from graftwood.tables import Schema

Class = TypeVar("Class")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters(cls: type[Class]) -> type[Class]:
    """Give a class an `__init__` that stores its fields and its bases', as scikit-learn expects."""
    return dataclass(kw_only=True, eq=False, repr=False)(cls)


@parameters
class GrowthParameters:
    criterion: Any = "squared_error"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    missing: str = "learn"
    categorical_features: Any = "from_dtype"
    category_penalty: float = 0.0
    random_state: Any = None
    n_jobs: int | None = None

    def _settings(self, schema: Schema, n_rows: int, random_splits: bool) -> Settings:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            checks.refuse("n_jobs", self.n_jobs, "None or an integer other than 0")
        min_leaf_rows = self._row_count("min_samples_leaf", 1, n_rows, "()")
        min_split_rows = self._row_count("min_samples_split", 2, n_rows, "(]")
        return Settings(
            max_features=self._n_candidates(schema.n_features),
            max_depth=self._limit("max_depth", 1) or checks.UNLIMITED,
            max_leaves=self._limit("max_leaf_nodes", 2),
            min_split_rows=max(min_split_rows, 2 * min_leaf_rows),
            min_leaf_rows=min_leaf_rows,
            min_weight_fraction=checks.number(
                "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5, "[]"
            ),
            min_decrease=checks.number("min_impurity_decrease", self.min_impurity_decrease, 0),
            ccp_alpha=checks.number("ccp_alpha", self.ccp_alpha, 0),
            random_splits=random_splits,
            surrogates=checks.option("missing", self.missing, ("learn", "surrogate")) != "learn",
            category_penalty=checks.number("category_penalty", self.category_penalty, 0),
            directions=self._directions(schema),
        )

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(checks.number("random_state", self.random_state, 0, 2**32))
        return int(check_random_state(self.random_state).randint(2**32, dtype=np.uint32))

    def _limit(self, name: str, least: int) -> int:
        value = getattr(self, name)
        return 0 if value is None else checks.integer(name, value, least, ", or None")

    def _row_count(self, name: str, least: int, n_rows: int, ends: str) -> int:
        value = getattr(self, name)
        if checks.is_fraction(value):
            return max(least, math.ceil(checks.number(name, value, 0, 1, ends) * n_rows))
        return checks.integer(name, value, least, ", or a fraction")

    def _n_candidates(self, n_features: int) -> int:
        name, value = "max_features", self.max_features
        if value is None:
            return n_features
        if isinstance(value, str):
            rule = (
                math.sqrt if checks.option(name, value, ("sqrt", "log2")) == "sqrt" else math.log2
            )
            return max(1, int(rule(n_features)))
        if checks.is_fraction(value):
            return max(1, int(checks.number(name, value, 0, 1, "(]") * n_features))
        return min(checks.integer(name, value, 1, ", a fraction or a rule's name"), n_features)

    def _directions(self, schema: Schema) -> NDArray[np.int8] | None:
        given = self.monotonic_cst
        if given is None:
            return None
        if isinstance(given, dict):
            names = schema.names or ()
            if unknown := [name for name in given if name not in names]:
                raise ValueError(f"monotonic_cst names columns that X does not have: {unknown}.")
            given = [given.get(name, 0) for name in names] or np.zeros(schema.n_features)
        directions = np.asarray(given)
        if directions.shape != (schema.n_features,) or not np.isin(directions, (-1, 0, 1)).all():
            expected = f"-1, 0 or 1 for each of the {schema.n_features} features"
            checks.refuse("monotonic_cst", self.monotonic_cst, expected)
        for j in np.flatnonzero((directions != 0) & (schema.n_levels > 0)).tolist():
            raise ValueError(f"monotonic_cst constrains {schema.name(j)!r}, which has no order.")
        return directions.astype(np.int8) if directions.any() else None
