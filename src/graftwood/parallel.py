"""Run compiled work on threads that end when their caller does."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from joblib.parallel import get_active_backend

from graftwood import interrupts


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """Apply `function` to each item. After an error or Ctrl-C, no thread is left running."""
    if n_threads == 1 or len(items) == 1:
        return [function(item) for item in items]
    stop = threading.Event()
    pool = ThreadPoolExecutor(n_threads, initializer=interrupts.obey, initargs=(stop,))
    try:
        return list(pool.map(function, items))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def count_threads(n_jobs: int | None) -> int:
    """How many local threads `n_jobs` means. Under a cluster, joblib would count all its cores."""
    if n_jobs is None:
        n_jobs = get_active_backend()[1]
    if n_jobs in (None, 1):
        return 1
    # The default back end counts processes, and a daemon may start none.
    backend, _ = get_active_backend(prefer="threads")
    return min(backend.effective_n_jobs(n_jobs), os.cpu_count() or 1)


def spans(n_items: int, n_spans: int) -> list[slice]:
    """Cut `range(n_items)` into at most `n_spans` nearly equal slices."""
    n_spans = max(1, min(n_spans, n_items))
    return [slice(n_items * i // n_spans, n_items * (i + 1) // n_spans) for i in range(n_spans)]
