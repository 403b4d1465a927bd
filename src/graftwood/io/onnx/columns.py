"""The part of a graph that turns the user's values into the codes that the trees test."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.io.onnx.graph import Graph
from graftwood.tables import Schema
from graftwood.tables.encoding import UNSEEN
from graftwood.tables.text import MISSING_MARKS
from graftwood.tree import REVERSED, Tree
from graftwood.tree.ranks import N_ENTRIES, RANKED

#: From here on, float32 skips integers.
EXACT_FLOAT32 = 2**24


class Source(NamedTuple):
    """A tensor of shape (n_rows, 1) that holds one column, as strings or as float64."""

    name: str
    is_text: bool


def is_text(schema: Schema, j: int) -> bool:
    """Whether a column has levels that float64 cannot hold as they are."""
    levels = schema.levels(j) or ()
    return schema.kind(j) == "ignored" or any(
        isinstance(level, str) or float(level) != level for level in levels
    )


def encode_matrix(graph: Graph, schema: Schema, X: str) -> str:
    """Code the numeric levels in a float64 matrix. Text is there as positions already."""
    coded, codes = [], []
    for j, encoding in schema.encodings.items():
        if encoding.null_code is not None:
            positions = take_column(graph, X, j)
            null = np.array(float(encoding.null_code))
            codes.append(graph.add("Where", graph.add("IsNaN", positions), null, positions))
        elif encoding.levels and not is_text(schema, j):
            codes.append(_code_numbers(graph, schema, j, take_column(graph, X, j)))
        else:
            continue
        coded.append(j)
    if not coded:
        return X
    order = np.arange(schema.n_features)
    order[coded] = schema.n_features + np.arange(len(coded))
    return graph.add("Gather", graph.add("Concat", X, *codes, axis=1), order, axis=1)


def encode_columns(graph: Graph, schema: Schema, sources: Sequence[Source]) -> str:
    """Join the columns in a float64 matrix of numbers and codes."""
    parts = []
    for j, source in enumerate(sources):
        if source.is_text:
            parts.append(_code_text(graph, schema, j, source.name))
        elif schema.levels(j):
            parts.append(_code_numbers(graph, schema, j, source.name))
        else:
            parts.append(source.name)
    return graph.add("Concat", *parts, axis=1)


def take_column(graph: Graph, X: str, j: int) -> str:
    return graph.add("Gather", X, np.array([j], np.int64), axis=1)


def _unseen(schema: Schema, j: int) -> float:
    return float(UNSEEN) if schema.kind(j) == "category" else np.nan


def _code_text(graph: Graph, schema: Schema, j: int, source: str) -> str:
    """A graph can only look text up, so it lists the usual spellings with their codes."""
    levels = schema.levels(j) or ()
    texts = [*map(str, levels), *sorted(MISSING_MARKS), "NaN", "NaT"]
    keys = list({form: None for s in texts for form in (s, s.lower(), s.upper(), s.title())})
    codes = schema.encodings[j].look_up([*keys]) if levels else np.full(len(keys), np.nan)
    encoded = [key.encode(errors="backslashreplace") for key in keys]
    graph.reserve(sum(map(len, encoded)) + 8 * len(keys))
    arrays = {"keys_strings": np.array(encoded, object), "values_floats": codes.astype(np.float32)}
    result = graph.add_ml("LabelEncoder", source, arrays, default_float=_unseen(schema, j))
    return graph.cast(result, np.float64)


def _code_numbers(graph: Graph, schema: Schema, j: int, source: str) -> str:
    levels = np.array(schema.levels(j), np.float64)
    codes = np.arange(len(levels), dtype=np.float32)
    # As in `predict`, a level is still found after a passage through float32.
    if abs(levels).max() < EXACT_FLOAT32 and len(set(levels.astype(np.float32))) == len(levels):
        narrow = {"keys_floats": levels.astype(np.float32), "values_floats": codes}
        keys = graph.cast(source, np.float32)
        result = graph.add_ml("LabelEncoder", keys, narrow, default_float=_unseen(schema, j))
        result = graph.cast(result, np.float64)
    elif graph.ml_opset >= 4:
        wide = {
            "keys_tensor": levels,
            "values_tensor": codes.astype(np.float64),
            "default_tensor": np.array([_unseen(schema, j)]),
        }
        result = graph.add_ml("LabelEncoder", source, wide)
    else:
        raise ValueError(f"skl2onnx cannot tell the levels of {schema.name(j)!r} apart in float32.")
    return graph.add("Where", graph.add("IsNaN", source), source, result)


def append_ranks(
    graph: Graph, schema: Schema, trees: Sequence[Tree], table: str
) -> tuple[list[Tree], str]:
    """Add a column for each of the trees' tables of ranks, and make thresholds of their tests."""
    tests = [_rank_tests(tree) for tree in trees]
    tables: dict[int, list[NDArray]] = {}
    for _, _, _, own_tables in tests:
        for feature, ranks in own_tables:
            tables.setdefault(feature, []).append(ranks)
    if not tables:
        return list(trees), table

    parts, next_column, width = [table], {}, schema.n_features
    for j, ranks_by_table in tables.items():
        parts.append(_look_up_ranks(graph, take_column(graph, table, j), ranks_by_table))
        next_column[j], width = width, width + len(ranks_by_table)

    plain = []
    for tree, (is_ranked, cuts, table_of_test, own_tables) in zip(trees, tests, strict=True):
        columns, unseen = np.zeros((2, len(own_tables)), np.intp)
        for i, (feature, ranks) in enumerate(own_tables):
            columns[i], unseen[i] = next_column[feature], ranks[-1]
            next_column[feature] += 1
        is_listed = np.repeat(~is_ranked, tree.rules["n_levels"])
        rules = tree.rules.copy()
        rules["feature"][is_ranked] = columns[table_of_test]
        rules["threshold"][is_ranked] = cuts
        rules["n_levels"][is_ranked] = 0
        rules["flags"][is_ranked] ^= np.uint8(RANKED) | np.uint8(REVERSED) * (
            unseen[table_of_test] <= cuts
        )
        levels = tree.levels[: len(is_listed)][is_listed]
        plain.append(replace(tree, n_features=width, rules=rules, levels=levels))
    return plain, graph.add("Concat", *parts, axis=1)


