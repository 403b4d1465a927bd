"""Place the nodes of a tree side by side, as close as their widths allow."""

import numpy as np
from numpy.typing import NDArray


def centres(
    widths: dict[int, float], children: dict[int, tuple[int, int]], gap: float
) -> dict[int, float]:
    """The horizontal centre of each node, the root's being 0. `widths` is in preorder.

    A subtree's contour is its left and right edge at each depth. Two siblings move together
    until their contours are `gap` apart somewhere, and their parent is centred above them.
    """
    contours: dict[int, NDArray[np.float64]] = {}
    offsets = {}
    for node in reversed(widths):
        below = np.empty((0, 2))
        if node in children:
            left, right = (contours.pop(child) for child in children[node])
            shared = min(len(left), len(right))
            offsets[node] = (np.max(left[:shared, 1] - right[:shared, 0]) + gap) / 2
            left, right = left - offsets[node], right + offsets[node]
            both = np.column_stack([left[:shared, 0], right[:shared, 1]])
            below = np.concatenate([both, left[shared:], right[shared:]])
        contours[node] = np.concatenate([[[-widths[node] / 2, widths[node] / 2]], below])

    result = {0: 0.0}
    for node in widths:
        if node in children:
            first, second = children[node]
            result[first], result[second] = result[node] + np.array([-1, 1]) * offsets[node]
    return result
