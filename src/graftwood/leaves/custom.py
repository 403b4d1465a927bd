"""Run a user's `Leaf` for the engine, and check what it returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from numpy.typing import ArrayLike, NDArray

from graftwood.criteria import TrainingData
from graftwood.leaves import summaries
from graftwood.leaves.base import BLOCK_PAIRS, Groups, LeafModel, ShownNode
from graftwood.leaves.constant import ClassShares, Mean
from graftwood.leaves.equations import root_gradient
from graftwood.leaves.public import Leaf, MeanLeaf, as_numbers, check_alike, fault, numbered
from graftwood.tree import Routes

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Custom(LeafModel):
    leaf: Leaf
    is_classifier: bool = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Custom) and _same(self.leaf, other.leaf)

    @property
    def is_constant(self) -> bool:
        return self.leaf.is_constant

    @property
    def stores_class_shares(self) -> bool:
        return self.is_classifier and self.is_constant

    @property
    def reads_X(self) -> bool:
        return True

    @property
    def has_errors(self) -> bool:
        return self._defines("estimating_equation") or not self._defines("solve", "combine")

    def prepare(self, data: TrainingData) -> LeafModel:
        if not isinstance(self.leaf, MeanLeaf):
            return self
        n_rows = len(data.y)
        rows = numbered(data._replace(sample_weight=np.ones(n_rows)), np.arange(n_rows))
        statistics = self._table("statistics", self.leaf.statistics(rows), n_rows, "rows", data)
        return _Prepared(self.leaf, self.is_classifier, statistics)

    def fill(self, data: TrainingData, groups: Groups) -> Floats:
        if isinstance(self.leaf, MeanLeaf):
            return self.prepare(data).fill(data, groups)
        X = data.X if isinstance(data.X, np.ndarray) else data.X.tocsr()
        rows = numbered(data._replace(X=X), np.arange(len(data.y)))
        stored = self.leaf.summarise_all(rows, groups)
        return self._table("summarise_all", stored, len(groups.starts), "leaves", data)

    def clip(self, values: Floats, bounds: Floats) -> None:
        (ClassShares() if self.is_classifier else Mean()).clip(values, bounds)

    def predict(self, routes: Routes) -> Floats:
        check_alike(self.leaf, [tree.leaf_values[0] for tree in routes.trees])
        n_rows, n_outputs = routes.X.shape[0], routes.trees[0].n_outputs
        parts = self._combined(routes) if self._defines("combine") else self._solved(routes)
        n_columns = parts[0][1][0].size if parts else n_outputs
        predictions = np.full((n_rows, n_columns), np.nan)
        for rows, part in parts:
            predictions[rows] = part.reshape(len(part), -1)
        return predictions.reshape(n_rows, n_outputs, -1) if self.is_classifier else predictions

    def solve(self, means: Floats, X: Any) -> Floats | None:
        if self._defines("combine"):
            return None
        return self._solve(_as_users_see(means), X).reshape(len(means), -1)

    def gradient(self, means: Floats, X: Any) -> Floats | None:
        if not self._defines("estimating_equation"):
            return None
        means = _as_users_see(means)
        with np.errstate(invalid="ignore"):  # rows for which no tree votes are NaN throughout
            estimates = self._combine(means[:, None], X)

            def equation(flat_means: NDArray, flat_estimates: NDArray) -> NDArray:
                arguments = flat_means.reshape(means.shape), flat_estimates.reshape(estimates.shape)
                result = np.asarray(self.leaf.estimating_equation(*arguments, X))
                if result.size != estimates.size or result.dtype.kind != "c":
                    expected = f"complex numbers of shape {estimates.shape}, when given them"
                    found = f"{result.dtype} of shape {result.shape}"
                    raise fault(self.leaf, "estimating_equation", expected, found)
                return result.reshape(len(means), -1)

            flat = means.reshape(len(means), -1), estimates.reshape(len(means), -1)
            return root_gradient(equation, *flat)

    def could_store(self, shape: tuple[int, ...], n_features: int, n_classes: list[int]) -> bool:
        return self.is_classifier == bool(n_classes) and len(n_classes) in (0, shape[0])

    def caption(self, node: ShownNode) -> list[str]:
        lines = self.leaf.caption(node)
        return lines.splitlines() if isinstance(lines, str) else list(map(str, lines))

    def curve(self, node: ShownNode) -> Floats | None:
        if (result := self.leaf.curve(node)) is None:
            return None
        points = as_numbers(self.leaf, "curve", result)
        if points.shape[1:] != (2,):
            raise fault(self.leaf, "curve", "an x and a y for each point", f"shape {points.shape}")
        return points.clip(0, 1)

    def shade(self, value: Floats) -> float:
        return self.leaf.shade(value)

    def _defines(self, *methods: str) -> bool:
        return any(getattr(type(self.leaf), name) is not getattr(Leaf, name) for name in methods)

    def _table(
        self, method: str, result: ArrayLike, length: int, of: str, data: TrainingData
    ) -> Floats:
        """A result for each row or leaf, of shape (length, n_outputs, width)."""
        table, n_outputs = as_numbers(self.leaf, method, result), data.y.shape[1]
        if table.shape[:1] != (length,) or (n_outputs > 1 and table.shape[1:2] != (n_outputs,)):
            expected = f"a result for each of {length} {of} and {n_outputs} outputs"
            raise fault(self.leaf, method, expected, f"shape {table.shape}")
        table, width = table.reshape(length, n_outputs, -1), data.n_classes or 1
        if self.is_constant and (table.shape[2] != width or self._defines("solve", "combine")):
            raise ValueError(
                f"{type(self.leaf).__name__} sets is_constant, so it must store just its "
                f"prediction ({width} for each output), and define neither solve nor combine."
            )
        if self.is_classifier:  # predicting does not know how many classes there are
            with np.errstate(all="ignore"):
                trial = self._combine(_as_users_see(table[:1])[:, None], data.X[:1])
            if trial.size != n_outputs * width:
                expected = f"a probability for each of {width} classes"
                raise fault(self.leaf, self._last_step, expected, f"shape {trial.shape}")
        return table

    @property
    def _last_step(self) -> str:
        return "combine" if self._defines("combine") else "solve"

    def _solved(self, routes: Routes) -> list[tuple[Any, Floats]]:
        means, X = _as_users_see(routes.means()), routes.X
        if routes.skipped is None:
            return [(slice(None), self._solve(means, X))]
        voted = np.flatnonzero(routes.n_voters())
        return [(voted, self._solve(means[voted], X[voted]))] if len(voted) else []

    def _combined(self, routes: Routes) -> list[tuple[Any, Floats]]:
        tables = [_as_users_see(tree.leaf_values) for tree in routes.trees]

        def combine(span: slice) -> Iterable[tuple[NDArray, Floats]]:
            leaves = routes.leaves(span)
            values = np.stack([table[leaves[:, t]] for t, table in enumerate(tables)], axis=1)
            n_voters, parts = np.count_nonzero(leaves >= 0, axis=1), []
            for n in np.unique(n_voters[n_voters > 0]):  # so that no array has gaps
                is_chosen = n_voters == n
                rows = span.start + np.flatnonzero(is_chosen)
                votes = values[is_chosen[:, None] & (leaves >= 0)]
                votes = votes.reshape(len(rows), n, *values.shape[2:])
                parts.append((rows, self._combine(votes, routes.X[rows])))
            return parts

        blocks = routes.map(combine, BLOCK_PAIRS // (len(tables) * tables[0][0].size))
        return [part for block in blocks for part in block]

    def _solve(self, means: Floats, X: Any) -> Floats:
        return self._checked(self.leaf.solve(means, X), len(means))

    def _combine(self, values: Floats, X: Any) -> Floats:
        return self._checked(self.leaf.combine(values, X), len(values))

    def _checked(self, result: ArrayLike, n_rows: int) -> Floats:
        predictions = as_numbers(self.leaf, self._last_step, result)
        if predictions.shape[:1] != (n_rows,) or predictions.ndim > 2 + self.is_classifier:
            expected = f"a result for each of {n_rows} rows"
            raise fault(self.leaf, self._last_step, expected, f"shape {predictions.shape}")
        return predictions


@dataclass(frozen=True, eq=False)
class _Prepared(Custom):
    """A `MeanLeaf` with the statistics of its table."""

    statistics: Any = None

    def fill(self, data: TrainingData, groups: Groups) -> Floats:
        flat = self.statistics.reshape(len(self.statistics), -1)
        means = summaries.means(data._replace(y=flat), groups)
        if not np.isfinite(means).all():
            raise fault(self.leaf, "statistics", "finite numbers", "NaN or infinity")
        return means.reshape(len(means), *self.statistics.shape[1:])


def _as_users_see(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values


def _same(first: Leaf, second: Leaf) -> bool:
    if type(first) is not type(second):
        return False
    ours, theirs = first.get_params(deep=False), second.get_params(deep=False)
    return all(
        ours[name] is theirs[name] or joblib.hash(ours[name]) == joblib.hash(theirs[name])
        for name in ours
    )
