"""Numbers, names and conditions, written for people."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graftwood.tables import Schema
from graftwood.tree import REVERSED, Tree

MAX_DIGITS = 17

ASCII = {"≤": "<=", "≠": "!=", "−": "-", "·": "*", "²": "^2", "…": "..."}


@dataclass(frozen=True)
class Wording:
    """
    Attributes
    ----------
    names : sequence of str, or None
        In place of the schema's.
    max_levels : int or None
        Longer lists of levels are cut short.
    """

    schema: Schema
    names: Sequence[str] | None
    precision: int
    is_ascii: bool
    max_levels: int | None

    def symbol(self, character: str) -> str:
        return ASCII[character] if self.is_ascii else character

    def name(self, feature: int) -> str:
        return printable(self.schema.name(feature) if self.names is None else self.names[feature])

    def number(self, x: float, spread: float = 0) -> str:
        """Numbers that differ by about `spread` get enough digits to show it."""
        finest = min(_magnitude(x), _magnitude(spread or x))
        digits = max(self.precision + _magnitude(x) - finest, _whole_digits(x))
        return f"{x + 0.0:.{min(max(digits, 1), MAX_DIGITS)}g}"

    def threshold_digits(self, thresholds: Sequence[float]) -> int:
        """The fewest significant digits beyond the whole ones that tell these apart."""
        distinct = set(thresholds)
        for extra in range(self.precision, MAX_DIGITS):
            if len({f"{x:.{_digits(x, extra)}g}" for x in distinct}) == len(distinct):
                return extra
        return MAX_DIGITS

    def conditions(self, tree: Tree, index: int, extra_digits: int) -> tuple[str, str]:
        """What holds of the rows that `tree.rules[index]` sends left, and of those sent right."""
        threshold, feature, n_levels, flags, _ = tree.rules[index].tolist()
        name = self.name(feature)
        if n_levels:
            passes, fails = self._memberships(feature, tree.rule_levels(index).tolist())
        elif threshold == math.inf:
            passes, fails = "is present", "is missing"
        else:
            digits = _digits(threshold, extra_digits)
            bound = printable(self.schema.describe_value(feature, threshold, digits))
            passes, fails = f"{self.symbol('≤')} {bound}", f"> {bound}"
        left, right = (fails, passes) if flags & REVERSED else (passes, fails)
        return f"{name} {left}", f"{name} {right}"

    def _memberships(self, feature: int, codes: list[int]) -> tuple[str, str]:
        shown = codes[: self.max_levels]
        levels = [printable(self.schema.describe_value(feature, code)) for code in shown]
        if len(codes) == 1:
            return f"= {levels[0]}", f"{self.symbol('≠')} {levels[0]}"
        if len(shown) < len(codes):
            levels.append(f"{self.symbol('…')} {len(codes) - len(shown)} more")
        listing = "{" + ", ".join(levels) + "}"
        return f"in {listing}", f"not in {listing}"


def printable(value: Any) -> str:
    """Write control characters as escapes, so that a name stays on its line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def percentage(share: float) -> str:
    if 0.995 <= share < 1:
        return ">99%"
    return "<0.1%" if share < 0.001 else f"{share:.1%}" if share < 0.0095 else f"{share:.0%}"


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def spread_of(values: np.ndarray) -> float:
    """Half of the range, which cannot overflow. Differences in the last bits do not count."""
    finite = values[np.isfinite(values)]
    spread = float(np.ptp(finite / 2)) if len(finite) else 0
    return spread if spread and spread > 1e-14 * np.abs(finite).max() else 0


def _magnitude(x: float) -> int:
    return math.floor(math.log10(abs(x))) if x and math.isfinite(x) else 0


def _whole_digits(x: float) -> int:
    """The digits before the point, or 0 if they are too many to write out."""
    return max(0, _magnitude(x) + 1) if abs(x) < 1e15 else 0


def _digits(x: float, extra: int) -> int:
    return min(max(_whole_digits(x) + extra, 1), MAX_DIGITS)
