"""Sees one attempt at a job through: its machines, its process, and how it ended."""

import json
import multiprocessing
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TypeVar

from kerncost.errors import InputError, StoreError, SupersededError
from kerncost.lab import job, notices
from kerncost.lab.attempts import Attempt, AttemptResult, AttemptStore
from kerncost.lab.config import WorkerConfig
from kerncost.lab.engine import server_of
from kerncost.lab.routing import Document, bound, machines_of, scheduled, withheld
from kerncost.plan.resolve import resolve
from kerncost.store.store import Store

# A night that has not got its machine by then is given up, so that someone hears of it.
NIGHT_PATIENCE_SECONDS = 12 * 3600
Result = TypeVar("Result")

# Each job starts as a copy of a process that has done the imports, and has no threads or connections.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([job.__name__])


class JobSupervisor:
    def __init__(self, attempt: Attempt, config: WorkerConfig, store: Store, worker: str, stopping: Event) -> None:
        self._attempt, self._config, self._store, self._stopping = attempt, config, store, stopping
        self._ledger, self._arguments = AttemptStore(store, attempt, worker), attempt.arguments
        self._schedule = config.schedules.get(attempt.arguments.get("schedule", ""))

    def _log(self, text: str) -> None:
        job.log(self._attempt, self._store.hide(text))

    def _insisting(self, write: Callable[[], Result]) -> Result:
        told = ""
        while True:
            try:
                return write()
            except StoreError as error:
                if isinstance(error, SupersededError) or self._stopping.is_set():
                    raise
                if str(error) != told:
                    self._log(told := str(error))
                self._stopping.wait(self._config.habits.heartbeat)

    def _asked(self) -> tuple[Document, str]:
        if not self._schedule:
            document, text = json.loads(self._arguments["plan"])
            return document, text
        documents, text = scheduled(self._schedule, self._config)
        if (target := self._arguments["target"]) not in documents:
            raise InputError(f"{self._schedule.plan} no longer has the target {target}")
        return documents[target], text

    def _is_unwanted(self) -> bool:
        try:
            return self._stopping.is_set() or self._ledger.is_cancelled()
        except StoreError as error:
            return isinstance(error, SupersededError)

    def _supervised(self, assignment: job.Assignment) -> AttemptResult:
        ours, theirs = _PROCESSES.Pipe(duplex=False)
        process, is_interrupted = _PROCESSES.Process(target=job.main, args=(assignment, theirs)), False
        with ours:
            with theirs:
                process.start()
            while not ours.poll(min(self._config.habits.heartbeat, 2)):
                if not is_interrupted and (is_interrupted := self._is_unwanted()):
                    process.terminate()
            try:
                ending: AttemptResult | None = ours.recv()
            except EOFError:
                ending = None
        process.join()
        if is_interrupted and (not ending or ending.kind != "done"):
            return AttemptResult("interrupted", "interrupted")
        return ending or AttemptResult(
            "fault", f"its process ended with status {process.exitcode}; see the worker's log"
        )

    def _attempted(self) -> AttemptResult:
        try:
            asked, text = self._asked()
            plan = resolve(bound(asked, self._config), source=asked["name"], folder=Path(), text=text)
        except InputError as error:
            return AttemptResult("failed", str(error))
        if refusal := self._insisting(lambda: self._ledger.take(list(machines_of(plan)))):
            return refusal
        self._log(f"started {plan.name}")
        ending = self._supervised(job.Assignment(self._attempt, self._config, server_of(self._store), plan))
        if ending.kind == "failed" and "allow" in ending.note:
            return replace(ending, note=ending.note + withheld(asked, self._config))
        return ending

    def _settle(self, ending: AttemptResult) -> None:
        if (
            self._schedule
            and ending.kind == "wait"
            and time.time() - self._arguments["timestamp"] > NIGHT_PATIENCE_SECONDS
        ):
            ending = replace(ending, kind="failed")
        is_repeated = ending.kind == "wait" and self._insisting(self._ledger.last_note) == ending.note
        state = self._insisting(lambda: self._ledger.settle(ending, self._config.habits.pause))
        if not is_repeated:
            self._log(state + f": {ending.note}" * bool(ending.note))
        if self._schedule and state == "failed":
            notice = notices.of_failure(self._attempt, self._store.hide(ending.note))
            if problem := notices.send(notice, self._schedule, self._config.folder):
                self._log(problem)

    def run(self) -> None:
        try:
            try:
                ending = self._attempted()
            except StoreError:
                raise
            except Exception as error:
                # The job would else be taken up again and again.
                self._log(traceback.format_exc())
                ending = AttemptResult("fault", f"the worker failed: {error!r}")
            self._settle(ending)
        except StoreError as error:
            self._log(str(error))
