"""Columns with many levels, which a tree searches as numbers: the levels' ranks in some orders.

Among many levels, some subset fits any noise. So each tree first orders the levels by their shrunk
mean response in its own sample, as target encoding does. A training row takes the rank that its
level has without the row's own fold, so a split gains only what would hold for new rows, and a
column of IDs is constant.
"""

from graftwood.growth.levels.numbering import renumber_levels
from graftwood.growth.levels.ordered_table import MAX_EXACT_LEVELS, OrderedTable, order_levels

__all__ = ["MAX_EXACT_LEVELS", "OrderedTable", "order_levels", "renumber_levels"]
