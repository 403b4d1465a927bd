"""A model's trees, with their arrays joined end to end, and the samplers that they share."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from graftwood import packing
from graftwood.codec.archive import Json, Reader, Stored, Writer, require, whole
from graftwood.codec.validation import check_trees
from graftwood.codec.values import decode_value, encode_value, same_value
from graftwood.ensemble import Ensemble, FittedTree, Sampler
from graftwood.ensemble.row_leaves import MIN_PACKED_ROWS, RowLeaves
from graftwood.tables import Schema
from graftwood.tree import RULE, Tree

RULE_FIELDS = "threshold", "feature", "n_levels", "flags", "n_surrogates"
TREE_ARRAYS = "impurity", "levels", "leaf_sizes", "leaf_weights", "leaf_values"
OPTIONAL_ARRAYS = "leaf_bounds", "split_values"
NO_SUCH_LEAF = "a row is in a leaf that does not exist"


def encode_ensemble(ensemble: Ensemble, parameters: Mapping[str, Any], writer: Writer) -> Json:
    """`parameters` are the estimator's. Of a tree's, only those that differ are stored."""
    fitted_trees, trees = ensemble.fitted_trees, ensemble.trees
    samplers = {sampler: i for i, sampler in enumerate(ensemble.samplers)}
    counts = [
        (
            tree.n_leaves,
            len(tree.rules),
            len(tree.levels),
            leaves.n_rows,
            samplers[sampler],
            *(getattr(tree, name) is not None for name in OPTIONAL_ARRAYS),
        )
        for tree, sampler, _, leaves, _ in fitted_trees
    ]

    def join(parts: Sequence[NDArray]) -> Json:
        return writer.array(np.concatenate(parts)) if parts else None

    arrays = {
        "counts": writer.array(np.array(counts, np.int32)),
        "seeds": writer.array(
            np.array([fitted_tree.seed for fitted_tree in fitted_trees], np.uint32)
        ),
        "is_split": join([tree.is_split.view(np.uint8) for tree in trees]),
        "row_leaves": join([fitted_tree.leaves for fitted_tree in fitted_trees]),
    }
    for name in RULE_FIELDS:
        arrays[name] = join([tree.rules[name] for tree in trees])
    for name in TREE_ARRAYS + OPTIONAL_ARRAYS:
        arrays[name] = join([part for tree in trees if (part := getattr(tree, name)) is not None])
    gains = [tree.split_gains for tree in trees]
    arrays["has_gains"] = _unless_all_zero([each is not None for each in gains], writer)
    arrays["split_gains"] = join([each for each in gains if each is not None])
    arrays["samplers"] = [_encode_sampler(sampler, writer) for sampler in samplers]
    return arrays | _encode_parameters(fitted_trees, parameters, writer)


def _unless_all_zero(numbers: Sequence[int], writer: Writer) -> Json:
    return writer.array(np.array(numbers, np.uint32)) if any(numbers) else None


def _encode_parameters(
    fitted_trees: Sequence[FittedTree], current: Mapping[str, Any], writer: Writer
) -> Json:
    distinct = {id(each.parameters): each.parameters for each in fitted_trees}
    positions = {key: i for i, key in enumerate(distinct)}
    changed = [
        {
            name: encode_value(value, writer, [])
            for name, value in parameters.items()
            if name in current and not same_value(value, current[name])
        }
        for parameters in distinct.values()
    ]
    ids = [positions[id(each.parameters)] for each in fitted_trees]
    return {"parameters": changed, "parameter_ids": _unless_all_zero(ids, writer)}


def decode_ensemble(
    entry: Json, reader: Reader, schema: Schema, parameters: dict[str, Any]
) -> Ensemble:
    samplers = [_decode_sampler(each, reader) for each in entry["samplers"]]
    seeds = reader.array(entry["seeds"], np.uint32)
    counts = reader.array(entry["counts"], np.int32, (*seeds.shape, 7))
    require(counts.ndim == 2 and counts.min() >= 0 and counts[:, 0].all(), "a count is impossible")
    require(counts[:, 4].max() < len(samplers), "a tree's sampler is missing")
    n_leaves, n_rules, n_levels, n_filled, sampler_ids, has_bounds, has_values = counts.T.tolist()
    n_nodes, n_splits = [2 * n - 1 for n in n_leaves], [n - 1 for n in n_leaves]
    n_outputs, width = entry["leaf_values"]["shape"][1:]
    require(n_outputs and width, "its leaves store nothing")

    def read(name: str, dtype: DTypeLike | None, lengths: list[int], *shape: int) -> NDArray:
        return reader.array(entry[name], dtype, (sum(lengths), *shape))

    def some(name: str, present: list[int], lengths: list[int], *shape: int) -> list:
        if not any(present):
            return [None] * len(present)
        lengths = [n if has else 0 for n, has in zip(lengths, present, strict=True)]
        parts = _cut(read(name, np.float64, lengths, *shape), lengths)
        return [part if has else None for part, has in zip(parts, present, strict=True)]

    def by_tree(name: str) -> list[int]:
        if entry[name] is None:
            return [0] * len(seeds)
        return reader.array(entry[name], np.uint32, seeds.shape).tolist()

    is_split, sizes = read("is_split", np.uint8, n_nodes), read("leaf_sizes", np.int32, n_leaves)
    levels = read("levels", np.uint16, n_levels)
    require(sum(n_rules) <= 8 * reader.n_unread, "it has too many rules")
    rules = np.empty(sum(n_rules), RULE)
    for name in RULE_FIELDS:
        reader.array(entry[name], RULE[name], rules.shape, out=rules[name])
    check_trees(counts, is_split, sizes, rules, levels, schema.n_levels)
    impurity, weights, values = _unpack_together(
        reader.stored(entry["impurity"], np.float64, (sum(n_nodes),)),
        reader.stored(entry["leaf_weights"], np.float64, (sum(n_leaves),)),
        reader.stored(entry["leaf_values"], np.float64, (sum(n_leaves), n_outputs, width)),
    )
    trees = map(
        Tree,
        [schema.n_features] * len(seeds),
        _cut(is_split.view(np.bool_), n_nodes),
        _cut(impurity, n_nodes),
        _cut(rules, n_rules),
        _cut(levels, n_levels),
        _cut(sizes, n_leaves),
        _cut(weights, n_leaves),
        some("leaf_bounds", has_bounds, n_leaves, 2),
        _cut(values, n_leaves),
        some("split_values", has_values, n_splits, n_outputs, width),
        some("split_gains", by_tree("has_gains"), n_splits),
        strict=True,
    )
    own_samplers = [samplers[i] for i in sampler_ids]
    for n, sampler in zip(n_filled, own_samplers, strict=True):
        require(
            min(1, sampler.n_rows) <= n <= sampler.n_rows,
            "a tree is filled by an impossible number of rows",
        )
    leaves = _row_leaves(entry["row_leaves"], reader, n_filled, n_leaves)
    variants = [
        parameters | {name: decode_value(value, reader) for name, value in changed.items()}
        for changed in entry["parameters"]
    ]
    own = [variants[i] for i in by_tree("parameter_ids")]
    return Ensemble(
        list(map(FittedTree, trees, own_samplers, seeds.tolist(), leaves, own, strict=True))
    )


def _unpack_together(*arrays: Stored) -> list[NDArray]:
    """NumPy asks for huge pages for a large block, which saves most of the page faults."""
    sizes = [math.prod(array.shape) for array in arrays]
    return list(map(Stored.unpack, arrays, _cut(np.empty(sum(sizes)), sizes), strict=True))


def _cut(array: NDArray, lengths: list[int]) -> list[NDArray]:
    return [array[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))]


def _row_leaves(
    entry: Json, reader: Reader, lengths: list[int], n_leaves: list[int]
) -> list[RowLeaves]:
    stored = reader.stored(entry, None, (sum(lengths),))
    _, codes, n_bits, literals = stored
    require(literals.dtype.kind == "u", "an array has the wrong type")
    if min(lengths) >= MIN_PACKED_ROWS and not len(literals):  # they can stay as they are packed
        if 2 * len(codes) < reader.n_bytes:  # a view would keep the whole file in memory
            codes = codes.copy()
        spans = list(pairwise(accumulate(lengths, initial=0)))
        for span, n in zip(spans, n_leaves, strict=True):
            require(packing.are_below(codes, n_bits, *span, n), NO_SUCH_LEAF)
        return [RowLeaves.among(codes, n_bits, *span) for span in spans]
    leaves, is_filled = stored.unpack(), np.array(lengths) > 0
    highest = np.maximum.reduceat(leaves, (np.cumsum(lengths) - lengths)[is_filled])
    require((highest < np.array(n_leaves)[is_filled]).all(), NO_SUCH_LEAF)
    parts = zip(_cut(leaves, lengths), n_leaves, strict=True)
    return [RowLeaves.pack(part, n) for part, n in parts]


def _encode_sampler(sampler: Sampler, writer: Writer) -> Json:
    return {
        "n_rows": int(sampler.n_rows),
        "weights": None if sampler.weights is None else writer.array(sampler.weights),
        "n_draws": None if sampler.n_draws is None else int(sampler.n_draws),
        "replace": sampler.replace,
        "honest": sampler.honest,
        "honest_fraction": sampler.honest_fraction,
        "division_seed": sampler.division_seed,
        "classes": None if sampler.classes is None else writer.array(sampler.classes),
        "y_checksum": sampler.y_checksum,
        "groups": None if sampler.groups is None else writer.array(sampler.groups),
        "caps_chances": sampler.caps_chances,
        "is_paired": sampler.is_paired,
    }


def _decode_sampler(entry: Json, reader: Reader) -> Sampler:
    n_rows = whole(entry["n_rows"], "the number of rows")
    weights, n_draws, classes = entry["weights"], entry["n_draws"], entry["classes"]
    if weights is not None:
        weights = reader.array(weights, np.float64, (n_rows,))
        require(weights.min() >= 0 and 0 < weights.max() < np.inf, "a weight is impossible")
    if n_draws is not None:
        whole(n_draws, "the number of draws", 1)
    if classes is not None:
        classes = reader.array(classes, shape=(n_rows, classes["shape"][1]))
        require(classes.dtype.kind == "u" and classes.max() < n_rows, "a class is impossible")
    if (groups := entry["groups"]) is not None:
        groups = reader.array(groups, np.int32, (n_rows,))
        require(groups.min() >= 0 and groups.max() < n_rows, "a group is impossible")
    replace, honest, fraction = entry["replace"], entry["honest"], entry["honest_fraction"]
    flags = entry["caps_chances"], entry["is_paired"]
    is_known = honest in (None, "tree", "forest") and 0 < fraction < 1
    require(is_known and {type(replace), *map(type, flags)} == {bool}, "its sampling is unknown")
    require((n_draws or not replace) and (n_rows or not n_draws), "its sampling is unknown")
    seed = whole(entry["division_seed"], "a seed", most=2**32 - 1)
    checksum = whole(entry["y_checksum"], "a checksum", most=2**32 - 1)
    return Sampler(
        n_rows, weights, n_draws, replace, honest, fraction, seed, classes, checksum, groups, *flags
    )
