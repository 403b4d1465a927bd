"""Standard errors by the bootstrap of little bags (Athey, Tibshirani and Wager, 2019).

The two trees of a bag draw from the same half of the rows. So the mean of a bag varies for two
reasons: with its half, by as much as the whole forest would vary with new training rows; and with
the trees' own randomness, which the difference between the two measures.

The first part is a small difference of two noisy numbers, so it needs a prior to stay positive. A
flat one would make the errors of a small forest far too large. Ours is exponential, on the scale of
what the training rows show when they are pooled.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from scipy.special import erfcx

from graftwood.ensemble.bag_moments import LeafTables
from graftwood.ensemble.ensemble import Ensemble
from graftwood.ensemble.sampling import NO_ROWS, Floats
from graftwood.ensemble.weights import leaf_of_each_row
from graftwood.leaves import LeafModel
from graftwood.leaves.base import BLOCK_PAIRS
from graftwood.tree import Routes

#: With fewer bags, an error would say more about the trees' randomness than about the data.
MIN_BAGS = 15
#: The prior comes from at most this many bags and rows.
PRIOR_BAGS, PRIOR_ROWS = 50, 2000
#: Its mean is this many times the pooled variance, as rows differ and too low is the worse mistake.
PRIOR_WIDTH = 2
#: With fewer rows to go by, it is flat.
MIN_PRIOR_ROWS = 30
ADVICE = (
    "Fit a forest with honest='tree', bootstrap=False, max_samples=0.5 and n_estimators=1000 or so."
)


class LittleBags:
    """The bags of an ensemble. Any number of threads may use them at once."""

    def __init__(self, ensemble: Ensemble) -> None:
        samplers = ensemble.samplers
        if not all(sampler.n_rows for sampler in samplers):
            raise ValueError(NO_ROWS)
        if not all(sampler.is_paired for sampler in samplers):
            raise ValueError(
                "Standard errors need honest trees, each grown on a bootstrap sample or on at most "
                f"half of the rows, whose leaves were not refitted. {ADVICE}"
            )
        schemes = {(each.table, each.n_draws, each.replace) for each in samplers}
        if len(schemes) > 1:
            raise ValueError(f"Standard errors need trees sampled alike from one table. {ADVICE}")
        self._bags = _complete_bags(ensemble)
        if len(self._bags) < MIN_BAGS:
            raise ValueError(
                f"Standard errors need {2 * MIN_BAGS} trees or more, in the pairs that they were "
                f"grown in; this forest has too few, {2 * len(self._bags)}. {ADVICE}"
            )
        # A bootstrap of m draws from n units varies n / m times as much as the data do.
        sampler = samplers[0]
        self._scale = (sampler.n_draws or 0) / sampler.n_units if sampler.replace else 1.0
        self._tables = LeafTables([tree.leaf_values for tree in ensemble.trees])
        self._prior = PRIOR_WIDTH * self._pooled_ratio(ensemble)

    def predict(self, leaf: LeafModel, routes: Routes) -> tuple[Floats, Floats]:
        """What `leaf.predict` gives, and its standard errors in the same shape."""

        def block(rows: slice) -> tuple[Floats | None, Floats]:
            leaves, X = np.ascontiguousarray(routes.leaves(rows).T), routes.X[rows]
            means = self._tables.means(leaves)
            by_output = means.reshape(-1, *routes.trees[0].leaf_values.shape[1:])
            gradient = leaf.gradient(by_output, X)
            moments = self._tables.bag_moments(leaves, self._bags, means, gradient)
            return leaf.solve(by_output, X), np.sqrt(self._variance(*_spreads(*moments)))

        solved, errors = zip(*routes.map(block, BLOCK_PAIRS // len(routes.trees)), strict=True)
        predictions = leaf.predict(routes) if solved[0] is None else np.concatenate(solved)
        return predictions, np.concatenate(errors)

    def _variance(self, n_bags: Floats, between: Floats, within: Floats) -> Floats:
        uncertainty = np.hypot(between, within) * np.sqrt(2 / n_bags)
        # An exponential prior acts as a flat one would on a lower estimate.
        shift = uncertainty * _ratio(uncertainty, np.maximum(between, within)) / self._prior
        variance = _positive_mean(between - within - shift, uncertainty)
        # The second term is what a forest of this size differs by from an endless one.
        return self._scale * variance + between / n_bags

    def _pooled_ratio(self, ensemble: Ensemble) -> float:
        """The variance between halves over that within bags, for the value that has the most.

        It needs no X: each training row is followed through the trees whose leaves it filled.
        """
        bags, n_rows = self._bags[:PRIOR_BAGS], ensemble.samplers[0].n_rows
        step = -(-n_rows // PRIOR_ROWS)
        columns = [leaf_of_each_row(ensemble.fitted_trees[i])[::step].copy() for i in bags.flat]
        leaves, pairs = np.array(columns), np.arange(bags.size).reshape(-1, 2)
        tables = LeafTables([ensemble.trees[i].leaf_values for i in bags.flat])
        n_bags, between, within = _spreads(
            *tables.bag_moments(leaves, pairs, tables.means(leaves), None)
        )
        is_known = n_bags[:, 0] > 1
        if is_known.sum() < MIN_PRIOR_ROWS:
            return np.inf
        excess = _ratio((between - within)[is_known], within[is_known].mean(axis=0))
        error = excess.std(axis=0) / np.sqrt(len(excess))
        return _positive_mean(excess.mean(axis=0), error).max() or np.inf


def _spreads(n_bags: Floats, sums: Floats, squares: Floats, gaps: Floats) -> tuple[Floats, ...]:
    """The number of bags, the variance of their means, and its part from within them."""
    n_bags = np.where(n_bags > 1, n_bags, np.nan)
    return n_bags, np.maximum(squares - sums * (sums / n_bags), 0) / (n_bags - 1), gaps / n_bags


def _complete_bags(ensemble: Ensemble) -> NDArray[np.intp]:
    """The positions of the two trees in each bag that still has both, in order of seed."""
    bags: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    for position, each in enumerate(ensemble.fitted_trees):
        bags[each.sampler.division_seed, each.seed // 2][each.seed] = position
    pairs = [list(bag.values()) for _, bag in sorted(bags.items()) if len(bag) == 2]
    return np.array(pairs, np.intp)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


def _positive_mean(estimate: Floats, error: Floats) -> Floats:
    """The posterior mean of a variance, from a normal estimate and a flat prior on [0, ∞)."""
    z = _ratio(estimate, error)
    return np.maximum(estimate + error * np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2)), 0)
