"""The worker process: it runs the queue's jobs, starts the nightly ones, and requeues those of dead workers."""

import asyncio
import logging
import os
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from procrastinate import JobContext
from procrastinate.jobs import Job

from kerncost.errors import PlanError, StoreError
from kerncost.formats.quantities import count_of
from kerncost.formats.text import printable
from kerncost.lab.attempts import Attempt, AttemptResult, AttemptStore
from kerncost.lab.config import WorkerConfig
from kerncost.lab.job_process import log_job
from kerncost.lab.job_tables import JobPriority, has_open_jobs, register_machines, server_uptime
from kerncost.lab.procrastinate_app import TASK_NAME, create_app, install_tables, postgres_address, schedule_queue_name
from kerncost.lab.routing import load_scheduled_plan, resolve_job
from kerncost.lab.supervisor import JobSupervisor
from kerncost.store.pruning import prune_logs
from kerncost.store.store import Store
from kerncost.targets.connection.interruption import stop_signals

# A worker counts as dead once it has missed this many in a row.
_MISSED_HEARTBEATS = 6
_PRUNING_INTERVAL_SECONDS = 3600
_YEAR_SECONDS = 365 * 86400

# A job's id, and the number of the attempt.
_AttemptKey = tuple[int, int]


def _log(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _current_attempt(job: Job) -> Attempt:
    return Attempt(job.id or 0, job.attempts, job.task_kwargs)


def _attempt_key(job: Job) -> _AttemptKey:
    return job.id or 0, job.attempts


def _scheduled_targets(config: WorkerConfig) -> list[tuple[str, str]]:
    """Returns the name of each schedule with each of its targets. Raises PlanError if the worker cannot run one."""
    pairs = []
    for name, schedule in config.schedules.items():
        documents, _ = load_scheduled_plan(schedule, config)
        for target, document in documents.items():
            try:
                resolve_job(document, config, source=schedule.plan)
            except PlanError as error:
                raise PlanError(f"schedules.{name}: {error}") from None
            pairs.append((name, target))
    return pairs


class QueueWorker:
    """Serves the targets of one configuration. With `drain` it starts no schedule, and stops when no job is left."""

    def __init__(self, config: WorkerConfig, store: Store, *, drain: bool) -> None:
        self._config = config
        self._store = store
        self._drain = drain
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._poll_seconds = min(config.options.heartbeat, 2)
        self._stopping = threading.Event()
        self._running: set[_AttemptKey] = set()
        # At the last look, the database had these down as ours, but they were not running.
        self._unstarted: set[_AttemptKey] = set()
        self._last_pruned: float | None = None

        self._app, self._manager = create_app(postgres_address(store))
        task = self._app.task(name=TASK_NAME, pass_context=True)(self._run_job)
        self._queues = list(config.targets)
        for schedule, target in _scheduled_targets(config):
            queue = schedule_queue_name(schedule, target)
            self._queues.append(queue)
            if not drain:
                job_options: Any = {
                    "task_kwargs": {"target": target, "schedule": schedule},
                    "queue": queue,
                    "lock": target,
                    "priority": JobPriority.NIGHTLY.value,
                }
                self._app.periodic_registry.register_task(task, config.schedules[schedule].cron, queue, job_options)  # type: ignore[arg-type]

    def run(self) -> None:
        """Serves the queue until a signal stops the worker, or it is drained. Raises StoreError if the queue fails."""
        install_tables(self._store)
        with self._store.writing() as connection:
            register_machines(connection, self._queues)
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
        _log(f"worker {self._name} serves {', '.join(self._config.targets)}")
        asyncio.run(self._serve())

    def _run_job(self, context: JobContext, /, **_: Any) -> None:
        """Makes one attempt at a job. Procrastinate calls this in a thread."""
        key = _attempt_key(context.job)
        self._running.add(key)
        try:
            JobSupervisor(_current_attempt(context.job), self._config, self._store, self._name, self._stopping).run()
            self._prune_logs_if_due()
        finally:
            self._running.discard(key)

    def _prune_logs_if_due(self) -> None:
        if self._last_pruned is not None and time.monotonic() - self._last_pruned <= _PRUNING_INTERVAL_SECONDS:
            return
        self._last_pruned = time.monotonic()
        with suppress(StoreError):
            if count := prune_logs(self._store, self._config.options.log_limit):
                _log(f"removed the logs of {count_of(count, 'run')}, to keep within log_limit")

    async def _own_lost_jobs(self) -> list[Job]:
        """Returns the jobs that this worker took but never heard of, since the connection broke as it fetched them."""
        if not self._manager.worker_id:
            return []
        own_jobs = await self._manager.list_jobs_async(worker_id=self._manager.worker_id, status="doing")
        unstarted = [job for job in own_jobs if _attempt_key(job) not in self._running]
        # A job that is seen for the first time may be just about to start.
        lost = [job for job in unstarted if _attempt_key(job) in self._unstarted]
        self._unstarted = set(map(_attempt_key, unstarted))
        return lost

    async def _jobs_of_dead_workers(self) -> list[Job]:
        """Returns the running jobs of our queues whose workers have stopped sending heartbeats."""
        silence_seconds = _MISSED_HEARTBEATS * self._config.options.heartbeat
        stalled = await self._manager.get_stalled_jobs(seconds_since_heartbeat=silence_seconds)
        jobs = [job for job in stalled if job.queue in self._queues and job.worker_id != self._manager.worker_id]
        # Just after a restart of the server, every heartbeat is old.
        if jobs and await asyncio.to_thread(server_uptime, self._store) > silence_seconds:
            return jobs
        return []

    async def _requeue_abandoned_jobs(self) -> None:
        result = AttemptResult("interrupted", "its worker fell silent")
        for job in [*await self._own_lost_jobs(), *await self._jobs_of_dead_workers()]:
            attempt = _current_attempt(job)
            state = await asyncio.to_thread(AttemptStore(self._store, attempt, self._name).record_result, result, 0)
            log_job(attempt, f"{state}: {result.note}")

    async def _watch_queue(self) -> None:
        """Looks for abandoned jobs, and for the end of a drain. Returns once the worker is stopping and has no job."""
        while self._running or not self._stopping.is_set():
            await asyncio.sleep(self._poll_seconds)
            with suppress(StoreError):
                if not self._stopping.is_set():
                    await self._requeue_abandoned_jobs()
                if self._drain and not await asyncio.to_thread(has_open_jobs, self._store, self._queues):
                    self._stopping.set()

    def _on_stop_signal(self) -> None:
        """Begins an orderly stop. A second signal ends the worker at once."""
        _log("stopping: each running job restores its machine, and returns to the queue")
        self._manager.accepts_jobs = False
        self._stopping.set()
        for signal_number in stop_signals():
            asyncio.get_running_loop().remove_signal_handler(signal_number)
            signal.signal(signal_number, signal.SIG_DFL)

    async def _fetch_and_run_jobs(self, concurrency: int) -> None:
        await self._app.run_worker_async(
            queues=self._queues,
            concurrency=concurrency,
            fetch_job_polling_interval=self._poll_seconds,
            update_heartbeat_interval=self._config.options.heartbeat,
            # Procrastinate would remove a silent worker's row, and that worker could not go on when it wakes.
            stalled_worker_timeout=_YEAR_SECONDS,
            # Each job's supervisor looks for its cancellation.
            abort_job_polling_interval=_YEAR_SECONDS,
            listen_notify=False,
            install_signal_handlers=False,
        )

    async def _serve(self) -> None:
        """Runs Procrastinate's loop beside the watch over the queue, until one of the two ends."""
        # Two for each queue: a job that was taken from this worker may still be ending while the next one starts.
        concurrency = 2 * len(self._queues)
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(concurrency + 4))
        for signal_number in stop_signals():
            loop.add_signal_handler(signal_number, self._on_stop_signal)
        async with self._app.open_async():
            tasks = [loop.create_task(self._fetch_and_run_jobs(concurrency)), loop.create_task(self._watch_queue())]
            ended_tasks, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            was_asked_to_stop = self._stopping.is_set()
            self._stopping.set()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            if not was_asked_to_stop:
                errors = [error for task in ended_tasks if (error := task.exception())]
                cause = (errors[0].__cause__ or errors[0]) if errors else "its loop ended without an error"
                raise StoreError(f"the queue in {self._store.location} has failed: {cause}")
