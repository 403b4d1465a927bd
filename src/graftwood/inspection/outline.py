"""The part of a tree that is shown, in words. Plots, text and Graphviz only arrange it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graftwood.estimators import checks
from graftwood.estimators.access import fitted_state
from graftwood.estimators.base_forest import Forest
from graftwood.estimators.fitted import Fitted
from graftwood.inspection.captions import Caption, captions, class_colours, class_labels
from graftwood.inspection.wording import Wording, counted, percentage
from graftwood.tree import Tree, topology

# max_depth="auto" shows as many levels as stay within these.
AUTO_MAX_ENDS, AUTO_MAX_DEPTH = 16, 7


class Split(NamedTuple):
    children: tuple[int, int]
    conditions: tuple[str, str]
    missing_side: int | None  # None if the condition itself is about missing values
    surrogates: list[tuple[str, str]]  # the name of each, and its condition for going left


@dataclass(frozen=True)
class Node:
    depth: int
    caption: Caption
    facts: list[str]  # its size, and whatever else was asked for
    split: Split | None
    n_hidden_leaves: int  # below a node at which the tree is cut


@dataclass(frozen=True)
class Outline:
    nodes: dict[int, Node]  # by node number, in preorder
    classes: list[str]  # of the first output
    palette: list[str]  # their colours


def outline(
    model: Any,
    *,
    max_depth: int | str | None,
    feature_names: Sequence[str] | None,
    class_names: Sequence | bool | None,
    precision: int,
    label: str = "all",
    impurity: bool = False,
    node_ids: bool = False,
    proportion: bool = False,
    weights: bool = False,
    is_ascii: bool = False,
    max_levels: int | None = None,
    fill_colors: Sequence | None = None,
) -> Outline:
    state = _single_tree(model)
    tree = state.ensemble.trees[0]
    if feature_names is not None and np.shape(feature_names) != (tree.n_features,):
        raise ValueError(f"feature_names must have a name for each of {tree.n_features} features.")
    names = None if feature_names is None else list(feature_names)
    precision = min(checks.integer("precision", precision, 0), 17)
    checks.option("label", label, ("all", "root", "none"))
    wording = Wording(state.schema, names, precision, is_ascii, max_levels)
    labels, palette = class_labels(state, class_names), class_colours(state, fill_colors)

    last_depth = _last_depth(tree, max_depth)
    shown = np.flatnonzero(tree.node_depths <= last_depth).tolist()
    splits = _splits(tree, np.flatnonzero(tree.is_split & (tree.node_depths < last_depth)), wording)
    n_leaves = topology.subtree_sums(tree.is_split, np.ones(tree.n_leaves))

    has_impurity = impurity and not math.isnan(tree.impurity[0])  # a split score has none

    def facts(node: int) -> list[str]:
        has_words = label == "all" or (label == "root" and node == 0)
        n_rows = tree.n_node_samples[node]
        size = percentage(n_rows / tree.n_node_samples[0])
        if not proportion:
            size = f"{counted(n_rows, 'row', 'rows') if has_words else n_rows} ({size})"
        extras = {
            "weight": weights and wording.number(tree.weighted_n_node_samples[node]),
            "impurity": has_impurity and wording.number(tree.impurity[node]),
            "node": node_ids and f"#{node}",
        }
        return [size] + [f"{k} {v}" if has_words else str(v) for k, v in extras.items() if v]

    nodes = {}
    for node, caption in zip(shown, captions(state, shown, wording, labels, palette), strict=True):
        n_hidden = int(n_leaves[node]) if tree.is_split[node] and node not in splits else 0
        depth = int(tree.node_depths[node])
        nodes[node] = Node(depth, caption, facts(node), splits.get(node), n_hidden)
    return Outline(nodes, labels[0] if state.leaf.stores_class_shares else [], palette)


def _single_tree(model: Any) -> Fitted:
    state = fitted_state(model)
    if isinstance(model, Forest):
        raise TypeError("This shows one tree, not a forest. Pass one of its `estimators_`.")
    return state


def _last_depth(tree: Tree, max_depth: int | str | None) -> int:
    if max_depth is None:
        return tree.max_depth
    if max_depth != "auto":
        return checks.integer("max_depth", max_depth, 0, ', "auto" or None')
    n_ends = 1 + np.cumsum(np.bincount(tree.node_depths[tree.is_split]))
    return min(int(np.count_nonzero(n_ends <= AUTO_MAX_ENDS)), AUTO_MAX_DEPTH)


def _splits(tree: Tree, nodes: np.ndarray, wording: Wording) -> dict[int, Split]:
    thresholds = defaultdict(list)
    for feature, threshold in zip(tree.feature[nodes], tree.threshold[nodes], strict=True):
        if math.isfinite(threshold):
            thresholds[feature].append(float(threshold))
    digits = {feature: wording.threshold_digits(each) for feature, each in thresholds.items()}

    def conditions(index: int) -> tuple[str, str]:
        extra_digits = digits.get(tree.rules["feature"][index], wording.precision)
        return wording.conditions(tree, index, extra_digits)

    splits = {}
    for node, first in zip(nodes.tolist(), tree.node_rules[nodes].tolist(), strict=True):
        others = range(first + 1, first + 1 + int(tree.rules["n_surrogates"][first]))
        is_explicit = tree.threshold[node] == math.inf and not others
        splits[node] = Split(
            (node + 1, int(tree.children_right[node])),
            conditions(first),
            None if is_explicit else 1 - int(tree.missing_go_to_left[node]),
            [(wording.name(tree.rules["feature"][i]), conditions(i)[0]) for i in others],
        )
    return splits
