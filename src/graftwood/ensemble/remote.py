"""Train trees in other processes. A tree follows from its seed, so a lost one is grown again."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from graftwood.criteria import Criteria, PartialPolynomial, names
from graftwood.ensemble import lazy_pickling
from graftwood.ensemble.compact_tree import compacted
from graftwood.ensemble.ensemble import FittedTree
from graftwood.ensemble.row_leaves import RowLeaves
from graftwood.ensemble.training import Trainer
from graftwood.growth import Settings
from graftwood.leaves import LeafModel
from graftwood.parallel import spans
from graftwood.tree import Tree

# Enough that workers finish together, the bar moves, and a lost batch is a small loss.
BATCHES_PER_WORKER = 25
# After so many rounds without a new tree, it is the job itself that kills the workers.
MAX_FRUITLESS_ROUNDS = 3

Batch = list[int]
# Each tree's seed, splits and leaves. Their sampler is at hand, and is not sent back.
Grown = list[tuple[int, Tree, RowLeaves]]


def is_dask(backend: Any) -> bool:
    return type(backend).__name__ == "DaskDistributedBackend"


def train_trees(
    trainer: Trainer,
    seeds: Sequence[int],
    backend: Any,
    n_workers: int,
    advance: Callable[[int], None],
) -> list[FittedTree]:
    run = _on_dask if is_dask(backend) else _on_joblib
    sent, fitted_trees, n_fruitless = _lightened(trainer), dict[int, FittedTree](), 0
    while pending := [seed for seed in seeds if seed not in fitted_trees]:
        batches = [pending[span] for span in spans(len(pending), BATCHES_PER_WORKER * n_workers)]
        n_fruitless += 1
        try:
            with closing(run(sent, batches, backend, n_workers)) as results:
                for grown in results:
                    for seed, tree, leaves in grown:
                        fitted_trees[seed] = FittedTree(
                            compacted(tree), trainer.sampler, seed, leaves
                        )
                    advance(len(grown))
                    n_fruitless = 0
        except BrokenExecutor, CancelledError, OSError:  # the ways in which a worker is lost
            if n_fruitless == MAX_FRUITLESS_ROUNDS:
                raise
    return [fitted_trees[seed] for seed in seeds]


def needs_X(criterion: Criteria, settings: Settings, leaf: LeafModel) -> bool:
    """Whether anything but the engine reads the training table."""
    is_plain = type(criterion) in names.BUILT_IN.values()
    reads_X = not is_plain or isinstance(criterion, PartialPolynomial)
    return reads_X or settings.splitter is not None or leaf.reads_X


def _lightened(trainer: Trainer) -> Trainer:
    """Leave out X, of which the coded table is a smaller copy, if nothing is going to read it."""
    grower = trainer.grower
    if trainer.sampler.honest is None and not needs_X(
        grower.criterion, grower.settings, trainer.leaf
    ):
        return replace(trainer, data=trainer.data._replace(X=np.empty((len(trainer.data.y), 0))))
    return trainer


def _grow(trainer: Trainer, seeds: Batch) -> Grown:
    return [
        (fitted_tree.seed, fitted_tree.tree, fitted_tree.row_leaves)
        for fitted_tree in map(trainer.train, seeds)
    ]


def _on_joblib(
    trainer: Trainer, batches: list[Batch], backend: Any, n_workers: int
) -> Generator[Grown]:
    """joblib writes large arrays once, to files that its processes map into memory."""
    form = "generator_unordered" if backend.supports_return_generator else "list"
    yield from Parallel(n_workers, return_as=form)(delayed(_grow)(trainer, b) for b in batches)


def _grow_from_pickle(seeds: Batch, pickled: lazy_pickling.LazyPickle) -> Grown:
    return _grow(pickled.content, seeds)


def _on_dask(
    trainer: Trainer, batches: list[Batch], backend: Any, n_workers: int
) -> Generator[Grown]:
    """Through joblib, the table would go to one worker, and be lost for good with it."""
    from distributed import as_completed

    client, futures = backend.client, []
    pickled = client.scatter(
        lazy_pickling.LazyPickle(lazy_pickling.pack(trainer)), broadcast=True, hash=False
    )
    try:
        futures = client.map(
            _grow_from_pickle, batches, pickled=pickled, pure=False, **backend.submit_kwargs
        )
        with backend.retrieval_context():  # inside a worker, gives up its thread while waiting
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
    finally:
        client.cancel([pickled, *(future for future in futures if not future.done())])
