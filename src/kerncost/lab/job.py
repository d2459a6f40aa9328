"""One attempt at a job. It has a process of its own, so that nothing it does can take the worker down."""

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
from multiprocessing.connection import Connection as Channel

from kerncost.analysis.samples import counted
from kerncost.errors import InputError, InUseError, StoreError, SupersededError, TargetError
from kerncost.experiment.run import runner
from kerncost.experiment.run.build_provider import NoReferenceError
from kerncost.experiment.run.progress import Progress
from kerncost.formats.quantities import count_of
from kerncost.formats.text import printable
from kerncost.lab.attempts import Attempt, AttemptResult, session_name
from kerncost.lab.config import WorkerConfig
from kerncost.lab.nightly import NightlyJob
from kerncost.lab.routing import bound, machines_of
from kerncost.model.targets import Target
from kerncost.plan.resolve import Plan
from kerncost.store.location import PostgresAddress
from kerncost.store.store import Store
from kerncost.targets.connection import interruption
from kerncost.targets.connection.local import local_agent
from kerncost.targets.connection.machine_connection import BusyError, MachineConnection
from kerncost.targets.machine.reboots import POLL_SECONDS


@dataclass(frozen=True)
class Assignment:
    attempt: Attempt
    config: WorkerConfig
    server: PostgresAddress
    # Bound to the worker's targets.
    plan: Plan


def log(attempt: Attempt, text: str) -> None:
    for line in printable(text).splitlines():
        sys.stderr.write(f"job {attempt.job} on {printable(attempt.arguments['target'])}: {line}\n")
    sys.stderr.flush()


@contextmanager
def _own_machine(plan: Plan) -> Iterator[None]:
    """A run that changes nothing here takes no lock of its own."""
    if all(each.kind == "ssh" for each in machines_of(plan).values()):
        yield
        return
    with local_agent() as agent:
        if not agent.lock(f"{os.environ.get('KERNCOST_STATE') or '/tmp/kerncost'}-job.lock", 0o444):
            raise BusyError("another job is still using the worker's own machine")
        yield


def _work(assignment: Assignment, store: Store) -> AttemptResult:
    attempt, plan, adapt = assignment.attempt, assignment.plan, partial(bound, config=assignment.config)

    def show(progress: Progress) -> None:
        log(attempt, store.hide(progress.news or progress.step * progress.is_for_a_log))

    if "schedule" in attempt.arguments:
        return NightlyJob(attempt, assignment.config, plan, store, show).run()
    if store.has_run(run_id := attempt.arguments["run"]):
        log(attempt, f"going on with run {run_id[:8]}")
        runner.resume(run_id, store, show, adapt)
    else:
        runner.start(plan, store, show, run_id=run_id)
    failed = sum(trial.status.failed for trial in counted(*store.load(run_id)))
    return AttemptResult("done", f"{count_of(failed, 'trial')} failed" * bool(failed))


def _answers(target: Target) -> bool:
    try:
        MachineConnection(target, as_root=False)
    except TargetError:
        return False
    return True


def _await_boots(plan: Plan) -> None:
    """An earlier attempt may have left a machine rebooting, which is no failure of that machine."""
    for target in (each for each in machines_of(plan).values() if "reboot" in each.allow):
        deadline = time.monotonic() + target.boot_timeout
        while not _answers(target) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def _blamed(plan: Plan, error: TargetError) -> AttemptResult:
    machines = machines_of(plan)
    silent = next((name for name, target in machines.items() if not _answers(target)), None)
    return AttemptResult("fault", str(error), silent or next(iter(machines)), blames_job=not silent)


def _ending(assignment: Assignment) -> AttemptResult:
    try:
        with Store(assignment.server.url, assignment.attempt.fence) as store, _own_machine(assignment.plan):
            interruption.permit.set(store.check_fence)
            if assignment.attempt.number:
                _await_boots(assignment.plan)
            return _work(assignment, store)
    except SupersededError as error:
        return AttemptResult("interrupted", str(error))
    except (BusyError, InUseError) as error:
        return AttemptResult("wait", str(error))
    except (InputError, NoReferenceError) as error:
        return AttemptResult("failed", str(error))
    except StoreError as error:
        return AttemptResult("fault", str(error))
    except TargetError as error:
        return _blamed(assignment.plan, error)


def _end_with_the_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        interruption.interrupt_main_thread()


def main(assignment: Assignment, channel: Channel) -> None:
    try:
        # A terminal's Ctrl-C is for the worker, which passes it on.
        os.setsid()
        interruption.stop_on_sigterm()
        threading.Thread(target=_end_with_the_worker, daemon=True).start()
        os.environ["PGAPPNAME"] = session_name(assignment.attempt.job)
        ending = _ending(assignment)
        signal.signal(signal.SIGTERM, lambda *_: None)
    except KeyboardInterrupt:
        ending = AttemptResult("interrupted", "interrupted")
    with suppress(BrokenPipeError):
        channel.send(ending)
