"""The parameters that every estimator has, and what they come to on a given table."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike

from graftwood.estimators import checks, per_feature
from graftwood.growth import Settings
from graftwood.splitters import Splitter
from graftwood.tables import Schema

type MaxFeatures = int | float | Literal["sqrt", "log2"] | None
type SplitterOption = Literal["best", "random"] | Splitter | type[Splitter]

FEATURE_RULES: dict[str, Callable[[int], float]] = {"sqrt": math.sqrt, "log2": math.log2}


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters[Class](cls: type[Class]) -> type[Class]:
    """Give a class an `__init__` that stores its fields and its bases', as scikit-learn expects.

    Parameters
    ----------
    cls : type
        Each annotated attribute becomes a keyword parameter, unless it is a `ClassVar`.

    Returns
    -------
    type
        The same class.
    """
    return dataclass(kw_only=True, eq=False, repr=False)(cls)


@parameters
class GrowthParameters:
    criterion: Any = "squared_error"
    splitter: SplitterOption = "best"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: MaxFeatures = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float | Literal["cv"] = 0.0
    monotonic_cst: Any = None
    interaction_cst: (
        Sequence[Collection[int | str]] | Literal["pairwise", "no_interactions"] | None
    ) = None
    feature_weights: Any = None
    missing: Literal["learn", "surrogate"] = "learn"
    categorical_features: Literal["from_dtype"] | ArrayLike | None = "from_dtype"
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    def _settings(self, schema: Schema, n_rows: int) -> Settings:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            checks.refuse("n_jobs", self.n_jobs, "None or an integer other than 0")
        min_leaf_rows = self._row_count("min_samples_leaf", 1, n_rows, "()")
        min_split_rows = self._row_count("min_samples_split", 2, n_rows, "(]")
        max_features = self._n_candidates(schema.n_features)
        splitter = self.splitter
        if isinstance(splitter, type) and issubclass(splitter, Splitter):
            splitter = splitter()
        if not isinstance(splitter, Splitter):
            checks.option("splitter", splitter, ("best", "random"), ", or a graftwood.Splitter")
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
            random_splits=splitter == "random",
            surrogates=checks.option("missing", self.missing, ("learn", "surrogate")) != "learn",
            monotonic_cst=per_feature.directions(self.monotonic_cst, schema),
            interaction_cst=per_feature.groups(self.interaction_cst, schema),
            feature_weights=per_feature.weights(self.feature_weights, schema, max_features),
            splitter=splitter if isinstance(splitter, Splitter) else None,
        )

    def _ccp_alpha(self) -> float:
        return checks.number("ccp_alpha", self.ccp_alpha, 0)

    def _seed(self) -> int:
        return checks.seed("random_state", self.random_state)

    def _limit(self, name: str, least: int) -> int:
        value = getattr(self, name)
        return 0 if value is None else checks.integer(name, value, least, ", or None")

    def _row_count(self, name: str, least: int, n_rows: int, ends: str) -> int:
        value = getattr(self, name)
        if checks.is_share(value) and (value < 1 or ends[1] == "]"):
            return max(least, math.ceil(float(value) * n_rows))
        return checks.integer(name, value, least, f", or a float in the range (0, 1{ends[1]}")

    def _n_candidates(self, n_features: int) -> int:
        value: Any = self.max_features
        if value is None:
            return n_features
        if isinstance(value, str) and value in FEATURE_RULES:
            return max(1, int(FEATURE_RULES[value](n_features)))
        if checks.is_share(value):
            return max(1, int(float(value) * n_features))
        alternatives = ", a float in the range (0, 1], 'sqrt', 'log2', or None"
        return min(checks.integer("max_features", value, 1, alternatives), n_features)
