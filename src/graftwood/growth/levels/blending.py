"""Let a criterion say which of the levels' effects it cares for, such as a difference of two."""

import numpy as np

from graftwood.criteria.probe import Probe
from graftwood.growth.levels.effects import Codes, Effect
from graftwood.growth.levels.responses import Floats

MIN_Z_SCORE = 2
MAX_BLENDED = 4
ANGLES = np.pi * np.arange(8) / 8


def orders_for(probe: Probe, effects: list[Effect], cells: Codes) -> list[Floats]:
    """The clear effects, with their best blend in place of the one that is its main part."""
    n_clear = sum(effect.z_score > MIN_Z_SCORE for effect in effects)
    orders = [effect.order for effect in effects[: max(n_clear, 1)]]
    if len(orders) < 2:
        return orders
    of_rows = np.array([order.take(cells) for order in orders[:MAX_BLENDED]])
    best, *axes = np.eye(len(of_rows))
    for axis in axes:
        blends = np.outer(np.cos(ANGLES), best) + np.outer(np.sin(ANGLES), axis)
        best = max(blends, key=lambda blend: _score(probe, np.einsum("k,kn", blend, of_rows)))
    main = np.argmax(np.abs(best) * of_rows.std(axis=1))
    return [np.einsum("k,kfl", best, orders[:MAX_BLENDED]), *orders[:main], *orders[main + 1 :]]


def _score(probe: Probe, means: Floats) -> float:
    """For parting the rows whose levels are below average from the rest."""
    is_low = means < -1e-9
    low, high = np.flatnonzero(is_low), np.flatnonzero(~is_low)
    if not (len(low) and len(high)):
        return -np.inf
    return probe.scan(np.concatenate([low, high]), np.array([len(low)]))[0]
