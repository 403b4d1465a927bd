"""The lines of text that a picture of a tree has in and under each box."""

import textwrap
from typing import NamedTuple

from graftwood.inspection.outline import Node

MAX_LINE_LENGTH, MAX_LEVELS = 28, 8


class Line(NamedTuple):
    text: str
    is_bold: bool = False
    is_faint: bool = False


def lines_inside(node: Node) -> list[Line]:
    headlines, details = node.caption.headlines, node.caption.details
    return [
        *_wrapped(headlines, is_bold=True),
        *_wrapped(details),
        *_wrapped(node.facts, is_faint=True),
    ]


def lines_below(node: Node) -> list[Line]:
    """The condition for going left, or the mark of a cut."""
    if node.n_hidden_leaves:
        return [Line(f"... {node.n_hidden_leaves:,} leaves", is_faint=True)]
    if node.split is None:
        return []
    lines = _wrapped([node.split.conditions[0]], is_bold=True)
    if node.split.surrogates:
        lines += _wrapped([f"if missing, by {node.split.surrogates[0][0]}"], is_faint=True)
    return lines


def _wrapped(texts: list[str], is_bold: bool = False, is_faint: bool = False) -> list[Line]:
    # A break at a hyphen could part a number from its sign or its exponent.
    wrapper = textwrap.TextWrapper(MAX_LINE_LENGTH, break_on_hyphens=False, break_long_words=False)
    return [Line(line, is_bold, is_faint) for text in texts for line in wrapper.wrap(text)]
