"""Fill the leaves of grown trees again."""

from collections.abc import Sequence

from graftwood.ensemble.ensemble import FittedTree
from graftwood.ensemble.training import LeafFitter
from graftwood.parallel import thread_map


def refill(
    leaf_fitter: LeafFitter, fitted_trees: Sequence[FittedTree], n_threads: int
) -> list[FittedTree]:
    """The same splits, with leaves from the leaf fitter's table."""

    def fill(fitted_tree: FittedTree) -> FittedTree:
        return leaf_fitter.fill(
            fitted_tree.tree, fitted_tree.seed, leaf_fitter.sampler.sample(fitted_tree.seed).filling
        )

    return thread_map(fill, fitted_trees, n_threads)
