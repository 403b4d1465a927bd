"""A tree as a matplotlib picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from graftwood.estimators import checks
from graftwood.inspection.boxes import MAX_LEVELS
from graftwood.inspection.outline import outline

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | Literal["auto"] | None = "auto",
    feature_names: Sequence[str] | None = None,
    class_names: Sequence | bool | None = None,
    label: Literal["all", "root", "none"] = "all",
    filled: bool = True,
    impurity: bool = False,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = True,
    precision: int = 3,
    ax: "Axes | None" = None,
    fontsize: float | None = None,
    fill_colors: Sequence | None = None,
) -> "Axes":
    """Draw a tree. Rows that meet the condition under a box go left.

    Parameters
    ----------
    decision_tree : estimator
        A fitted tree, or one of a forest's `estimators_`.
    max_depth : int, "auto" or None, default="auto"
        How many levels of splits to show. "auto" shows as many as stay readable; None shows all.
    feature_names, class_names : sequence of str, optional
        In place of the training table's column names, and of `classes_`.
    label : {"all", "root", "none"}, default="all"
        Which nodes have words such as "rows" beside their numbers.
    filled : bool, default=True
        Colour the nodes by their prediction.
    impurity, node_ids : bool, default=False
        Add each node's impurity, or its number in `tree_`.
    proportion : bool, default=False
        Give only each node's share of the rows, without their count.
    rounded : bool, default=True
        Round the corners of the boxes.
    precision : int, default=3
        The decimals of thresholds, and the significant digits of predictions. Numbers get more
        where they would look alike.
    ax : matplotlib Axes, optional
        By default, the current axes; if no figure is open, a new one of the size the tree needs.
    fontsize : float, optional
        In points. Text is smaller than this where the tree would not fit the axes.
    fill_colors : sequence of matplotlib colours, optional
        One for each class. Light ones keep the text readable.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from graftwood import DecisionTreeRegressor, plot_tree
    >>> tree = DecisionTreeRegressor().fit([[0], [1]], [2, 5])
    >>> ax = plot_tree(tree, feature_names=["dose"])
    """
    from graftwood.inspection.drawing import Drawing

    tree = outline(
        decision_tree,
        max_depth=max_depth,
        feature_names=feature_names,
        class_names=class_names,
        precision=precision,
        label=label,
        impurity=impurity,
        node_ids=node_ids,
        proportion=proportion,
        max_levels=MAX_LEVELS,
        fill_colors=fill_colors,
    )
    if fontsize is not None:
        checks.number("fontsize", fontsize, 0, ends="()")
    return Drawing(tree, filled, rounded).draw(ax, fontsize)
