"""The parameters that say which rows a forest's trees see."""

import math
from dataclasses import replace
from typing import Literal

from graftwood.ensemble import Sampler
from graftwood.estimators import checks
from graftwood.estimators.parameters import parameters


@parameters
class SamplingParameters:
    bootstrap: bool = True
    max_samples: int | float | None = None
    honest: Literal["tree", "forest"] | None = None
    honest_fraction: float = 0.5

    def _sampled(self, rows: Sampler, division_seed: int) -> Sampler:
        """The scheme that draws from `rows`, a sampler that takes them all."""
        if rows.groups is not None and rows.n_units == 1:
            raise ValueError("groups puts all the rows in one group, which cannot be sampled from.")
        return replace(
            rows,
            replace=checks.flag("bootstrap", self.bootstrap),
            n_draws=self._n_draws(rows.n_units, "rows" if rows.groups is None else "groups"),
            honest=checks.option("honest", self.honest, (None, "tree", "forest")),
            honest_fraction=checks.number("honest_fraction", self.honest_fraction, 0, 1, "()"),
            division_seed=division_seed,
        )

    def _n_draws(self, n_units: int, units: str) -> int | None:
        size = self.max_samples
        if size is None:
            return n_units if self.bootstrap else None
        if checks.is_fraction(size) and 0 < size < math.inf:
            n_draws = max(1, int(size * n_units))
        else:
            n_draws = checks.integer("max_samples", size, 1, ", a float above 0, or None")
        limit = checks.UNLIMITED - 1 if self.bootstrap else n_units
        if n_draws > limit:
            raise ValueError(f"max_samples={size} asks for more than the {limit} {units} possible.")
        return n_draws
