"""A worker: Procrastinate's loop, its schedules, and the watch for other workers that have died."""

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
from kerncost.lab import attempts, engine
from kerncost.lab.attempts import Attempt, AttemptResult, AttemptStore
from kerncost.lab.config import WorkerConfig
from kerncost.lab.job import log
from kerncost.lab.routing import bound, scheduled
from kerncost.lab.supervisor import JobSupervisor
from kerncost.plan.resolve import resolve
from kerncost.store.pruning import prune_logs
from kerncost.store.store import Store
from kerncost.targets.connection.interruption import stop_signals

# Missed in a row, after which a worker counts as dead.
HEARTBEATS = 6
_PRUNING_SECONDS = 3600
_YEAR = 365 * 86400


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _attempt_of(job: Job) -> Attempt:
    return Attempt(job.id or 0, job.attempts, job.task_kwargs)


def nights_of(config: WorkerConfig) -> list[tuple[str, str]]:
    """Each schedule with each of its targets. PlanError unless the worker could run them."""
    nights = []
    for name, schedule in config.schedules.items():
        for target, document in scheduled(schedule, config)[0].items():
            try:
                resolve(bound(document, config), source=schedule.plan, folder=config.folder)
            except PlanError as error:
                raise PlanError(f"schedules.{name}: {error}") from None
            nights.append((name, target))
    return nights


class Worker:
    def __init__(self, config: WorkerConfig, store: Store, *, drain: bool) -> None:
        self._config, self._store, self._drain = config, store, drain
        self._name, self._stopping = f"{socket.gethostname()}:{os.getpid()}", threading.Event()
        self._app, self._manager = engine.application(engine.server_of(store))
        self._running: set[tuple[int, int]] = set()
        self._unattended: set[tuple[int, int]] = set()
        self._pruned: float | None = None
        self._queues = list(config.targets)
        task = self._app.task(name=engine.TASK, pass_context=True)(self._do)
        for name, target in nights_of(config):
            self._queues.append(queue := engine.night_queue(name, target))
            if not drain:
                options: dict[str, Any] = {"task_kwargs": {"target": target, "schedule": name}, "queue": queue}
                options |= {"lock": target, "priority": attempts.NIGHTLY}
                self._app.periodic_registry.register_task(task, config.schedules[name].cron, queue, options)  # type: ignore[arg-type]

    def _do(self, context: JobContext, /, **_: Any) -> None:
        attempt = _attempt_of(context.job)
        self._running.add(key := (attempt.job, attempt.number))
        try:
            JobSupervisor(attempt, self._config, self._store, self._name, self._stopping).run()
            self._prune()
        finally:
            self._running.discard(key)

    def _prune(self) -> None:
        if self._pruned is None or time.monotonic() - self._pruned > _PRUNING_SECONDS:
            self._pruned = time.monotonic()
            with suppress(StoreError):
                if count := prune_logs(self._store, self._config.habits.log_limit):
                    _say(f"removed the logs of {count_of(count, 'run')}, to keep within log_limit")

    async def _abandoned(self) -> list[Job]:
        """Also our own that we never heard of, since the connection broke as they were fetched."""
        silence, manager = HEARTBEATS * self._config.habits.heartbeat, self._manager
        own = await manager.list_jobs_async(worker_id=manager.worker_id, status="doing") if manager.worker_id else ()
        unattended = {key: each for each in own if (key := (each.id or 0, each.attempts)) not in self._running}
        found = [each for key, each in unattended.items() if key in self._unattended]
        self._unattended = set(unattended)
        stalled = await manager.get_stalled_jobs(seconds_since_heartbeat=silence)
        others = [each for each in stalled if each.queue in self._queues and each.worker_id != manager.worker_id]
        is_certain = bool(others) and await asyncio.to_thread(attempts.has_been_up_for, self._store, silence)
        return found + others * is_certain

    async def _watch(self) -> None:
        while self._running or not self._stopping.is_set():
            await asyncio.sleep(min(self._config.habits.heartbeat, 2))
            with suppress(StoreError):
                for attempt in map(_attempt_of, () if self._stopping.is_set() else await self._abandoned()):
                    ending = AttemptResult("interrupted", "its worker fell silent")
                    state = await asyncio.to_thread(AttemptStore(self._store, attempt, self._name).settle, ending, 0)
                    log(attempt, f"{state}: {ending.note}")
                if self._drain and not await asyncio.to_thread(attempts.has_work, self._store, self._queues):
                    self._stopping.set()

    def _stop(self) -> None:
        _say("stopping: each job puts its machine back, and returns to the queue")
        self._manager.is_closed = True
        self._stopping.set()
        for number in stop_signals():
            asyncio.get_running_loop().remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)

    async def _serve(self) -> None:
        # A job that was taken from this worker may still be ending while the next one starts.
        loop, heartbeat, slots = asyncio.get_running_loop(), self._config.habits.heartbeat, 2 * len(self._queues)
        loop.set_default_executor(ThreadPoolExecutor(slots + 4))
        for number in stop_signals():
            loop.add_signal_handler(number, self._stop)
        async with self._app.open_async():
            working = asyncio.create_task(
                self._app.run_worker_async(
                    queues=self._queues,
                    concurrency=slots,
                    fetch_job_polling_interval=min(heartbeat, 2),
                    update_heartbeat_interval=heartbeat,
                    # A worker whose row was removed could not go on when it wakes.
                    stalled_worker_timeout=_YEAR,
                    abort_job_polling_interval=_YEAR,
                    listen_notify=False,
                    install_signal_handlers=False,
                )
            )
            watching = asyncio.create_task(self._watch())
            ended, _ = await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
            was_asked = self._stopping.is_set()
            self._stopping.set()
            for task in (working, watching):
                task.cancel()
            await asyncio.wait([working, watching])
            if not was_asked:
                cause = next((each.exception() for each in ended if each.exception()), None)
                raise StoreError(f"the queue in {self._store.place} has failed: {cause and (cause.__cause__ or cause)}")

    def run(self) -> None:
        engine.install(self._store)
        with self._store.writing() as connection:
            attempts.introduce(connection, self._queues)
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
        _say(f"worker {self._name} serves {', '.join(self._config.targets)}")
        asyncio.run(self._serve())
