"""The leaf of a survival tree. It stores one number, since its rows and y give its curves."""

import numpy as np
from numpy.typing import NDArray

from graftwood.leaves import Groups, Leaf, Rows, ShownNode
from graftwood.survival.curves import leaf_risks
from graftwood.survival.outcomes import Outcomes

Floats = NDArray[np.float64]

MAX_DRAWN_STEPS = 200


class Risk(Leaf):
    """Stores the sum of the Nelson–Aalen cumulative hazard over all the table's event times.

    `sample_data` holds each row's exit: see life_table.pxd.
    """

    is_constant = True

    def summarise_all(self, rows: Rows, leaves: Groups) -> Floats:
        assert rows.sample_data is not None
        return leaf_risks(rows.sample_data[:, 0], rows.sample_weight, *leaves)

    def caption(self, node: ShownNode) -> list[str]:
        n_events = int(Outcomes.from_signed(node.extras["y"][node.rows()[0]]).event.sum())
        risk = node.words.number(node.value[0, 0], node.spreads[0])
        return [f"risk {risk}", f"{n_events:,} event{'s' * (n_events != 1)}"]

    def curve(self, node: ShownNode) -> Floats:
        """The node's Kaplan–Meier curve, as far as its rows were followed."""
        rows, weights = node.rows()
        outcomes = Outcomes.from_signed(node.extras["y"][rows])
        times, places = np.unique(outcomes.time, return_inverse=True)
        at_risk = np.bincount(places, weights)[::-1].cumsum()[::-1]
        survival = np.cumprod(1 - np.bincount(places, weights * outcomes.event) / at_risk)
        drawn = np.unique(np.linspace(0, len(times) - 1, MAX_DRAWN_STEPS).astype(np.intp))
        x = np.r_[0, times[drawn].repeat(2)] / (np.abs(node.extras["y"]).max() or 1)
        return np.column_stack([x, np.r_[1, survival[drawn]].repeat(2)[:-1]])
