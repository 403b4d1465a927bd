"""What a benchmark case is, and how it is measured."""

import ctypes
import gc
import multiprocessing
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

SUBJECT = "graftwood"

#: A timing of a shorter call is the mean of as many calls as fill this time.
MIN_TIMING_SECONDS = 0.02


@dataclass(frozen=True)
class Options:
    quick: bool = False
    data: Path | None = None
    trees: int | None = None
    match: str = ""
    peers: str = ""
    repeats: int = 3  #: timings of each entrant, of which the best counts

    def wants(self, name: str) -> bool:
        """A suite may ask, so as not to make the tables of cases that will not run."""
        return bool(re.search(self.match, name))

    def rows(self, n_rows: int) -> int:
        """The size of a table, which is far smaller in quick mode."""
        return min(n_rows, 200 + n_rows // 500) if self.quick else n_rows

    def n_trees(self, n_trees: int) -> int:
        return self.trees or (2 if self.quick else n_trees)


@dataclass
class Job:
    """A call that is ready to be timed."""

    run: Callable[..., Any]
    score: Callable[[Any], float | None] | None = None  #: given what `run` returned; not timed
    n_threads: int = 1
    time_limit: int = 0  #: seconds, or 0 for none
    set_up: Callable[[], Any] | None = None  #: makes a fresh argument for each call; not timed
    seconds: float | None = None  #: of work that was timed elsewhere, in place of that of `run`


@dataclass
class Case:
    """One row of a table.

    Each entrant, by the name of its column, prepares a `Job` in a process of its own. One is
    called "graftwood". An entrant that several cases share is measured once.
    """

    name: str
    entrants: dict[str, Callable[[], Job]]
    details: dict[str, Any] = field(default_factory=dict)  #: further columns, such as the size
    grows_from: str | None = None  #: an earlier case, with a tenth of the rows
    group: str = ""  #: cases of one group share a geometric mean


class Unavailable(Exception):
    """An entrant cannot take part, for the reason given."""


def run_cases(cases: Iterable[Case], options: Options) -> list[dict]:
    rows = []
    measured: WeakKeyDictionary = WeakKeyDictionary()
    for case in cases:
        if not options.wants(case.name):
            continue
        start, results = time.perf_counter(), {}
        for label, prepare in case.entrants.items():
            if label.startswith(SUBJECT) or re.search(options.peers, label):
                if prepare not in measured:
                    measured[prepare] = measure(prepare, options.repeats)
                results[label] = measured[prepare]
        print(f"{case.name}: {time.perf_counter() - start:.1f} s", file=sys.stderr)
        rows.append(
            {
                "name": case.name,
                "details": case.details,
                "grows_from": case.grows_from,
                "group": case.group,
                "results": results,
            }
        )
    return rows


def measure(prepare: Callable[[], Job], repeats: int) -> dict:
    """Measure in a forked process, so that no entrant inherits another's heap or threads."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_report, args=(sender, prepare, repeats))
    process.start()
    sender.close()
    result = {"note": "failed"}
    with receiver:
        try:
            while True:  # the last message stands, should the process die
                result = receiver.recv()
        except EOFError:
            process.join()
    if process.exitcode not in (0, -signal.SIGALRM):
        return {"note": "failed"}
    return result


def _report(sender: Connection, prepare: Callable[[], Job], repeats: int) -> None:
    try:
        sender.send({"note": "too slow to prepare"})
        job = prepare()
        sender.send({"note": f"> {job.time_limit} s"})
        result = _time(job, repeats)
    except ModuleNotFoundError as error:
        result = {"note": "failed" if SUBJECT in str(error.name) else "absent"}
    except Unavailable as reason:
        result = {"note": str(reason)}
    except Exception:
        traceback.print_exc()
        result = {"note": "failed"}
    sender.send(result)


def _time(job: Job, repeats: int) -> dict:
    gc.freeze()  # or a collection would copy the parent's pages, and be charged to the entrant
    arguments = (job.set_up(),) if job.set_up else ()
    baseline = _reset_peak_memory()
    signal.alarm(job.time_limit)
    first, first_cpu = time.perf_counter(), time.process_time()
    output = job.run(*arguments)
    best = time.perf_counter() - first
    signal.alarm(0)
    peak = baseline and _memory("VmHWM") - baseline

    for _ in range(repeats - 1):
        end, seconds = time.perf_counter() + MIN_TIMING_SECONDS, []
        while not seconds or time.perf_counter() < end:
            del output, arguments
            arguments = (job.set_up(),) if job.set_up else ()
            start = time.perf_counter()
            output = job.run(*arguments)
            seconds.append(time.perf_counter() - start)
        best = min(best, sum(seconds) / len(seconds))
    wall, cpu = time.perf_counter() - first, time.process_time() - first_cpu
    if cpu > 1.2 * job.n_threads * wall + 0.02:
        raise Unavailable(f"used {cpu / wall:.1f} threads")
    return {
        "seconds": best if job.seconds is None else job.seconds,
        "cores_used": cpu / wall,
        "peak_bytes": peak if job.seconds is None else None,
        "score": job.score(output) if job.score else None,
    }


def _reset_peak_memory() -> int | None:
    """Return the resident size, from which the peak starts again. Only Linux can do this."""
    if sys.platform != "linux":
        return None
    ctypes.CDLL(None).malloc_trim(0)  # reusing freed pages would hide allocations
    Path("/proc/self/clear_refs").write_text("5")
    return _memory("VmRSS")


def _memory(key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
