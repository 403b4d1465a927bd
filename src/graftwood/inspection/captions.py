"""What a node predicts, in words and as a colour, for each kind of leaf."""

import colorsys
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble import FittedTree
from graftwood.estimators.fitted import Fitted
from graftwood.inspection.wording import Wording, printable, spread_of
from graftwood.leaves.base import ShownNode, node_ranges

WHITE = "#ffffff"
# Light enough for black text. The first ones stay distinct with the common colour blindnesses.
PALETTE = ("#74b3e3", "#f5a95c", "#6cc7a5", "#dc9cc4", "#e6d85c", "#a9a0e0", "#ee8a80", "#b5b5b5")

MAX_SHARES, N_LIKELIEST = 4, 3


class Caption(NamedTuple):
    headlines: list[str]  # the prediction
    details: list[str]
    colour: str  # after the first output
    curve: Callable[[], NDArray | None] = lambda: None  # called only if it is to be drawn


def class_labels(state: Fitted, class_names: Sequence | bool | None) -> list[list[str]]:
    """The text for each class of each output."""
    classes: Sequence = state.classes or ()
    if classes and class_names is not None and not isinstance(class_names, bool):
        given: Sequence = [class_names] if len(classes) == 1 else class_names
        if [np.shape(names) for names in given] != [labels.shape for labels in classes]:
            counts = " and ".join(str(len(labels)) for labels in classes)
            raise ValueError(f"class_names must have a name for each of the {counts} classes.")
        classes = given
    return [[printable(label) for label in labels] for labels in classes]


def class_colours(state: Fitted, given: Sequence | None) -> list[str]:
    """A colour for each class of the first output. `given` has matplotlib's names for them."""
    n_classes = len(state.classes[0]) if state.classes else 0
    if given is None:
        return list(map(_class_colour, range(n_classes)))
    from matplotlib.colors import to_hex

    if not state.leaf.stores_class_shares:
        raise ValueError("fill_colors is for a tree that predicts classes.")
    if isinstance(given, str) or len(given) != n_classes:
        raise ValueError(f"fill_colors must have a colour for each of the {n_classes} classes.")
    return list(map(to_hex, given))


def _class_colour(index: int) -> str:
    if index < len(PALETTE):
        return PALETTE[index]
    hue = index * 0.618034 % 1  # the golden ratio keeps any run of hues apart
    return _hex(colorsys.hls_to_rgb(hue, 0.66 + 0.06 * (index % 3), 0.6))


def captions(
    state: Fitted, nodes: list[int], wording: Wording, labels: list[list[str]], palette: list[str]
) -> list[Caption]:
    tree, leaf = state.ensemble.trees[0], state.leaf
    values = tree.value[nodes]
    if leaf.stores_class_shares:
        # A split's shares are averaged from its leaves', whose rounding must not break a tie.
        values = np.where(tree.is_split[nodes, None, None], values.round(12), values)
        return [_classes(shares, labels, palette, wording) for shares in values]

    spreads = [spread_of(column) for column in values[:, :, 0].T]
    rows_in = _node_rows(state.ensemble.fitted_trees[0])
    colours = _colours(np.array([leaf.shade(value) for value in values], float))
    result = []
    for node, value, colour in zip(nodes, values, colours, strict=True):
        is_leaf, rows = not tree.is_split[node], partial(rows_in, node)
        shown = ShownNode(value, is_leaf, state.extras, wording, rows, spreads)
        lines = list(map(printable, leaf.caption(shown)))
        result.append(Caption(lines, [], colour, partial(leaf.curve, shown)))
    return result


def _node_rows(fitted_tree: FittedTree) -> Callable[[int], tuple[NDArray, NDArray]]:
    """A function for the indices and weights of the rows that filled a node."""

    @cache
    def by_leaf() -> tuple[NDArray, NDArray, NDArray]:
        is_split, n_leaves = fitted_tree.tree.is_split, fitted_tree.tree.n_leaves
        weights = fitted_tree.sampler.sample(fitted_tree.seed).filling
        rows = np.flatnonzero(weights)[np.argsort(fitted_tree.leaves, kind="stable")]
        sizes = np.bincount(fitted_tree.leaves.astype(np.intp), minlength=n_leaves)
        return rows, weights[rows], node_ranges(is_split, sizes.astype(np.int32))

    def rows_in(node: int) -> tuple[NDArray, NDArray]:
        rows, weights, ranges = by_leaf()
        span = slice(*ranges[:, node])
        return rows[span], weights[span]

    return rows_in


def _colours(shades: NDArray) -> list[str]:
    known = shades[np.isfinite(shades)]
    if not len(known):
        return [WHITE] * len(shades)
    strengths = (shades / 2 - known.min() / 2) / (spread_of(known) or np.inf)
    return [_tint(PALETTE[0], each) if np.isfinite(each) else WHITE for each in strengths]


def _classes(
    values: NDArray, labels: list[list[str]], palette: list[str], wording: Wording
) -> Caption:
    headlines, details = [], []
    decimals = 2 if wording.precision <= 3 else wording.precision
    for shares, names in zip(values, labels, strict=True):
        headlines.append(names[shares.argmax()])
        if len(names) <= MAX_SHARES:
            details.append("  ".join(f"{share:.{decimals}f}" for share in shares[: len(names)]))
        else:
            likeliest = [k for k in np.argsort(-shares, kind="stable")[:N_LIKELIEST] if shares[k]]
            details += [f"{names[k]}: {shares[k]:.{decimals}f}" for k in likeliest]
    chance = 1 / max(len(labels[0]), 2)
    strength = (values[0].max() - chance) / (1 - chance)
    colour = _tint(palette[values[0].argmax()], strength)
    return Caption(["; ".join(headlines)], details, colour)


def _tint(colour: str, strength: float) -> str:
    """Mix with white; even the weakest keeps a trace of the hue."""
    full = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255
    return _hex(1 - (1 - full) * (0.15 + 0.85 * np.clip(strength, 0, 1)))


def _hex(channels: Sequence[float] | NDArray) -> str:
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
