"""The rows of a study, centred, and the checks that an effect can be learnt from them."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from graftwood.causal.centring import Centring
from graftwood.custom import Snapshot, read_targets

Floats = NDArray[np.float64]

MIN_ARM_ROWS = 10
#: Propensities closer than this to 0 or 1 are reported.
MIN_PROPENSITY = 0.02
#: So is a treatment of which X leaves less than this share of the variance.
MIN_UNEXPLAINED = 0.02
#: The usual bar for the F statistic of an instrument's first stage.
MIN_FIRST_STAGE = 10
#: Scores divide by the covariance, so no estimate of it may fall below this share of its mean.
MIN_COVARIANCE_SHARE = 0.1
#: How often a user's estimates may be reported as too high or too low when they are right.
FALSE_ALARMS = 1e-6
#: Errors come from products of four numbers, which must stay within float64.
MAX_SIZE = 1e70


class Study(NamedTuple):
    """A number for each row. Residuals are what is left once the mean given X is taken away."""

    treatment_residual: Floats
    instrument_residual: Floats  # without an instrument, that of the treatment
    trend: Floats  # in the effect, cross-fitted
    outcome_residual: Floats
    outcome: Floats
    treatment: Floats
    covariance: Floats  # of the instrument and the treatment, given X

    @property
    def has_instrument(self) -> bool:
        return not np.array_equal(self.treatment_residual, self.instrument_residual)

    @property
    def residuals(self) -> tuple[Floats, Floats, Floats]:
        return self.treatment_residual, self.instrument_residual, self.outcome_residual

    def with_trend(self, trend: Floats) -> Study:
        return Study(*self[:2], trend, *self[3:])

    def take(self, rows: NDArray) -> Study:
        return Study(*(column[rows] for column in self))

    def propensities(self, arms: tuple[float, float]) -> Floats:
        return (self.treatment - self.treatment_residual - arms[0]) / (arms[1] - arms[0])

    def r_loss(self, effects: Floats, weights: Floats) -> float:
        """The mean of (y − τw)², in residuals.

        An instrument's projection of w stands in for one of the two factors w, which keeps the
        least loss at the true effect.
        """
        w, z, y = self.residuals
        fitted = z * (weights @ (z * w) / (weights @ z**2))
        return float(np.average(y**2 + effects * fitted * (effects * w - 2 * y), weights=weights))


def study_of(fit: Snapshot) -> Study:
    assert fit.sample_data is not None
    return Study(*fit.sample_data.T)


def arms_of(values: Floats) -> tuple[float, float] | None:
    """The lower and the higher value, if there are just two."""
    low, high = values.min(), values.max()
    return (low, high) if ((values == low) | (values == high)).all() else None


def read_column(name: str, values: Any, n_rows: int) -> Floats:
    try:
        table = read_targets(values, n_rows)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a number, or true or false, in each of the {n_rows} rows, with none "
            f"missing. Reading it as a response failed: {error}"
        ) from None
    if table.shape[1] != 1:
        raise ValueError(f"{name} must be one column, but has {table.shape[1]}.")
    return table[:, 0]


def centre_study(
    centring: Centring, columns: dict[str, Any], models: dict[str, Any], estimates: dict[str, Any]
) -> Study:
    """Each dict has the keys "outcome", "treatment" and "instrument", with None where not given."""
    n_rows, used = len(centring.weights), centring.weights > 0
    if columns["treatment"] is None:
        raise ValueError("A causal forest needs each row's treatment: fit(X, y, treatment=...).")
    if columns["instrument"] is None and estimates["instrument"] is not None:
        raise ValueError("instrument_estimates were given without an instrument.")
    values = {"outcome": read_column("y", columns["outcome"], n_rows)}
    for name in "treatment", "instrument":
        if columns[name] is not None:
            values[name] = read_column(name, columns[name], n_rows)
            _check_arms(name, values[name], used, centring.groups)
    for name, column in values.items():
        if (size := np.abs(column[used]).max()) and not 1 / MAX_SIZE < size < MAX_SIZE:
            raise ValueError(f"The {name} is of the size {size:.0e}. Give it in another unit.")

    residuals = {}
    for name, column in values.items():
        if (given := estimates[name]) is None:
            means = centring.expected(column, models[name])
        else:
            given = np.full(n_rows, given) if np.ndim(given) == 0 else given
            means = read_column(f"{name}_estimates", given, n_rows)
        if name != "outcome":
            means = _checked_means(name, column, means, centring.weights)
            if given is not None:
                _check_level(name, column, means, centring)
        residuals[name] = np.where(used, column - means, 0)

    w, treatment = residuals["treatment"], values["treatment"]
    z = residuals.get("instrument", w)
    if z is not w:
        _check_first_stage(z[used], w[used], centring.weights[used])
    if z is w and (arms := arms_of(treatment[used])):
        covariance = (treatment - w - arms[0]) * (arms[1] - treatment + w)
    else:
        covariance = _covariance(centring, z * w)
    no_trend = np.zeros(n_rows)
    return Study(w, z, no_trend, residuals["outcome"], values["outcome"], treatment, covariance)


def _covariance(centring: Centring, products: Floats) -> Floats:
    mean = np.average(products, weights=centring.weights)
    return mean * np.maximum(centring.expected(products) / mean, MIN_COVARIANCE_SHARE)


def _check_arms(name: str, values: Floats, used: NDArray[np.bool_], groups: Any) -> None:
    values = values[used]
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 1:
        raise ValueError(f"The {name} is constant, at {distinct[0]:g}, so it can show no effect.")
    is_other = values != distinct[counts.argmax()]
    if is_other.sum() < MIN_ARM_ROWS:
        raise ValueError(
            f"The {name} has an arm with too few rows: only {is_other.sum()} differ from "
            f"{distinct[counts.argmax()]:g}, and an effect needs {MIN_ARM_ROWS} or more."
        )
    if groups is not None and len(distinct) == 2:
        for arm in distinct:
            if len(np.unique(groups[used][values == arm])) == 1:
                raise ValueError(
                    f"Only one group has the {name} {arm:g}, so its effect cannot be told from "
                    "that of the group."
                )


def _checked_means(name: str, values: Floats, means: Floats, weights: Floats) -> Floats:
    used = weights > 0
    if arms := arms_of(values[used]):
        chances = (means[used] - arms[0]) / (arms[1] - arms[0])
        if chances.min() < -1e-9 or chances.max() > 1 + 1e-9:
            raise ValueError(
                f"The propensities of the {name} must be between 0 and 1, but run from "
                f"{chances.min():.3g} to {chances.max():.3g}. Estimate them with a classifier."
            )
    left = np.average((values - means)[used] ** 2, weights=weights[used])
    share = left / np.cov(values[used], aweights=weights[used], ddof=0)
    if share < MIN_UNEXPLAINED:
        message = (
            f"X explains {1 - share:.1%} of the variance of the {name}, so there is next to no "
            f"overlap: alike rows get the same {name}. Is it, or a copy, among the columns of X?"
        )
        if arms or share < MIN_UNEXPLAINED**2:
            raise ValueError(f"{message} Its propensities are near 0 or 1." if arms else message)
        warnings.warn(message, stacklevel=5)
    if arms:
        warn_of_overlap(chances, "Effects at those rows are borrowed from others.", 0.01)
    return means


def _check_level(name: str, values: Floats, means: Floats, centring: Centring) -> None:
    """A wrong propensity, such as that of the other arm, would bias every average."""
    shares = centring.weights / centring.weights.sum()
    residuals = np.where(shares > 0, values - means, 0)
    terms = shares * (residuals - shares @ residuals)
    totals = terms if centring.groups is None else np.bincount(centring.groups, terms)
    n_units = np.count_nonzero(totals)
    bar = -stdtrit(max(n_units - 1, 1), FALSE_ALARMS / 2)
    if abs(shares @ residuals) > bar * np.linalg.norm(totals):
        warnings.warn(
            f"{name}_estimates do not fit the {name}: their mean is {shares @ means:.3g}, and that "
            f"of the {name} is {shares @ values:.3g}. Averages of the effect may be far off.",
            stacklevel=5,
        )


def warn_of_overlap(
    chances: Floats, advice: str, tolerated_share: float = 0, divisors: Floats | None = None
) -> None:
    """`divisors` are the propensities as far as they matter; by default, all do."""
    divisors = chances if divisors is None else divisors
    n_extreme = np.count_nonzero(np.minimum(divisors, 1 - divisors) < MIN_PROPENSITY)
    if n_extreme > tolerated_share * len(chances):
        warnings.warn(
            f"Poor overlap: {n_extreme} of {len(chances)} rows have a propensity near 0 or 1 "
            f"(they run from {chances.min():.3g} to {chances.max():.3g}). {advice}",
            stacklevel=4,
        )


def _check_first_stage(z: Floats, w: Floats, weights: Floats) -> None:
    products = weights * z * w
    products /= np.abs(products).max()
    strength = products.sum() ** 2 / (len(z) * products.var())
    if strength < MIN_FIRST_STAGE:
        warnings.warn(
            f"The instrument is weak: it hardly moves the treatment (F = {strength:.2g}, where "
            f"{MIN_FIRST_STAGE} is the usual least). Effects and their errors cannot be trusted.",
            stacklevel=5,
        )
