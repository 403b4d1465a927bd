"""Draw an outline with matplotlib, which importing this module loads.

Everything is measured in data units, in which the font is FONT_SIZE high. Text follows the scale
of the axes, so nothing overlaps however the figure is resized or zoomed.
"""

from collections import defaultdict
from functools import cache
from itertools import accumulate
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import BoxStyle, Circle, FancyBboxPatch, Patch, Rectangle
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from graftwood.inspection.boxes import Line, lines_below, lines_inside
from graftwood.inspection.captions import MAX_SHARES, WHITE
from graftwood.inspection.layout import centres
from graftwood.inspection.outline import Outline, Split

FONT_SIZE, MAX_AUTO_FONT_SIZE = 10, 14
LINE_HEIGHT, PADDING, GAP, BRANCH_HEIGHT, DOT_RADIUS = 13, 5, 9, 30, 2.6
PANEL_WIDTH, PANEL_HEIGHT = 64, 34  # of the frame around a leaf's curve
POINTS_PER_INCH, MAX_INCHES = 72, 40
INK, FAINT_INK, BRANCH_INK = "#111111", "#444444", "#808080"


class ScaledText(Text):
    def draw(self, renderer: Any) -> None:
        size = FONT_SIZE * self.get_transform().get_matrix()[0, 0] / renderer.points_to_pixels(1)
        if size >= 1:  # matplotlib would enlarge anything smaller
            self.get_fontproperties().set_size(size)
            super().draw(renderer)


