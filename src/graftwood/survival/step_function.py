"""A predicted curve that can be called."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(slots=True, eq=False)
class StepFunction:
    """A curve that is `a * y[i] + b` from `x[i]` until the next time. Call it with times.

    Parameters
    ----------
    x : ndarray of shape (n_times,)
        Rising times.
    y : ndarray of shape (n_times,)
        The values from those times on.
    a, b : float, default=1.0 and 0.0
        A factor and an offset for the values.
    initial : float, default=0.0
        What stands for `y` before the first time.

    Attributes
    ----------
    domain : tuple of float

    Examples
    --------
    >>> import numpy as np
    >>> survival = StepFunction(np.array([2.0, 5.0]), np.array([0.75, 0.25]), initial=1.0)
    >>> survival([0, 2, 3, 5])
    array([1.  , 0.75, 0.75, 0.25])
    """

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    a: float = 1.0
    b: float = 0.0
    initial: float = 0.0

    @property
    def domain(self) -> tuple[float, float]:
        """The first and the last time at which it may be called."""
        return 0.0, float(self.x[-1])

    def __call__(self, x: ArrayLike) -> Any:
        times = np.asarray(x, np.float64)
        if not ((times >= 0) & (times <= self.x[-1])).all():
            raise ValueError(f"x must be within [0; {self.x[-1]}], the times seen in training.")
        n_steps = self.x.searchsorted(times, "right")
        values = self.a * np.where(n_steps, self.y[n_steps - 1], self.initial) + self.b
        return values.flat[0] if values.size == 1 else values

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StepFunction) and all(
            np.array_equal(getattr(self, name), getattr(other, name)) for name in self.__slots__
        )
