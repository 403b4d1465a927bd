"""Averages and projections of doubly robust scores, with errors clustered by group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from graftwood.causal.results import Estimate, Estimates
from graftwood.causal.study import Study, arms_of, warn_of_overlap

Floats = NDArray[np.float64]

TARGETS = {
    "all": "average effect",
    "treated": "average effect on the treated",
    "control": "average effect on the controls",
    "overlap": "overlap-weighted effect",
}
ADVICE = "Use target='overlap', or a subset of the rows whose propensities are moderate."


@dataclass(frozen=True)
class Evidence:
    """The rows that a report is about. All of them have weight.

    Attributes
    ----------
    effects : array
        Out of bag.
    groups : integer array
        Numbered from 0 with no gaps. Without groups, each row is its own.
    arms : pair or None
        The treatment's two values, if it has just two and there is no instrument.
    """

    study: Study
    effects: Floats
    weights: Floats
    groups: NDArray[np.intp]
    arms: tuple[float, float] | None

    @classmethod
    def gather(
        cls, study: Study, effects: Floats, weights: Floats, groups: NDArray | None, rows: NDArray
    ) -> Evidence:
        arms = None if study.has_instrument else arms_of(study.treatment[weights > 0])
        if n_unknown := np.count_nonzero(np.isnan(effects[rows])):
            raise ValueError(f"{n_unknown} rows have no out-of-bag effect. Grow more trees.")
        codes = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
        if len(rows) == 0 or codes.max() == 0:
            raise ValueError("The subset needs two or more rows with weight, in different groups.")
        if np.ptp(study.treatment[rows]) == 0:
            raise ValueError(
                "The treatment is constant in the subset, which must be chosen by X alone. For the "
                "effect on the treated, use target='treated'."
            )
        return cls(study.take(rows), effects[rows], weights[rows] / weights.max(), codes, arms)

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def errors(self) -> Floats:
        """What is left of y once its mean and the treatment's effect are taken away."""
        return self.study.outcome_residual - self.effects * self.study.treatment_residual

    def scores(self) -> Floats:
        """For each row, its effect plus noise, if either the effects or the centring are right."""
        if self.arms:
            _check_overlap(self.study.propensities(self.arms))
        return self.effects + self.study.instrument_residual / self.study.covariance * self.errors

    def average(self, target: str) -> Estimate:
        ones = np.ones((len(self.effects), 1))
        if target == "all":
            return self._regress(self.scores(), ones, [TARGETS[target]])[0]
        if target == "overlap":
            w, z, y = self.study.residuals
            design, instruments = np.column_stack([w, ones]), np.column_stack([z, ones])
            return self._regress(y, design, [TARGETS[target], ""], instruments)[0]
        if self.arms is None:
            raise ValueError(f"target={target!r} needs a 0/1 treatment, and no instrument.")
        is_in = self.study.treatment == self.arms[target == "treated"]
        chances = self.study.propensities(self.arms)
        own, sign = (chances, 1) if target == "treated" else (1 - chances, -1)
        _check_overlap(chances, np.maximum(own, 0.5))
        # The other arm's errors stand for this arm's by their odds.
        odds = np.where(is_in, 1, -own / (1 - own))
        terms = is_in * self.effects + sign * odds * self.errors / (self.arms[1] - self.arms[0])
        return self._regress(terms, is_in[:, None] * ones, [TARGETS[target]], ones)[0]

    def projection(self, covariates: Floats, names: Sequence[str]) -> Estimates:
        design = np.column_stack([np.ones(len(covariates)), covariates])
        rows = self._regress(self.scores(), design, ["intercept", *names])
        return Estimates("Best linear projection of the effect", rows)

    def calibration(self) -> Estimates:
        w, z, y = self.study.residuals
        mean = np.average(self.effects, weights=self.weights)
        parts = np.column_stack([np.full(len(y), mean), self.effects - mean])
        names = ["mean prediction", "differential prediction"]
        rows = self._regress(y, parts * w[:, None], names, parts * z[:, None])
        title = "Calibration: 1 is well calibrated, and a differential above 0 shows heterogeneity"
        return Estimates(title, tuple(replace(row, is_one_sided=True) for row in rows))

    def _regress(
        self, y: Floats, design: Floats, names: Sequence[str], instruments: Floats | None = None
    ) -> tuple[Estimate, ...]:
        """Solve Σ weight × instruments × (y − design β) = 0, with a sandwich variance."""
        instruments = design if instruments is None else instruments
        n_rows, n_terms = design.shape
        if min(n_rows, self.n_groups + 1) <= n_terms:
            raise ValueError(f"There are too few rows or groups to estimate {n_terms} numbers.")
        # Orthonormal instruments keep the digits of columns with a large offset or unit.
        roots, units = np.sqrt(self.weights)[:, None], np.abs(design).max(axis=0)
        basis = np.linalg.qr(instruments * roots)[0] * roots
        bread = basis.T @ (design / np.where(units, units, 1))
        if np.linalg.matrix_rank(bread, rtol=1e-12) < n_terms:
            raise ValueError(f"One of {list(names)} is constant, or follows from the others.")
        hat = np.linalg.solve(bread, basis.T) / units[:, None]
        estimates = hat @ y
        influences = hat * (y - design @ estimates)
        totals = np.array([np.bincount(self.groups, each) for each in influences])
        correction = self.n_groups / (self.n_groups - 1) * (n_rows - 1) / (n_rows - n_terms)
        errors = np.sqrt(correction * (totals**2).sum(axis=1))
        cells = zip(names, estimates.tolist(), errors.tolist(), strict=True)
        return tuple(Estimate(*row, self.n_groups - 1) for row in cells)


def _check_overlap(chances: Floats, divisors: Floats | None = None) -> None:
    """`divisors` are the propensities as far as they are divided by."""
    divisors = chances if divisors is None else divisors
    if n_certain := np.count_nonzero(np.minimum(divisors, 1 - divisors) < 1e-6):
        raise ValueError(f"No overlap: {n_certain} rows have a propensity of 0 or 1. {ADVICE}")
    warn_of_overlap(chances, f"The estimate may be far off. {ADVICE}", divisors=divisors)
