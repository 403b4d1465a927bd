"""The parameters that every estimator has, and what they come to on a given table."""

import math
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from sklearn.utils import check_random_state

from graftwood.estimators import checks, per_feature
from graftwood.growth import Settings
from graftwood.splitters import Splitter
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
    interaction_cst: Any = None
    feature_weights: Any = None
    missing: str = "learn"
    categorical_features: Any = "from_dtype"
    random_state: Any = None
    n_jobs: int | None = None

    def _settings(self, schema: Schema, n_rows: int, random_splits: bool) -> Settings:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            checks.refuse("n_jobs", self.n_jobs, "None or an integer other than 0")
        min_leaf_rows = self._row_count("min_samples_leaf", 1, n_rows, "()")
        min_split_rows = self._row_count("min_samples_split", 2, n_rows, "(]")
        max_features = self._n_candidates(schema.n_features)
        splitter = getattr(self, "splitter", None)
        return Settings(
            max_features=max_features,
            max_depth=self._limit("max_depth", 1) or checks.UNLIMITED,
            max_leaves=self._limit("max_leaf_nodes", 2),
            min_split_rows=max(min_split_rows, 2 * min_leaf_rows),
            min_leaf_rows=min_leaf_rows,
            min_weight_fraction=checks.number(
                "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5, "[]"
            ),
            min_decrease=checks.number("min_impurity_decrease", self.min_impurity_decrease, 0),
            ccp_alpha=self._ccp_alpha(),
            random_splits=random_splits,
            surrogates=checks.option("missing", self.missing, ("learn", "surrogate")) != "learn",
            monotonic_cst=per_feature.directions(self.monotonic_cst, schema),
            interaction_cst=per_feature.groups(self.interaction_cst, schema),
            feature_weights=per_feature.weights(self.feature_weights, schema, max_features),
            splitter=splitter if isinstance(splitter, Splitter) else None,
        )

    def _ccp_alpha(self) -> float:
        return checks.number("ccp_alpha", self.ccp_alpha, 0)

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
