"""Levels may differ in how y depends on another feature, and yet not on average."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.growth.data.ranked_matrix import RankedMatrix
from graftwood.growth.levels.effects import Codes, shares_between
from graftwood.growth.levels.responses import Floats, centred, whiten

MAX_PARTNERS = 12  # features that one tree tries
MAX_KEPT = 2  # for one column
MIN_ROWS_PER_LEVEL, ROWS_PER_LEVEL = 3, 20  # to try any; to choose among them
N_PIVOT_ROWS = 15
MIN_SHARE, MIN_Z_SCORE = 0.01, 4
MAX_OVERLAP = 0.1  # a partner that the levels predict would only echo their own effects


class Partner(NamedTuple):
    feature: int
    pivot: int  # a middling code, or that of any level
    is_categorical: bool


class Interactions:
    """Chooses on a part of the rows, which is large enough for columns of up to `n_levels`."""

    def __init__(
        self,
        table: RankedMatrix,
        rows: NDArray[np.intp],
        weights: Floats,
        Z: Floats,
        features: NDArray[np.intp],
        n_levels: int,
        rng: np.random.Generator,
    ) -> None:
        self.table, self.rows, self.weights, self.Z = table, rows, weights, Z
        few = rows[rng.integers(len(rows), size=N_PIVOT_ROWS)]
        if len(features) > MAX_PARTNERS:
            features = rng.choice(features, MAX_PARTNERS, replace=False)
        self.partners = []
        for feature in features.tolist():
            codes, is_categorical = table.codes(feature, few).tolist(), table.n_levels[feature] > 0
            pivot = codes[0] if is_categorical else sorted(codes)[N_PIVOT_ROWS // 2]
            self.partners.append(Partner(feature, pivot, is_categorical))
        self.part = np.arange(0, len(rows), max(1, len(rows) // (ROWS_PER_LEVEL * n_levels)))
        self.responses = np.arange(len(self.partners)) % len(Z)
        sides = self._sides(self.partners, self.part)
        self.trials = np.vstack([sides, sides * Z[:, self.part][self.responses]])

    def find(self, levels: Codes, n_levels: int) -> list[Floats]:
        """The whitened products of a response and a partner on which the levels clearly differ."""
        shares, error = shares_between(
            levels[self.part], n_levels, self.weights[self.part], self.trials
        )
        overlaps, shares = shares.round(9).reshape(2, -1)
        shares[overlaps > MAX_OVERLAP] = 0
        return [
            whiten(self._sides([self.partners[k]]) * self.Z[self.responses[k]], self.weights)
            for k in np.argsort(-shares, kind="stable")[:MAX_KEPT]
            if shares[k] > max(MIN_SHARE, MIN_Z_SCORE * error)
        ]

    def _sides(self, partners: list[Partner], part: NDArray | slice = slice(None)) -> Floats:
        rows = self.rows[part]
        sides = np.empty((len(partners), len(rows)))
        for out, (feature, pivot, is_categorical) in zip(sides, partners, strict=True):
            offsets = self.table.codes(feature, rows).view(np.int32) - pivot
            out[:] = offsets == 0 if is_categorical else np.sign(offsets)
        return centred(sides, self.weights[part])
