"""A bar that counts finished trees."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(n_trees: int, verbose: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds some trees to the bar, from any thread."""
    if not verbose:
        yield lambda n_done: None
        return
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("verbose needs tqdm: pip install tqdm") from error

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor is a thread that would outlive the fit

    lock = threading.Lock()
    with Bar(total=n_trees, desc="Growing", unit="tree", miniters=1, smoothing=0) as bar:

        def advance(n_done: int) -> None:
            with lock:
                bar.update(n_done)

        yield advance
