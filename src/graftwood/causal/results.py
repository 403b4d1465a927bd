"""Estimates with standard errors, which print as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from graftwood.custom import checks


@dataclass(frozen=True, repr=False)
class Estimate:
    """One estimate. It prints as a table.

    Attributes
    ----------
    name : str
    estimate, std_error : float
    degrees_of_freedom : int
        Of the t distribution behind `p_value` and `confidence_interval`.
    is_one_sided : bool
        Whether `p_value` tests only for a value above 0.
    """

    name: str
    estimate: float
    std_error: float
    degrees_of_freedom: int
    is_one_sided: bool = False

    @property
    def p_value(self) -> float:
        """The chance of an estimate as far from 0 as this one, if the truth were 0."""
        with np.errstate(all="ignore"):
            t = np.float64(self.estimate) / self.std_error
        if self.is_one_sided:
            return float(stdtr(self.degrees_of_freedom, -t))
        return float(2 * stdtr(self.degrees_of_freedom, -abs(t)))

    def confidence_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return the lower and upper ends of an interval that covers with the chance `level`."""
        level = checks.number("level", level, 0, 1, "()")
        reach = float(stdtrit(self.degrees_of_freedom, (1 + level) / 2)) * self.std_error
        return self.estimate - reach, self.estimate + reach

    def __repr__(self) -> str:
        return _table([self])


@dataclass(frozen=True, repr=False)
class Estimates:
    """Several estimates. Index it by name or by position for an `Estimate`. It prints as a table.

    Attributes
    ----------
    title : str
    rows : tuple of Estimate
    """

    title: str
    rows: tuple[Estimate, ...]

    @property
    def names(self) -> list[str]:
        """The name of each row."""
        return [row.name for row in self]

    @property
    def estimate(self) -> NDArray[np.float64]:
        """The estimate in each row."""
        return np.array([row.estimate for row in self])

    @property
    def std_error(self) -> NDArray[np.float64]:
        """The standard error in each row."""
        return np.array([row.std_error for row in self])

    @property
    def p_value(self) -> NDArray[np.float64]:
        """The p-value in each row."""
        return np.array([row.p_value for row in self])

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Estimate]:
        return iter(self.rows)

    def __getitem__(self, key: int | str) -> Estimate:
        return {row.name: row for row in self}[key] if isinstance(key, str) else self.rows[key]

    def __repr__(self) -> str:
        return f"{self.title}\n{_table(self.rows)}"


def _table(rows: Sequence[Estimate]) -> str:
    p_title = "p (one-sided)" if rows[0].is_one_sided else "p"
    lines = [["", "estimate", "std. error", "95% interval", p_title]]
    for row in rows:
        # Enough digits for two of the error's.
        ratio = abs(row.estimate) / row.std_error if row.std_error > 0 else 1
        digits = min(3 + int(np.log10(max(ratio / 5, 1))), 12) + (abs(row.estimate) >= 1000)
        estimate, low, high = (
            f"{x:.{digits}g}" for x in (row.estimate, *row.confidence_interval())
        )
        p_value = "<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}"
        lines.append([row.name, estimate, f"{row.std_error:.3g}", f"{low} to {high}", p_value])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)])
        for name, *cells in lines
    )
