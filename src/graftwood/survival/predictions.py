"""What a fitted model says of survival over time."""

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from graftwood.custom import Snapshot, checks
from graftwood.survival.curves import LeafCurves
from graftwood.survival.outcomes import Outcomes
from graftwood.survival.step_function import StepFunction

Floats = NDArray[np.float64]

# Made on first use, and kept outside the model so that they are never saved with it.
_curves: WeakKeyDictionary[Snapshot, LeafCurves] = WeakKeyDictionary()


def curves(
    fit: Snapshot, X: Any, is_survival: bool, times: Any, as_array: bool, **routing: Any
) -> NDArray:
    """Survival, or else the cumulative hazard. `routing` is for `Snapshot.from_leaves`."""
    as_array = checks.flag("return_array", as_array) or times is not None
    times = unique_times(fit) if times is None else _read_times(times)
    of_leaves = _leaf_curves(fit)
    ranks = of_leaves.event_times.searchsorted(times.ravel(), "right")
    is_sorted = (ranks[1:] >= ranks[:-1]).all()
    ranks, order = (ranks, slice(None)) if is_sorted else np.unique(ranks, return_inverse=True)
    write = partial(of_leaves.evaluate, ranks=ranks, is_survival=is_survival)
    values = fit.from_leaves(X, write, ranks.shape, **routing)[:, order]
    if as_array:
        return values if times.ndim else values[:, 0]
    times.setflags(write=False)  # every step function shares it
    functions = (StepFunction(times, row, initial=float(is_survival)) for row in values)
    return np.fromiter(functions, object, len(values))


def medians(fit: Snapshot, X: Any, **routing: Any) -> Floats:
    return fit.from_leaves(X, _leaf_curves(fit).medians, **routing)


def restricted_means(fit: Snapshot, X: Any, horizon: float | None, **routing: Any) -> Floats:
    horizon = unique_times(fit)[-1] if horizon is None else checks.number("horizon", horizon, 0)
    return fit.from_leaves(X, partial(_leaf_curves(fit).areas, horizon=horizon), **routing)


def unique_times(fit: Snapshot) -> Floats:
    """Rows with no weight have no part in the curves, or in their times."""
    times = Outcomes.from_signed(fit.y).time
    return np.unique(times if fit.sample_weight is None else times[fit.sample_weight > 0])


def event_times(fit: Snapshot) -> Floats:
    return Outcomes.from_signed(fit.y).event_times(fit.sample_weight)


def _leaf_curves(fit: Snapshot) -> LeafCurves:
    if fit not in _curves:
        exits = Outcomes.from_signed(fit.y).exits(fit.sample_weight)
        _curves[fit] = LeafCurves(fit.leaf_rows(), exits, event_times(fit))
    return _curves[fit]


def _read_times(times: Any) -> Floats:
    array = np.asarray(times)
    if array.dtype.kind not in "iuf" or array.ndim > 1 or not (array.size and (array >= 0).all()):
        checks.refuse("times", times, "a number that is not negative, or a list of them")
    return array.astype(np.float64)
