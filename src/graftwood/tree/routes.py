"""Some rows on their way through some trees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.parallel import spans, thread_map
from graftwood.tree.routing import Router
from graftwood.tree.skimming import Skimmer
from graftwood.tree.tree import Tree

BLOCK_VALUES = 1 << 18


@dataclass(slots=True)
class Routes:
    """Threads share out the rows, never the trees, so results do not depend on their number.

    Attributes
    ----------
    X : array or CSR matrix
        It is float64 if the leaves read it, and may otherwise be of a narrower type.
    skipped : uint8 array of shape (n_trees, ceil(n_rows / 8)), or None
        A bit, lowest first, for each row that a tree must not speak for: out-of-bag prediction.
    """

    trees: Sequence[Tree]
    router: Router | Skimmer
    X: Any
    skipped: NDArray[np.uint8] | None = None
    n_threads: int = 1

    def map[Result](
        self, function: Callable[[slice], Result], max_rows: int = 2**31
    ) -> list[Result]:
        """Apply `function` to consecutive slices of the rows, none longer than `max_rows`."""
        n_rows = self.X.shape[0]
        n_spans = max(self.n_threads, -(-n_rows // max(1, max_rows)))
        return thread_map(function, spans(n_rows, n_spans), self.n_threads)

    def leaves(self, rows: slice) -> NDArray[np.int32]:
        """Leaf numbers, of shape (n_rows, n_trees); -1 where skipped."""
        return self.router.leaves(self.X, self.skipped, rows.start, rows.stop)

    def n_voters(self) -> NDArray[np.intp]:
        """How many trees speak for each row."""
        counts = np.full(self.X.shape[0], len(self.trees))
        for bits in () if self.skipped is None else self.skipped:
            counts -= np.unpackbits(bits, count=len(counts), bitorder="little")
        return counts

    def likeliest(self) -> NDArray[np.intp]:
        """The position of each output's greatest mean, without holding all the rows' means."""

        def block(rows: slice) -> NDArray[np.intp]:
            return self.router.likeliest(self.X, self.skipped, rows.start, rows.stop)

        n_rows, max_rows = self.X.shape[0], BLOCK_VALUES // self.trees[0].leaf_values[0].size
        if self.n_threads == 1 and n_rows <= max_rows:
            return block(slice(0, n_rows))
        return np.concatenate(self.map(block, max_rows))

    def means(self) -> NDArray[np.float64]:
        """The mean leaf value, of shape (n_rows, n_outputs, width); NaN where no tree speaks."""
        X, skipped = self.X, self.skipped
        divisor = len(self.trees) if skipped is None else 1
        if self.n_threads == 1:
            means = self.router.means(X, skipped, 0, X.shape[0], divisor)
        else:
            parts = self.map(
                lambda rows: self.router.means(X, skipped, rows.start, rows.stop, divisor)
            )
            means = np.concatenate(parts)
        if skipped is not None:
            n_voters = self.n_voters()
            means /= np.where(n_voters, n_voters, np.nan)[:, None, None]
        return means
