"""What a node predicts, in words and as a colour, for each kind of leaf."""

import colorsys
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.estimators.fitted import Fitted
from graftwood.inspection.wording import Wording, printable, spread_of
from graftwood.leaves import Custom, Distribution, Polynomial

WHITE = "#ffffff"
# Light enough for black text. The first ones stay distinct with the common colour blindnesses.
PALETTE = ("#74b3e3", "#f5a95c", "#6cc7a5", "#dc9cc4", "#e6d85c", "#a9a0e0", "#ee8a80", "#b5b5b5")

MAX_SHARES, N_LIKELIEST, MAX_STORED = 4, 3, 6


class Caption(NamedTuple):
    headlines: list[str]  # the prediction
    details: list[str]
    colour: str  # after the first output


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


def class_colour(index: int) -> str:
    if index < len(PALETTE):
        return PALETTE[index]
    hue = index * 0.618034 % 1  # the golden ratio keeps any run of hues apart
    return _hex(colorsys.hls_to_rgb(hue, 0.66 + 0.06 * (index % 3), 0.6))


def captions(
    state: Fitted, nodes: list[int], wording: Wording, labels: list[list[str]]
) -> list[Caption]:
    tree, leaf = state.ensemble.trees[0], state.leaf
    values = tree.value[nodes]
    if labels:
        # A split's shares are averaged from its leaves', whose rounding must not break a tie.
        values = np.where(tree.is_split[nodes, None, None], values.round(12), values)
        return [_classes(shares, labels, wording) for shares in values]

    spreads = [spread_of(column) for column in values[:, :, 0].T]
    if isinstance(leaf, Custom):  # only the leaves' numbers have a meaning, and it is the user's
        return [
            Caption([] if is_split else [_stored(each, wording) for each in value], [], WHITE)
            for value, is_split in zip(values, tree.is_split[nodes], strict=True)
        ]

    def headline(stored: NDArray, spread: float) -> str:
        if isinstance(leaf, Polynomial):
            return _formula(leaf, stored, spread, wording)
        # A quantile tree stores the mean, which is not what it predicts.
        return "mean " * isinstance(leaf, Distribution) + wording.number(stored[0], spread)

    heights = values[:, 0, 0] / 2
    strengths = (heights - heights.min()) / (spreads[0] or np.inf)
    return [
        Caption(list(map(headline, value, spreads)), [], _tint(PALETTE[0], strength))
        for value, strength in zip(values, strengths, strict=True)
    ]


def _classes(values: NDArray, labels: list[list[str]], wording: Wording) -> Caption:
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
    colour = _tint(class_colour(int(values[0].argmax())), strength)
    return Caption(["; ".join(headlines)], details, colour)


def _stored(values: NDArray, wording: Wording) -> str:
    more = [wording.symbol("…")] if len(values) > MAX_STORED else []
    return ", ".join([*map(wording.number, values[:MAX_STORED]), *more])


def _formula(leaf: Polynomial, stored: NDArray, spread: float, wording: Wording) -> str:
    """Far from x = 0, rounded coefficients would cancel; so expand about a round number nearby."""
    minus, x = wording.symbol("−"), wording.name(leaf.feature)
    centre, scale = stored[leaf.degree + 1 : leaf.degree + 3].tolist()
    origin = 0.0
    if abs(centre) > 10 * scale:
        origin = round(centre, -math.floor(math.log10(scale)))
        x = f"({x} {minus if origin > 0 else '+'} {abs(origin):.16g})"
    shifted = stored.copy()
    shifted[leaf.degree + 1] -= origin
    terms = leaf.coefficients(shifted)

    sizes = np.abs(terms)
    for k in range(1, len(terms)):  # a factor at a time, since a power of x could overflow
        sizes[k:] *= abs(centre - origin) + scale
    terms[sizes < 1e-13 * sizes.max()] = 0  # rounding error
    text = wording.number(terms[0], spread) if terms[0] or not terms.any() else ""
    for term, power in zip(terms[1:], (x, x + wording.symbol("²")), strict=False):
        if term:
            sign = f" {minus if term < 0 else '+'} " if text else minus * bool(term < 0)
            text += f"{sign}{wording.number(abs(term))}{wording.symbol('·')}{power}"
    return text


def _tint(colour: str, strength: float) -> str:
    """Mix with white; even the weakest keeps a trace of the hue."""
    full = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255
    return _hex(1 - (1 - full) * (0.15 + 0.85 * np.clip(strength, 0, 1)))


def _hex(channels: Sequence[float] | NDArray) -> str:
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
