"""Grow each tree on a sample from all the partitions.

A sample's size is first divided among the partitions at random. Each then draws its piece from a
seed of its own, so the trees depend on the partitions, but not on which worker does what. Every
step is a plain Dask task, which Dask moves, spills to disk, and repeats if its worker is lost.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import Criteria, TrainingData
from graftwood.ensemble import Sampler, Trainer, lazy_pickling
from graftwood.ensemble.compact_tree import compacted
from graftwood.growth import Grower, Settings, rank_encode
from graftwood.growth.levels import renumber_levels
from graftwood.leaves import LeafModel
from graftwood.partitions.reading import Partition
from graftwood.partitions.survey import read_rows
from graftwood.tables import Schema, read_sample_data, read_targets
from graftwood.tree import Tree

#: NumPy draws from a hypergeometric distribution only among fewer rows than this.
MAX_HYPERGEOMETRIC = 10**9

#: X, y, the weights, and any `sample_data`, of one tree's rows in one partition.
Piece = tuple[NDArray[np.float64], ...]


class Share(NamedTuple):
    """A partition, and what the survey settled about its strata."""

    part: Any
    n_rows: int  # that have weight
    weight: float
    codes: NDArray[np.float64]  # the classes of each stratum
    factors: NDArray[np.float64]  # and its class weight


@dataclass(frozen=True)
class Recipe:
    """All that the trees of one fit share."""

    schema: Schema
    criterion: Criteria
    settings: Settings
    leaf: LeafModel
    n_classes: int
    n_draws: int
    replace: bool
    sampler: Sampler  # what a tree does with its sample, which it takes whole
    balances_samples: bool


def grow_trees(
    recipe: Recipe,
    shares: Sequence[Share],
    seeds: Sequence[int],
    per_wave: int,
    advance: Callable[[int], None],
) -> list[Tree]:
    """One tree for each seed. Each wave of them reads the table once."""
    import dask

    sent = dask.delayed(lazy_pickling.LazyPickle(lazy_pickling.pack(recipe)), traverse=False)
    trees: list[Tree] = []
    for wave in np.array_split(seeds, -(-len(seeds) // per_wave)):
        sizes = np.array([_piece_sizes(recipe, shares, seed) for seed in wave])
        trees += map(compacted, dask.compute(*_wave(sent, shares, wave.tolist(), sizes)))
        advance(len(wave))
    return trees


def _wave(sent: Any, shares: Sequence[Share], seeds: list[int], sizes: NDArray) -> list[Any]:
    """A delayed tree for each seed. All tasks are in one layer, as many layers are slow."""
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph

    token, tasks = uuid4().hex, dict[Any, tuple]()
    draw, piece, grow = (f"{step}-{token}" for step in ("draw", "piece", "grow"))
    for i, share in enumerate(shares):
        arguments = i, share.codes, share.factors, seeds, sizes[:, i].tolist()
        tasks[draw, i] = partial(_draw, *arguments), sent.key, share.part.key
    for t, seed in enumerate(seeds):
        pieces = [(piece, t, i) for i in np.flatnonzero(sizes[t]).tolist()]
        tasks |= {key: (itemgetter(t), (draw, key[2])) for key in pieces}
        tasks[grow, t] = partial(_grow, seed), sent.key, pieces
    graph = HighLevelGraph.from_collections(grow, tasks, [sent, *(each.part for each in shares)])
    return [Delayed((grow, t), graph, layer=grow) for t in range(len(seeds))]


def _piece_sizes(recipe: Recipe, shares: Sequence[Share], seed: int) -> NDArray[np.int64]:
    random, n_rows = np.random.default_rng(seed), np.array([share.n_rows for share in shares])
    if recipe.replace:
        weights = np.array([share.weight for share in shares])
        return random.multinomial(recipe.n_draws, weights / weights.sum())
    if n_rows.sum() < MAX_HYPERGEOMETRIC:
        return random.multivariate_hypergeometric(n_rows, recipe.n_draws)
    return np.minimum(random.multinomial(recipe.n_draws, n_rows / n_rows.sum()), n_rows)


def _draw(
    position: int,
    codes: NDArray[np.float64],
    factors: NDArray[np.float64],
    seeds: list[int],
    sizes: list[int],
    sent: lazy_pickling.LazyPickle,
    part: Partition,
) -> list[Piece]:
    """This partition's piece of each tree's sample."""
    recipe, n_rows = sent.content, len(part.X)
    _, strata, weights = read_rows(part, recipe.n_classes > 0)
    weights = weights * factors[strata]
    pool = np.flatnonzero(weights)
    ends = np.cumsum(weights[pool] / weights.max())
    drawn = []
    for seed, size in zip(seeds, sizes, strict=True):
        random = np.random.default_rng([seed, position + 1])
        if recipe.replace and size > len(pool):  # memory then follows the rows, not the draws
            counts = random.multinomial(size, np.diff(ends, prepend=0) / ends[-1])
            drawn.append((pool[counts > 0], counts[counts > 0].astype(np.float64)))
        elif recipe.replace:
            places = ends[:-1].searchsorted(np.sort(random.random(size)) * ends[-1], "right")
            rows, counts = np.unique(pool[places], return_counts=True)
            drawn.append((rows, counts.astype(np.float64)))
        else:
            rows = pool[np.sort(random.choice(len(pool), size, replace=False))]
            drawn.append((rows, weights[rows]))

    is_used = np.zeros(n_rows, bool)
    for rows, _ in drawn:
        is_used[rows] = True
    X, place = np.ascontiguousarray(recipe.schema.read(part.X[is_used])), np.cumsum(is_used) - 1
    y = codes[strata] if recipe.n_classes else read_targets(part.y, n_rows)
    extra = [] if part.sample_data is None else [read_sample_data(part.sample_data, n_rows)]
    return [
        (X[place[rows]], y[rows], row_weights, *(each[rows] for each in extra))  # type: ignore[index]
        for rows, row_weights in drawn
    ]


def _grow(seed: int, sent: lazy_pickling.LazyPickle, pieces: list[Piece]) -> Tree:
    recipe: Recipe = sent.content
    X, y, weights, *extra = map(np.concatenate, zip(*pieces, strict=True))
    schema, settings = recipe.schema, recipe.settings
    names = None if schema.names is None else list(schema.names)
    data = TrainingData(X, y, np.empty(0), extra[0] if extra else None, recipe.n_classes, names)
    classes = y.astype(np.intp) if recipe.balances_samples else None
    sampler = replace(recipe.sampler, n_rows=len(y), weights=weights, classes=classes)
    table = rank_encode(X, schema.n_levels, settings.needs_values, 1)
    renumber_levels(table, weights)
    grower = Grower(table, recipe.criterion, settings, y.shape[1])
    return Trainer(recipe.leaf, sampler, data, grower).train(seed).tree
