"""Train many trees at once: on threads, or on the workers of the active joblib back end."""

from collections.abc import Callable, Sequence

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend

from graftwood.ensemble import remote
from graftwood.ensemble.compact_tree import compacted
from graftwood.ensemble.ensemble import FittedTree
from graftwood.ensemble.progress import progress_bar
from graftwood.ensemble.training import Trainer
from graftwood.parallel import thread_map


def train_trees(
    trainer: Trainer, seeds: Sequence[int], n_jobs: int | None, verbose: int
) -> list[FittedTree]:
    """One tree for each seed, in order."""
    with progress_bar(len(seeds), verbose) as advance:
        return _train(trainer, seeds, n_jobs, advance)


def _train(
    trainer: Trainer, seeds: Sequence[int], n_jobs: int | None, advance: Callable[[int], None]
) -> list[FittedTree]:
    backend, _ = get_active_backend(prefer="threads")
    if not getattr(backend, "uses_threads", False):
        n_workers = effective_n_jobs(n_jobs)
        # A cluster of one worker is still another machine.
        if n_jobs != 1 if remote.is_dask(backend) else n_workers > 1:
            return remote.train_trees(trainer, seeds, backend, n_workers, advance)

    def train(seed: int) -> FittedTree:
        fitted_tree = trainer.train(seed)
        advance(1)
        tree = compacted(fitted_tree.tree)
        return fitted_tree if tree is fitted_tree.tree else fitted_tree._replace(tree=tree)

    return thread_map(train, seeds, backend.effective_n_jobs(n_jobs or get_active_backend()[1]))
