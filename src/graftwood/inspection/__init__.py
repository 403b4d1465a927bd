"""Look at fitted models: pictures, text and importances."""

from graftwood.inspection.dot import export_graphviz
from graftwood.inspection.importance import oob_permutation_importance
from graftwood.inspection.plot import plot_tree
from graftwood.inspection.pruning import plot_pruning
from graftwood.inspection.rules import export_rules
from graftwood.inspection.text import export_text

__all__ = [
    "export_graphviz",
    "export_rules",
    "export_text",
    "oob_permutation_importance",
    "plot_pruning",
    "plot_tree",
]
