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
        tree, _, seed, _, parameters = fitted_tree
        filled = leaf_fitter.fill(tree, seed, leaf_fitter.sampler.sample(seed).filling)
        return filled._replace(parameters=parameters)

    return thread_map(fill, fitted_trees, n_threads)
