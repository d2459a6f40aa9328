"""The process that makes one attempt at a job. It is apart from the worker, so that no job can take the worker down."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection as Pipe

from kerncost.analysis.samples import trials_that_count
from kerncost.errors import InputError, InUseError, StoreError, SupersededError, TargetError
from kerncost.experiment.run import runner
from kerncost.experiment.run.build_provider import NoReferenceError
from kerncost.experiment.run.progress import Progress
from kerncost.formats.quantities import count_of
from kerncost.formats.text import printable
from kerncost.lab.attempts import Attempt, AttemptResult
from kerncost.lab.config import WorkerConfig
from kerncost.lab.nightly import NightlyJob
from kerncost.lab.routing import real_machines, with_worker_targets
from kerncost.model.targets import Target
from kerncost.plan.resolve import Plan
from kerncost.store.location import PostgresAddress
from kerncost.store.store import Store
from kerncost.targets.backends import new_connection
from kerncost.targets.connection import interruption
from kerncost.targets.connection.local import local_agent
from kerncost.targets.connection.machine_connection import BusyError
from kerncost.targets.machine.reboots import POLL_SECONDS


@dataclass(frozen=True)
class JobInputs:
    """Everything that a job's process gets from its worker."""

    attempt: Attempt
    config: WorkerConfig
    server: PostgresAddress
    # Resolved already, with the worker's targets.
    plan: Plan


def log_job(attempt: Attempt, text: str) -> None:
    """Writes to the worker's log, with the job and its target before each line."""
    for line in printable(text).splitlines():
        sys.stderr.write(f"job {attempt.job_id} on {printable(attempt.target)}: {line}\n")
    sys.stderr.flush()


@contextmanager
def _lock_local_machine(plan: Plan) -> Iterator[None]:
    """Keeps other jobs off the worker's own machine, if the plan uses it. A run only locks what it changes."""
    if all(machine.is_remote for machine in real_machines(plan).values()):
        yield
        return
    with local_agent() as agent:
        if not agent.lock(f"{os.environ.get('KERNCOST_STATE') or '/tmp/kerncost'}-job.lock", 0o444):
            raise BusyError("another job is still using the worker's own machine")
        yield


def _run_job(inputs: JobInputs, store: Store) -> AttemptResult:
    """Runs a nightly job or a plan, or resumes what an earlier attempt began."""
    attempt = inputs.attempt

    def log_progress(progress: Progress) -> None:
        if progress.news or progress.is_for_a_log:
            log_job(attempt, store.hide_password(progress.news or progress.step))

    if attempt.schedule:
        return NightlyJob(attempt, inputs.config, inputs.plan, store, log_progress).run()
    run_id = attempt.arguments["run"]
    if store.has_run(run_id):
        log_job(attempt, f"resuming run {run_id[:8]}")
        runner.resume(run_id, store, log_progress, partial(with_worker_targets, config=inputs.config))
    else:
        runner.start(inputs.plan, store, log_progress, run_id=run_id)
    failed_trials = sum(trial.status.failed for trial in trials_that_count(*store.load(run_id)))
    return AttemptResult("done", f"{count_of(failed_trials, 'trial')} failed" if failed_trials else "")


def _is_reachable(machine: Target) -> bool:
    try:
        new_connection(machine, as_root=False)
    except TargetError:
        return False
    return True


def _wait_for_reboots(plan: Plan) -> None:
    """Waits for machines that an earlier attempt may have left rebooting, which is no failure of theirs."""
    for machine in real_machines(plan).values():
        if "reboot" in machine.allow:
            deadline = time.monotonic() + machine.boot_timeout
            while not _is_reachable(machine) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)


def _machine_fault(plan: Plan, error: TargetError) -> AttemptResult:
    """Blames an error on a machine that cannot be reached, or else on both the job and the machine under test."""
    machines = real_machines(plan)
    for name, machine in machines.items():
        if not _is_reachable(machine):
            return AttemptResult("fault", str(error), blamed_machine=name, blames_job=False)
    return AttemptResult("fault", str(error), blamed_machine=next(iter(machines)))


def _make_attempt(inputs: JobInputs) -> AttemptResult:
    """Runs the job, and turns each kind of error into a result."""
    try:
        with Store(inputs.server.url, inputs.attempt.fence) as store, _lock_local_machine(inputs.plan):
            interruption.lease_check.set(store.check_fence)
            if inputs.attempt.number > 0:
                _wait_for_reboots(inputs.plan)
            return _run_job(inputs, store)
    except SupersededError as error:
        return AttemptResult("interrupted", str(error))
    except (BusyError, InUseError) as error:
        return AttemptResult("wait", str(error))
    except (InputError, NoReferenceError) as error:
        return AttemptResult("failed", str(error))
    except StoreError as error:
        return AttemptResult("fault", str(error))
    except TargetError as error:
        return _machine_fault(inputs.plan, error)


def _interrupt_when_worker_ends() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        interruption.interrupt_main_thread()


def main(inputs: JobInputs, result_pipe: Pipe) -> None:
    """Makes the attempt, and sends its result to the worker. SIGTERM interrupts it."""
    try:
        # A terminal's Ctrl-C is for the worker, which passes it on.
        os.setsid()
        interruption.stop_on_sigterm()
        threading.Thread(target=_interrupt_when_worker_ends, daemon=True).start()
        os.environ["PGAPPNAME"] = inputs.attempt.session_name
        result = _make_attempt(inputs)
        # A late SIGTERM must not lose the result.
        signal.signal(signal.SIGTERM, lambda *_: None)
    except KeyboardInterrupt:
        result = AttemptResult("interrupted", "interrupted")
    with suppress(BrokenPipeError):
        result_pipe.send(result)