class Drawing:
    def __init__(self, tree: Outline, filled: bool, rounded: bool) -> None:
        self.tree, self.filled, self.rounded = tree, filled, rounded
        self.line_width = cache(_line_width)
        self.texts: list[tuple[float, float, Line]] = []  # each at the middle of its top edge
        self.shapes: list[Patch] = []
        self.branches: list[list[tuple[float, float]]] = []
        self.curves: list[np.ndarray] = []
        self.left, self.right, self.bottom = 0.0, 0.0, 0.0
        self._add_nodes()
        self._add_key()

    def draw(self, ax: Axes | None, fontsize: float | None) -> Axes:
        width, height = self.right - self.left + 2 * GAP, self.bottom + 2 * GAP
        if ax is None and not plt.get_fignums():
            inches = (fontsize or FONT_SIZE) / FONT_SIZE / POINTS_PER_INCH
            inches = min(inches, MAX_INCHES / max(width, height))
            size = max(width * inches, 1), max(height * inches, 1)
            ax = plt.figure(figsize=size, layout="none").add_axes((0, 0, 1, 1))
        ax = plt.gca() if ax is None else ax
        ax.clear()
        ax.set_axis_off()
        ax.set_aspect("equal")

        pixels = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
        room = pixels / ax.figure.dpi * POINTS_PER_INCH
        scale = min(*(room / (width, height)), (fontsize or MAX_AUTO_FONT_SIZE) / FONT_SIZE)
        x, y = (self.left + self.right) / 2, self.bottom / 2
        half_width, half_height = room / scale / 2
        ax.set(xlim=(x - half_width, x + half_width), ylim=(y + half_height, y - half_height))

        stroke = 0.8 * min(max(scale, 0.3), 1.5)
        lines = LineCollection(self.branches, colors=BRANCH_INK, linewidths=stroke, zorder=1)
        shapes = PatchCollection(self.shapes, match_original=True, zorder=2)
        shapes.set(edgecolor=BRANCH_INK, linewidth=stroke)
        ax.add_collection(lines, autolim=False)
        ax.add_collection(shapes, autolim=False)
        if self.curves:
            curves = LineCollection(self.curves, colors=INK, linewidths=1.3 * stroke, zorder=3)
            ax.add_collection(curves, autolim=False)
        for x, top, line in self.texts:
            ax.add_artist(_text(x, top, line, FONT_SIZE * scale))
        return ax

    def _add_nodes(self) -> None:
        nodes = self.tree.nodes
        inside = {number: lines_inside(node) for number, node in nodes.items()}
        below = {number: lines_below(node) for number, node in nodes.items()}
        curves = {number: node.caption.curve() for number, node in nodes.items()}
        boxes = {number: self._box_size(inside[number], curves[number]) for number in nodes}
        widths = {n: max(boxes[n][0], self._width(below[n])) for n in nodes}
        children = {number: node.split.children for number, node in nodes.items() if node.split}
        xs = centres(widths, children, GAP)
        self.left = min(xs[number] - widths[number] / 2 for number in nodes)
        self.right = max(xs[number] + widths[number] / 2 for number in nodes)

        heights: dict[int, float] = defaultdict(float)
        for number, node in nodes.items():
            height = boxes[number][1] + len(below[number]) * LINE_HEIGHT + PADDING
            heights[node.depth] = max(heights[node.depth], height + BRANCH_HEIGHT)
        tops = [0, *accumulate(heights.values())]
        self.bottom = tops[-1] - BRANCH_HEIGHT

        for number, node in nodes.items():
            x, top = xs[number], tops[node.depth]
            width, height = boxes[number]
            colour = node.caption.colour if self.filled else WHITE
            self._add_box(x, top, width, height, colour)
            self._add_lines(x, top + PADDING / 2, inside[number])
            if (curve := curves[number]) is not None:
                self._add_curve(x - PANEL_WIDTH / 2, top + height - PADDING, curve)
            end = self._add_lines(x, top + height + PADDING / 2, below[number])
            if node.split:
                ends = [xs[child] for child in node.split.children]
                self._add_branches(node.split, (x, end + 1), ends, tops[node.depth + 1])

    def _box_size(self, lines: list[Line], curve: np.ndarray | None) -> tuple[float, float]:
        width, height = self._width(lines), len(lines) * LINE_HEIGHT + PADDING
        if curve is None:
            return width, height
        return max(width, PANEL_WIDTH + 2 * PADDING), height + PANEL_HEIGHT + PADDING

    def _add_curve(self, left: float, bottom: float, points: np.ndarray) -> None:
        self.shapes.append(Rectangle((left, bottom), PANEL_WIDTH, -PANEL_HEIGHT, facecolor=WHITE))
        self.curves.append(points * [PANEL_WIDTH, -PANEL_HEIGHT] + [left, bottom])

    def _add_branches(
        self, split: Split, start: tuple[float, float], ends: list[float], bottom: float
    ) -> None:
        bar = bottom - BRANCH_HEIGHT / 2
        for side, x in enumerate(ends):
            self.branches.append([start, (start[0], bar), (x, bar), (x, bottom)])
            if side == split.missing_side:
                self.shapes.append(Circle((x, (bar + bottom) / 2), DOT_RADIUS, facecolor=WHITE))
            if split.children[0] == 1:  # the root's answers are enough to show the convention
                self._add_lines(x, bar - LINE_HEIGHT, [Line(("yes", "no")[side], is_faint=True)])

    def _add_key(self) -> None:
        """Under the tree: the classes in the order of their shares, and what a dot means."""
        classes, nodes = self.tree.classes, self.tree.nodes.values()
        entries: list[tuple[str, str | None]] = []
        if len(classes) <= MAX_SHARES:  # otherwise each share has its name beside it
            entries += [
                (c, self.tree.palette[k] if self.filled else WHITE) for k, c in enumerate(classes)
            ]
        if any(node.split and node.split.missing_side is not None for node in nodes):
            has_surrogates = any(node.split and node.split.surrogates for node in nodes)
            text = "surrogates missing too" if has_surrogates else "missing values"
            entries.append((text, None))
        if not entries:
            return
        lines = [Line(text, is_faint=True) for text, _ in entries]
        widths = [self._width([line]) for line in lines]
        total = sum(widths) + 2 * GAP * len(entries) - GAP
        x, top = (self.left + self.right - total) / 2, self.bottom + GAP
        self.left, self.right = min(self.left, x), max(self.right, x + total)
        self.bottom = top + LINE_HEIGHT
        for line, width, (_, colour) in zip(lines, widths, entries, strict=True):
            if colour is None:
                centre = x + GAP / 2, top + LINE_HEIGHT / 2
                self.shapes.append(Circle(centre, DOT_RADIUS, facecolor=WHITE))
            else:
                self._add_box(x + GAP / 2, top + (LINE_HEIGHT - GAP) / 2, GAP, GAP, colour)
            self._add_lines(x + GAP + width / 2, top, [line])
            x += width + 2 * GAP

    def _add_box(self, x: float, top: float, width: float, height: float, colour: str) -> None:
        style = BoxStyle("Round", pad=0, rounding_size=min(PADDING, width / 4) * self.rounded)
        self.shapes.append(FancyBboxPatch((x - width / 2, top), width, height, style, fc=colour))

    def _add_lines(self, x: float, top: float, lines: list[Line]) -> float:
        """Return where they end."""
        self.texts += [(x, top + i * LINE_HEIGHT, line) for i, line in enumerate(lines)]
        return top + len(lines) * LINE_HEIGHT

    def _width(self, lines: list[Line]) -> float:
        return max(map(self.line_width, lines), default=0) + 2 * PADDING


def _font(line: Line, size: float) -> FontProperties:
    return FontProperties(size=size, weight="bold" if line.is_bold else "normal")


def _line_width(line: Line) -> float:
    font = _font(line, FONT_SIZE)
    # Hinting makes small text a little wider than its outlines.
    return 1.04 * text_to_path.get_text_width_height_descent(line.text, font, ismath=False)[0]


def _text(x: float, top: float, line: Line, size: float) -> Text:
    return ScaledText(
        x,
        top + 0.78 * LINE_HEIGHT,
        line.text,
        color=FAINT_INK if line.is_faint else INK,
        fontproperties=_font(line, max(size, 1)),
        horizontalalignment="center",
        parse_math=False,
        usetex=False,
        in_layout=False,
    )
