"""Shares work among copies of this process."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

# Each takes about 100 MiB.
_MOST_PROCESSES = 4
_FEWEST_JOBS = 16
# The copies inherit these, so a job need not be something that can be pickled.
_jobs: Sequence[Callable[[], Any]] = ()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start() -> None:
    # Or every collection would go through, and so copy, all that the parent had.
    gc.freeze()
    gc.set_threshold(50_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _do(number: int) -> Any:
    return _jobs[number]()


def results_of(jobs: Sequence[Callable[[], Result]]) -> Generator[Result, None, None]:
    """In order. No connection may be open, since the copies would share it."""
    global _jobs
    count = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    # A copy lacks the other threads, and would wait for their locks for ever. vl-convert has one of its own.
    has_threads = threading.active_count() > 1 or "vl_convert" in sys.modules
    if count < 2 or len(jobs) < _FEWEST_JOBS or has_threads or multiprocessing.current_process().daemon:
        yield from (job() for job in jobs)
        return
    _jobs, pool = jobs, ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start)
    try:
        yield from pool.map(_do, range(len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)
        _jobs = ()
