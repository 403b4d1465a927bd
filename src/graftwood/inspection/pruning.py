"""A picture of the cross-validated error against the size of the tree."""

from typing import TYPE_CHECKING, Any

from graftwood.estimators.access import fitted_state
from graftwood.estimators.tree_pruning import pruning_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_pruning(decision_tree: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a tree's `pruning_table_`, as rpart's `plotcp` does.

    The dashed line is one standard error above the least error. The smallest tree under it is the
    one that was chosen.

    Parameters
    ----------
    decision_tree : estimator
        A tree that was fitted with `ccp_alpha="cv"`.
    ax : matplotlib Axes, optional
        By default, the current axes.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_diabetes
    >>> from graftwood import DecisionTreeRegressor, plot_pruning
    >>> tree = DecisionTreeRegressor(ccp_alpha="cv").fit(*load_diabetes(return_X_y=True))
    >>> ax = plot_pruning(tree, ax=Figure().subplots())
    """
    import matplotlib.pyplot as plt

    state = fitted_state(decision_tree)
    try:
        table = pruning_table(state)
    except AttributeError as error:
        raise ValueError(str(error)) from None
    sizes, errors, spreads = table.n_leaves, table.cv_error, table.cv_std_error
    best, chosen = errors.argmin(), table.chosen
    ax = plt.gca() if ax is None else ax
    ax.errorbar(sizes, errors, spreads, marker="o", markersize=3, linewidth=1, elinewidth=0.5)
    ax.axhline(errors[best] + spreads[best], color="0.4", linestyle="--", linewidth=1)
    label = f"chosen: {sizes[chosen]:,} leaves, ccp_alpha = {table.ccp_alpha[chosen]:.3g}"
    ax.plot(sizes[chosen], errors[chosen], "o", color="C3", zorder=3, label=label)
    ax.set(xscale="log", xlabel="leaves", ylabel="cross-validated error")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    ax.legend()
    return ax
