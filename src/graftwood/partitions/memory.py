"""How many rows the workers can hold, which is settled before any tree is grown."""

from typing import NamedTuple

#: Dask pauses a worker that uses more than this share of its limit.
USABLE_SHARE = 0.8
#: What a worker needs for Python, pandas, Arrow and scikit-learn, before it holds any rows.
IDLE_BYTES = 300_000_000
#: The share of the rest for the trees that it is growing, and for samples that wait their turn.
#: What remains is for the partitions being read.
GROWING_SHARE, WAITING_SHARE = 0.4, 0.25
#: While its tree grows, a sample is held in pieces, joined, and as ranks.
N_COPIES = 3
#: The search's working memory and a full tree's nodes, for each row.
TREE_BYTES = 200


class Worker(NamedTuple):
    memory: int
    n_threads: int

    @property
    def free(self) -> float:
        return max(USABLE_SHARE * self.memory - IDLE_BYTES, self.memory / 10)


def trees_per_wave(n_rows: int, n_columns: int, n_values: int) -> int:
    """How many samples of `n_rows` to draw in one pass over the table; an error if not even one.

    A row has `n_columns` numbers, and a leaf stores `n_values`.
    """
    workers, tree_bytes = _workers(), TREE_BYTES + 8 * n_values
    row_bytes = N_COPIES * 8 * n_columns + tree_bytes
    least = min(workers, key=lambda worker: worker.free / worker.n_threads)
    most_rows = int(GROWING_SHARE * least.free / least.n_threads / row_bytes)
    if n_rows > most_rows:
        raise ValueError(
            f"A sample of {n_rows:,} rows needs about {n_rows * row_bytes / 1e6:,.0f} MB to grow a "
            f"tree on, which is too much for a worker with {least.memory / 1e6:,.0f} MB and "
            f"{least.n_threads} thread(s). Set max_samples={most_rows} or less, or give each "
            "thread more memory."
        )
    room = WAITING_SHARE * sum(worker.free for worker in workers)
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
