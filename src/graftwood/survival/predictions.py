"""What a fitted model says of survival over time."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.sampling import checksum
from graftwood.ensemble.weights import find_neighbours
from graftwood.estimators import checks
from graftwood.estimators.fitted import Fitted
from graftwood.leaves.base import BLOCK_PAIRS
from graftwood.survival.curves import LeafCurves
from graftwood.survival.outcomes import Outcomes
from graftwood.survival.step_function import StepFunction
from graftwood.tree import Routes

Floats = NDArray[np.float64]


class Curves:
    """A model's curves. Rows with no weight have no part in them, or in their times."""

    def __init__(self, state: Fitted) -> None:
        self._ensemble, self._weights = state.ensemble, state.sample_weight
        self._outcomes = training_outcomes(state)
        times = self._outcomes.time
        self.times = np.unique(times if self._weights is None else times[self._weights > 0])
        self.times.setflags(write=False)  # every step function shares it
        self.event_times = self._outcomes.event_times(self._weights)

    @cached_property
    def _of_leaves(self) -> LeafCurves:
        exits = self._outcomes.exits(self._weights)
        return LeafCurves(find_neighbours(self._ensemble, 1), exits, self.event_times)

    def evaluate(self, routes: Routes, is_survival: bool, times: Any, as_array: bool) -> NDArray:
        """Survival, or else the cumulative hazard."""
        as_array = checks.flag("return_array", as_array) or times is not None
        times = self.times if times is None else _read_times(times)
        ranks = self.event_times.searchsorted(times.ravel(), "right")
        is_sorted = (ranks[1:] >= ranks[:-1]).all()
        ranks, order = (ranks, slice(None)) if is_sorted else np.unique(ranks, return_inverse=True)
        write = partial(self._of_leaves.evaluate, ranks=ranks, is_survival=is_survival)
        values = _by_row(routes, write, len(ranks))[:, order]
        if as_array:
            return values if times.ndim else values[:, 0]
        functions = (StepFunction(times, row, initial=float(is_survival)) for row in values)
        return np.fromiter(functions, object, len(values))

    def medians(self, routes: Routes) -> Floats:
        return _by_row(routes, self._of_leaves.medians)

    def restricted_means(self, routes: Routes, horizon: float | None) -> Floats:
        horizon = self.times[-1] if horizon is None else checks.number("horizon", horizon, 0)
        return _by_row(routes, partial(self._of_leaves.areas, horizon=horizon))


# Made on first use, and kept outside the model so that they are never saved with it.
_curves: WeakKeyDictionary[Fitted, Curves] = WeakKeyDictionary()


def curves_of(state: Fitted) -> Curves:
    if state not in _curves:
        _curves[state] = Curves(state)
    return _curves[state]


def training_outcomes(state: Fitted) -> Outcomes:
    """Risks are sums over the training times, so all the trees must share them."""
    outcomes = Outcomes(state.extras["event"] != 0, state.extras["time"])
    table, samplers = (len(outcomes.time), checksum(outcomes.signed())), state.ensemble.samplers
    event_times = outcomes.event_times(state.sample_weight)
    if not all(
        each.table == table and np.array_equal(outcomes.event_times(each.weights), event_times)
        for each in samplers
    ):
        raise ValueError(
            "All the trees of a survival forest must be fitted on the same y, with the same rows "
            "left out by a weight of 0. `refit_leaves` fills them all from one table."
        )
    return outcomes


def _by_row(routes: Routes, write: Callable[[NDArray, Floats], None], *shape: int) -> Floats:
    result = np.empty((routes.X.shape[0], *shape))
    routes.map(
        lambda rows: write(routes.leaves(rows), result[rows]), BLOCK_PAIRS // len(routes.trees)
    )
    return result


def _read_times(times: Any) -> Floats:
    array = np.asarray(times)
    if array.dtype.kind not in "iuf" or array.ndim > 1 or not (array.size and (array >= 0).all()):
        checks.refuse("times", times, "a number that is not negative, or a list of them")
    return array.astype(np.float64)