def _rank_tests(tree: Tree) -> tuple[NDArray, NDArray, NDArray, list[tuple[int, NDArray]]]:
    """Which rules are ranked, their cuts, and their positions in a list of (feature, ranks)."""
    is_ranked = tree.rules["flags"] & RANKED != 0
    offsets = np.cumsum(tree.rules["n_levels"], dtype=np.intp)[is_ranked] - N_ENTRIES
    cuts, sizes, low, high = tree.levels[offsets + np.arange(N_ENTRIES)[:, None]].astype(np.intp)
    places = np.c_[tree.rules["feature"][is_ranked], offsets + low + (high << 16), sizes + 1]
    distinct, positions = np.unique(places, axis=0, return_inverse=True)
    tables = [(j, tree.levels[start : start + size]) for j, start, size in distinct.tolist()]
    return is_ranked, cuts, positions.ravel(), tables


def _look_up_ranks(graph: Graph, codes: str, tables: list[NDArray]) -> str:
    """Each table ends with the rank of unseen levels, which is also that of levels added since."""
    n_levels = max(map(len, tables)) - 1
    ranks = np.full((n_levels + 2, len(tables)), np.nan, np.float32)
    for column, table in zip(ranks.T, tables, strict=True):
        column[:-1] = np.pad(table, (0, n_levels + 1 - len(table)), "edge")
    unseen, missing = np.array(float(n_levels)), np.array(n_levels + 1.0)
    rows = graph.add("Where", graph.add("Less", codes, np.array(0.0)), unseen, codes)
    rows = graph.add("Where", graph.add("IsNaN", codes), missing, graph.add("Min", rows, unseen))
    return graph.cast(graph.add("GatherND", ranks, graph.cast(rows, np.int64)), np.float64)
