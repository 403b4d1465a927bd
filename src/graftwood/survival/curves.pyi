from collections.abc import Iterable

from numpy.typing import NDArray

from graftwood.leaves import Groups

def leaf_risks(
    exits: NDArray, weights: NDArray, rows: NDArray, starts: NDArray, stops: NDArray
) -> NDArray: ...

class LeafCurves:
    event_times: NDArray
    def __init__(
        self, leaf_rows: Iterable[tuple[Groups, NDArray]], exits: NDArray, event_times: NDArray
    ) -> None: ...
    def evaluate(
        self, leaves: NDArray, out: NDArray, ranks: NDArray, is_survival: bool
    ) -> None: ...
    def medians(self, leaves: NDArray, out: NDArray) -> None: ...
    def areas(self, leaves: NDArray, out: NDArray, horizon: float) -> None: ...
