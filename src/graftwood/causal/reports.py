"""What a fitted causal forest says about its training rows as a whole."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.causal.averages import TARGETS, Evidence
from graftwood.causal.ranking import RankAverageEffect, rank_average_effect
from graftwood.causal.results import Estimate, Estimates
from graftwood.causal.study import read_column, study_of
from graftwood.causal.trend import oob_effects
from graftwood.custom import CustomModel, Snapshot, checks, read_training


class Reports(CustomModel):
    """Every report uses out-of-bag effects and the rows' weights, and clusters errors by group."""

    def average_effect(self, target: str = "all", *, subset: Any = None) -> Estimate:
        """Estimate the mean effect over the training rows, doubly robustly.

        Parameters
        ----------
        target : {"all", "treated", "control", "overlap"}, default="all"
            Whose effects are averaged. "overlap" weighs each row by the variance of its treatment,
            and so stays reliable when propensities are near 0 or 1.
        subset : array-like, optional
            A mask of the training rows, or their positions. Choose them by X alone.

        Returns
        -------
        Estimate
        """
        checks.option("target", target, tuple(TARGETS))
        return evidence_of(self.snapshot(), subset)[0].average(target)

    def best_linear_projection(self, covariates: Any = None, *, subset: Any = None) -> Estimates:
        """Find the linear function of some covariates that is closest to the effect.

        Parameters
        ----------
        covariates : array-like or data frame with a row for each training row, optional
            A categorical column gets a term for each level but its first. Without covariates, the
            intercept is the average effect.
        subset : array-like, optional
            A mask of the training rows, or their positions.

        Returns
        -------
        Estimates
            The intercept, and then a slope for each covariate.
        """
        fit = self.snapshot()
        evidence, rows = evidence_of(fit, subset)
        terms = {} if covariates is None else _terms(covariates, len(fit.y), rows)
        design = np.reshape(list(terms.values()), (len(terms), len(rows))).T
        return evidence.projection(design, list(terms))

    def calibration_test(self) -> Estimates:
        """Regress the outcome on the mean out-of-bag effect, and on each row's difference from it.

        Returns
        -------
        Estimates
            "mean prediction" and "differential prediction". Each is 1 if the forest is calibrated.
            A small one-sided p-value for the second is evidence that effects differ.
        """
        return evidence_of(self.snapshot())[0].calibration()

    def rank_average_effect(
        self, priorities: Any = None, target: str = "autoc", *, subset: Any = None
    ) -> RankAverageEffect:
        """Measure how much more than the average the rows of highest priority gain.

        Parameters
        ----------
        priorities : array-like with a number for each training row, optional
            Higher is treated first. For a valid test they must come from other data, such as a
            forest fitted on the other half of the study. The default, this forest's out-of-bag
            effects, leans below 0 when effects do not differ, so its test is one-sided.
        target : {"autoc", "qini"}, default="autoc"
            The area under the curve, or the same with each point weighted by its share of the rows.
            The first is the better test when few rows differ, and the second when many do.
        subset : array-like, optional
            A mask of the training rows, or their positions.

        Returns
        -------
        RankAverageEffect
            An `Estimate` that also has the curve, and `plot`.
        """
        checks.option("target", target, ("autoc", "qini"))
        fit = self.snapshot()
        evidence, rows = evidence_of(fit, subset)
        if priorities is None:
            result = rank_average_effect(evidence, evidence.effects, target)
            return replace(result, is_one_sided=True)
        priorities = read_column("priorities", priorities, len(fit.y))[rows]
        return rank_average_effect(evidence, priorities, target)


def evidence_of(fit: Snapshot, subset: Any = None) -> tuple[Evidence, NDArray[np.intp]]:
    """The evidence in a subset, and the positions of its rows."""
    if fit.oob_prediction is None:
        raise ValueError("The forest's trees have changed since its fit, so it has no reports.")
    weights = np.ones(len(fit.y)) if fit.sample_weight is None else fit.sample_weight
    rows = np.flatnonzero((weights > 0) & _mask(subset, len(weights)))
    return Evidence.gather(study_of(fit), oob_effects(fit), weights, fit.groups, rows), rows


def _mask(subset: Any, n_rows: int) -> NDArray[np.bool_]:
    chosen = np.ones(n_rows, bool) if subset is None else np.asarray(subset)
    if chosen.dtype == bool and chosen.shape == (n_rows,):
        return chosen
    is_whole = chosen.dtype.kind in "iu" and chosen.ndim == 1
    # Repeats are refused, which also catches a mask of zeros and ones.
    if is_whole and (mask := np.isin(np.arange(n_rows), chosen)).sum() == len(chosen):
        return mask
    raise ValueError(
        f"subset must be true or false for each of the {n_rows} training rows, or distinct "
        "positions among them."
    )


def _terms(covariates: Any, n_rows: int, rows: NDArray[np.intp]) -> dict[str, NDArray]:
    if hasattr(covariates, "to_frame") and not hasattr(covariates, "columns"):
        covariates = covariates.to_frame()
    elif np.ndim(covariates) == 1:
        covariates = np.reshape(covariates, (-1, 1))
    schema, matrix = read_training(covariates, "from_dtype", None)
    if matrix.shape[0] != n_rows:
        raise ValueError(f"covariates has {matrix.shape[0]} rows, but the study has {n_rows}.")
    matrix, terms = matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), {}
    for j, column in enumerate(matrix[rows].T):
        name = str(schema.name(j))
        if not np.isfinite(column).all():
            raise ValueError(
                f"The covariate {name} has missing values. Leave them out with subset."
            )
        if (levels := schema.levels(j)) is None:
            terms[name] = column
        else:
            terms |= {f"{name} = {levels[int(k)]}": column == k for k in np.unique(column)[1:]}
    return terms
