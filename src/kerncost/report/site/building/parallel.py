"""Runs jobs in parallel, in forked copies of this process."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

JobResult = TypeVar("JobResult")

# One process takes about 100 MiB.
_MOST_PROCESSES = 4
_FEWEST_JOBS_TO_FORK = 16
# The workers inherit the jobs, so a job need not be something that can be pickled.
_jobs: Sequence[Callable[[], Any]] = ()


def _exit_when_parent_dies() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _prepare_worker() -> None:
    # Otherwise every collection would go through, and so copy, all the memory that the parent had.
    gc.freeze()
    gc.set_threshold(50_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_when_parent_dies, daemon=True).start()


def _run_job(index: int) -> Any:
    return _jobs[index]()


def _can_fork() -> bool:
    # A fork lacks the other threads, and would wait for their locks for ever. vl-convert has a thread of its own.
    has_threads = threading.active_count() > 1 or "vl_convert" in sys.modules
    return not has_threads and not multiprocessing.current_process().daemon


def run_in_parallel(jobs: Sequence[Callable[[], JobResult]]) -> Generator[JobResult, None, None]:
    """Runs the jobs, and yields their results in order. Where forking is unsafe or does not pay, they run here.

    No database connection may be open, since the forks would share it.
    """
    global _jobs
    process_count = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    if process_count < 2 or len(jobs) < _FEWEST_JOBS_TO_FORK or not _can_fork():
        yield from (job() for job in jobs)
        return
    _jobs = jobs
    pool = ProcessPoolExecutor(process_count, multiprocessing.get_context("fork"), _prepare_worker)
    try:
        yield from pool.map(_run_job, range(len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)
        _jobs = ()
