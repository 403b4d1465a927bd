"""What a ranking of the rows gains: the rank-weighted average effect of Yadlowsky et al."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.causal.averages import Evidence
from graftwood.causal.results import Estimate

Floats = NDArray[np.float64]

N_HALF_SAMPLES = 200
FRACTIONS = np.arange(1, 21) / 20


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RankAverageEffect(Estimate):
    """An `Estimate` of the area under a curve of gains, with that curve.

    Attributes
    ----------
    fractions : array of shape (20,)
        Shares of the rows, taken in order of priority.
    curve, curve_std_error : arrays of shape (20,)
        The mean effect in each such share, less that in all the rows; and its standard error.
    """

    fractions: Floats = field(default_factory=FRACTIONS.copy)
    curve: Floats
    curve_std_error: Floats

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve with its pointwise 95% band, and return the matplotlib axes."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.gca()
        reach = 1.96 * self.curve_std_error
        (line,) = ax.plot(self.fractions, self.curve)
        band = self.fractions, self.curve - reach, self.curve + reach
        ax.fill_between(*band, color=line.get_color(), alpha=0.2, linewidth=0)
        ax.axhline(0, color="0.4", linewidth=0.8)
        ax.set(xlabel="share treated, in order of priority", ylabel="effect above the average")
        return ax


def rank_average_effect(evidence: Evidence, priorities: Floats, target: str) -> RankAverageEffect:
    """The errors come from random halves of the groups, which vary as much as new studies would."""
    scores, n_groups = evidence.scores(), evidence.n_groups
    ranks = np.unique(-priorities, return_inverse=True)[1]

    def summarise(weights: Floats) -> Floats:
        # Rows of equal priority are taken in random order, so each gains their mean.
        sizes, gains = np.bincount(ranks, weights), np.bincount(ranks, weights * scores)
        shares, gains = (each[sizes > 0] / sizes.sum() for each in (sizes, gains))
        gains -= shares * gains.sum()
        taken, gained = (np.r_[0, each.cumsum()] for each in (shares, gains))
        if target == "qini":
            area = shares @ (gained[:-1] + gained[1:]) / 2
        else:  # the integral of gained / taken, by parts
            area = -gains @ _mean_logs(taken[:-1], shares)
        return np.r_[area, np.interp(FRACTIONS, taken, gained) / FRACTIONS]

    rng, is_drawn = np.random.default_rng(0), np.arange(n_groups) < n_groups // 2
    halves = [
        summarise(evidence.weights * rng.permutation(is_drawn)[evidence.groups])
        for _ in range(N_HALF_SAMPLES)
    ]
    whole, errors = summarise(evidence.weights), np.std(halves, axis=0, ddof=1)
    name = "Qini coefficient" if target == "qini" else "area under the TOC"
    area = name, float(whole[0]), float(errors[0]), n_groups - 1
    return RankAverageEffect(*area, curve=whole[1:], curve_std_error=errors[1:])


def _mean_logs(starts: Floats, lengths: Floats) -> Floats:
    """The mean of log q over each interval."""
    ratios = lengths / np.where(starts > 0, starts, 1)
    return np.log(starts + lengths) - 1 + (starts > 0) * np.log1p(ratios) / ratios
