"""A tree as indented text."""

from collections.abc import Sequence
from typing import Any

from graftwood.estimators import checks
from graftwood.inspection.outline import Node, Split, outline
from graftwood.inspection.wording import counted


def export_text(
    decision_tree: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
    show_missing: bool = True,
) -> str:
    """Write a tree's rules as text, with a line for each branch and each leaf.

    Parameters
    ----------
    decision_tree : estimator
        A fitted tree, or one of a forest's `estimators_`.
    feature_names, class_names : sequence of str, optional
        In place of the training table's column names, and of `classes_`.
    max_depth : int or None, default=10
        How many levels of splits to show. None shows all.
    spacing : int, default=3
        The indentation of each level.
    decimals : int, default=2
        Numbers get more digits than this where they are small, or would look alike.
    show_weights : bool, default=False
        Add the weight of each leaf's rows.
    show_missing : bool, default=True
        Say which branch missing values take, and list surrogate splits.

    Returns
    -------
    str

    Examples
    --------
    >>> from graftwood import DecisionTreeRegressor, export_text
    >>> tree = DecisionTreeRegressor().fit([[0], [1]], [2, 5])
    >>> print(export_text(tree, feature_names=["dose"], show_missing=False), end="")
    |--- dose <= 0.5
    |   |--- value: 2  1 row (50%)
    |--- dose > 0.5
    |   |--- value: 5  1 row (50%)
    """
    spacing = checks.integer("spacing", spacing, 1)
    tree = outline(
        decision_tree,
        max_depth=max_depth,
        feature_names=feature_names,
        class_names=class_names,
        precision=checks.integer("decimals", decimals, 0),
        weights=show_weights,
        is_ascii=True,
    )
    lines = []
    branches: dict[int, str] = {}  # the condition that leads to each node

    def write(depth: int, text: str) -> None:
        lines.append(("|" + " " * spacing) * depth + f"|{'-' * spacing} {text}\n")

    for number, node in tree.nodes.items():
        if number:
            write(node.depth - 1, branches.pop(number))
        if node.split is None:
            write(node.depth, _ending(node, "class" if tree.classes else "value"))
        else:
            texts = _with_missing(node.split) if show_missing else node.split.conditions
            branches.update(zip(node.split.children, texts, strict=True))
    return "".join(lines)


def _with_missing(split: Split) -> list[str]:
    texts = list(split.conditions)
    if split.surrogates:
        stand_ins = ", else ".join(condition for _, condition in split.surrogates)
        texts[0] += f" (if missing: {stand_ins}, else {'no' if split.missing_side else 'yes'})"
    elif split.missing_side is not None:
        texts[split.missing_side] += " or missing"
    return texts


def _ending(node: Node, kind: str) -> str:
    headlines, details = node.caption.headlines, node.caption.details
    parts = [f"{kind}: {'; '.join(headlines)}"] if headlines else []
    if details:
        parts.append(f"[{'; '.join(details)}]")
    parts.append(", ".join(node.facts))
    if node.n_hidden_leaves:
        parts.append(f"... truncated branch of {counted(node.n_hidden_leaves, 'leaf', 'leaves')}")
    return "  ".join(parts)
