"""The worker's side of one attempt at a job: reserving its machines, watching its process, and recording the result."""

import json
import multiprocessing
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from threading import Event
from typing import TypeVar

from kerncost.errors import InputError, StoreError, SupersededError
from kerncost.lab import job_process, notices
from kerncost.lab.attempts import Attempt, AttemptResult, AttemptStore
from kerncost.lab.config import WorkerConfig
from kerncost.lab.job_process import JobInputs, log_job
from kerncost.lab.procrastinate_app import postgres_address
from kerncost.lab.routing import Document, denied_permissions, load_scheduled_plan, real_machines, resolve_job
from kerncost.plan.resolve import Plan
from kerncost.store.store import Store

# A nightly job that has not got its machine by then fails, so that someone hears of it.
_LONGEST_NIGHTLY_WAIT_SECONDS = 12 * 3600
Answer = TypeVar("Answer")

# Each job starts as a copy of a process that has done the imports, and has no threads or connections.
_FORK_SERVER = multiprocessing.get_context("forkserver")
_FORK_SERVER.set_forkserver_preload([job_process.__name__])


class JobSupervisor:
    """Takes one attempt at a job from its start to its recorded result, in a thread of the worker."""

    def __init__(
        self, attempt: Attempt, config: WorkerConfig, store: Store, worker_name: str, worker_stopping: Event
    ) -> None:
        self._attempt = attempt
        self._config = config
        self._store = store
        self._attempt_store = AttemptStore(store, attempt, worker_name)
        self._worker_stopping = worker_stopping
        # None unless it is a nightly job.
        self._schedule = config.schedules.get(attempt.schedule)

    def run(self) -> None:
        """Makes the attempt and records its result. If the store does not take that, it is only logged."""
        try:
            try:
                result = self._make_attempt()
            except StoreError:
                raise
            except Exception as error:
                # Without a recorded fault, the job would be taken up again and again.
                self._log(traceback.format_exc())
                result = AttemptResult("fault", f"the worker failed: {error!r}")
            self._record(result)
        except StoreError as error:
            self._log(str(error))

    def _log(self, text: str) -> None:
        log_job(self._attempt, self._store.hide_password(text))

    def _retry_while_store_is_down(self, query: Callable[[], Answer]) -> Answer:
        """Repeats a query until it works, the job passes to another worker, or this worker stops."""
        last_logged = ""
        while True:
            try:
                return query()
            except StoreError as error:
                if isinstance(error, SupersededError) or self._worker_stopping.is_set():
                    raise
                if str(error) != last_logged:
                    last_logged = str(error)
                    self._log(last_logged)
                self._worker_stopping.wait(self._config.options.heartbeat)

    def _read_plan(self) -> tuple[Document, str]:
        """Returns the document and the text of the job's plan. A schedule's file is read anew for each job."""
        if not self._schedule:
            document, text = json.loads(self._attempt.arguments["plan"])
            return document, text
        documents, text = load_scheduled_plan(self._schedule, self._config)
        if self._attempt.target not in documents:
            raise InputError(f"{self._schedule.plan} no longer has the target {self._attempt.target}")
        return documents[self._attempt.target], text

    def _make_attempt(self) -> AttemptResult:
        """Resolves the job's plan, reserves its machines, and runs it."""
        try:
            document, text = self._read_plan()
            plan = resolve_job(document, self._config, source=document["name"], text=text)
        except InputError as error:
            return AttemptResult("failed", str(error))
        machine_names = list(real_machines(plan))
        if refusal := self._retry_while_store_is_down(lambda: self._attempt_store.reserve_machines(machine_names)):
            return refusal
        self._log(f"started {plan.name}")
        result = self._run_in_process(plan)
        if result.kind == "failed" and "allow" in result.note:
            # The error asks for an `allow` that the plan may well have.
            return replace(result, note="\n".join([result.note, *denied_permissions(document, self._config)]))
        return result

    def _should_interrupt(self) -> bool:
        """True if the worker is stopping, or the job was cancelled or has passed to another worker."""
        try:
            return self._worker_stopping.is_set() or self._attempt_store.is_cancelled()
        except StoreError as error:
            return isinstance(error, SupersededError)

    def _run_in_process(self, plan: Plan) -> AttemptResult:
        """Starts the job's process, interrupts it if that is called for, and waits for its result."""
        inputs = JobInputs(self._attempt, self._config, postgres_address(self._store), plan)
        receiver, sender = _FORK_SERVER.Pipe(duplex=False)
        process = _FORK_SERVER.Process(target=job_process.main, args=(inputs, sender))
        was_interrupted = False
        with receiver:
            with sender:
                process.start()
            while not receiver.poll(min(self._config.options.heartbeat, 2)):
                if not was_interrupted and self._should_interrupt():
                    was_interrupted = True
                    process.terminate()
            try:
                result: AttemptResult | None = receiver.recv()
            except EOFError:
                result = None
        process.join()
        if result is None:
            result = AttemptResult("fault", f"its process ended with status {process.exitcode}; see the worker's log")
        if was_interrupted and result.kind != "done":
            return AttemptResult("interrupted", "interrupted")
        return result

    def _record(self, result: AttemptResult) -> None:
        """Stores and logs the result, and sends a notice if a nightly job has failed."""
        if self._schedule and result.kind == "wait":
            waited_seconds = time.time() - self._attempt.arguments["timestamp"]
            if waited_seconds > _LONGEST_NIGHTLY_WAIT_SECONDS:
                result = replace(result, kind="failed")
        attempts = self._attempt_store
        is_same_wait = result.kind == "wait" and self._retry_while_store_is_down(attempts.last_note) == result.note
        state = self._retry_while_store_is_down(lambda: attempts.record_result(result, self._config.options.pause))
        if not is_same_wait:
            self._log(f"{state}: {result.note}" if result.note else state)
        if self._schedule and state == "failed":
            notice = notices.failure_notice(self._attempt, self._store.hide_password(result.note))
            if problem := notices.send_notice(notice, self._schedule, self._config.folder):
                self._log(problem)
