"""A tree's leaves as a table of rules."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.estimators import checks
from graftwood.estimators.access import fitted_state
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.table import Table
from graftwood.inspection.outline import Outline, outline
from graftwood.inspection.wording import printable
from graftwood.tree import REVERSED, Tree


class Condition(NamedTuple):
    feature: int
    text: str
    passed: frozenset[int]  # the codes of the levels, with -1 for unseen ones; or a side, 0 or 1
    admits_missing: bool


def export_rules(
    decision_tree: Any, *, feature_names: Sequence[str] | None = None, decimals: int = 2
) -> Table:
    """List a tree's leaves, each with the conditions that lead to it and its prediction.

    A condition that a later one implies is left out.

    Parameters
    ----------
    decision_tree : estimator
        A fitted tree.
    feature_names : sequence of str, optional
        In place of the training table's column names.
    decimals : int, default=2
        Thresholds get more digits than this where they are small, or would look alike.

    Returns
    -------
    Table
        A dict of columns that prints as a table, and that `pandas.DataFrame` takes. `node` is what
        `apply` returns. `n_rows` counts the training rows. After `prediction` come the classes'
        probabilities, if there are any. `or_missing` names the columns whose conditions in `rule`
        a missing value meets too; it leaves out splits that have surrogates.

    Examples
    --------
    >>> from graftwood import DecisionTreeRegressor, export_rules
    >>> tree = DecisionTreeRegressor().fit([[1], [2], [4], [6]], [0, 0, 5, 9])
    >>> export_rules(tree, feature_names=["age"])
    node  n_rows  prediction  rule                 or_missing
       1       2           0  age ≤ 3...
       3       1           5  age > 3 and age ≤ 5...
       4       1           9  age > 5...
    """
    snapshot = copy(decision_tree)
    shown = outline(
        snapshot,
        max_depth=None,
        feature_names=feature_names,
        class_names=None,
        precision=checks.integer("decimals", decimals, 0),
    )
    state = fitted_state(snapshot)
    tree = state.ensemble.trees[0]
    rules, or_missing = [], []
    for path in _paths(tree, shown, state.schema.n_levels):
        rules.append(" and ".join(each.text for each in path) or "always")
        features = dict.fromkeys(each.feature for each in path if each.admits_missing)
        names = (
            state.schema.name(j) if feature_names is None else feature_names[j] for j in features
        )
        or_missing.append(", ".join(map(printable, names)))
    return Table(
        node=tree.leaf_nodes,
        n_rows=tree.leaf_sizes,
        **_predictions(state, shown),
        rule=np.array(rules, object),
        or_missing=np.array(or_missing, object),
    )


def _paths(tree: Tree, shown: Outline, n_levels: NDArray) -> Iterator[list[Condition]]:
    """The conditions of each leaf, in order."""
    pending: dict[int, list[Condition]] = {0: []}
    for number, node in shown.nodes.items():
        path = pending.pop(number)
        if node.split is None:
            yield path
            continue
        rule, feature = tree.node_rules[number], int(tree.feature[number])
        sides = [frozenset([0]), frozenset([1])]
        if tree.rules["n_levels"][rule]:
            listed = frozenset(tree.rule_levels(rule).tolist())
            sides = [listed, frozenset(range(-1, n_levels[feature])) - listed]
            sides = sides[::-1] if tree.rules["flags"][rule] & REVERSED else sides
        elif tree.threshold[number] == np.inf:  # present on the left, and missing on the right
            sides = [frozenset(range(-1, max(2, n_levels[feature]))), frozenset()]
        admitted = all(each.admits_missing for each in path if each.feature == feature)
        for side, (child, passed) in enumerate(zip(node.split.children, sides, strict=True)):
            takes_missing = side != tree.missing_go_to_left[number] and not node.split.surrogates
            admits = admitted and takes_missing and bool(passed)
            pending[child] = [
                each._replace(admits_missing=admits) if each.feature == feature else each
                for each in path
                if each.feature != feature or not passed <= each.passed
            ] + [Condition(feature, node.split.conditions[side], passed, admits)]


def _predictions(state: Fitted, shown: Outline) -> dict[str, NDArray]:
    tree = state.ensemble.trees[0]
    if tree.n_outputs > 1 or not state.leaf.is_constant:
        captions = (shown.nodes[node].caption for node in tree.leaf_nodes)
        return {"prediction": np.array(["; ".join(each.headlines) for each in captions], object)}
    values = tree.leaf_values[:, 0]
    if state.classes is None:
        return {"prediction": values[:, 0]}
    shares = {f"P({label})": column for label, column in zip(shown.classes, values.T, strict=True)}
    return {"prediction": state.classes[0][values.argmax(axis=1)]} | shares
