"""How many rows the workers can hold, which is settled before any tree is grown."""

from typing import NamedTuple

#: The share of a worker's memory for the trees that it is growing, and for samples that wait their
#: turn. The rest is for partitions being read, for Python itself, and for Dask's own margin.
GROWING_SHARE, WAITING_SHARE = 0.3, 0.15
#: While its tree grows, a sample is held in pieces, joined, and as ranks.
N_COPIES = 3
#: The search's working memory and a full tree's nodes, for each row.
TREE_BYTES = 200


class Worker(NamedTuple):
    memory: int
    n_threads: int


def trees_per_wave(n_rows: int, n_columns: int, n_values: int) -> int:
    """How many samples of `n_rows` to draw in one pass over the table; an error if not even one.

    A row has `n_columns` numbers, and a leaf stores `n_values`.
    """
    workers, tree_bytes = _workers(), TREE_BYTES + 8 * n_values
    row_bytes = N_COPIES * 8 * n_columns + tree_bytes
    least = min(workers, key=lambda worker: worker.memory / worker.n_threads)
    most_rows = int(GROWING_SHARE * least.memory / least.n_threads / row_bytes)
    if n_rows > most_rows:
        raise ValueError(
            f"A sample of {n_rows:,} rows needs about {n_rows * row_bytes / 1e6:,.0f} MB to grow a "
            f"tree on, which is too much for a worker with {least.memory / 1e6:,.0f} MB and "
            f"{least.n_threads} thread(s). Set max_samples={most_rows} or less, or give each "
            "thread more memory."
        )
    room = WAITING_SHARE * sum(worker.memory for worker in workers)
    n_threads = sum(worker.n_threads for worker in workers)
    return max(n_threads, int(room / (n_rows * max(8 * n_columns, tree_bytes))))


def _workers() -> list[Worker]:
    """Those of the current cluster. Without one, Dask runs threads in this process."""
    import dask
    from dask.system import CPU_COUNT
    from distributed import get_client
    from distributed.system import MEMORY_LIMIT

    try:
        client = get_client()
    except ValueError:
        return [Worker(MEMORY_LIMIT, dask.config.get("num_workers", None) or CPU_COUNT)]
    client.wait_for_workers(1)
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return [Worker(each["memory_limit"] or MEMORY_LIMIT, each["nthreads"]) for each in workers]
