"""The controller is killed at seeded moments. What stands in for a system setting is a file in the test's folder."""

import multiprocessing
import os
import random
import signal
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from support import EFFORT, GETPPID, ROOT, SCORE, cli, eventually, write, write_plan

import kerncost
from kerncost.cli import main
from kerncost.experiment.run.other_load import OtherLoad
from kerncost.targets.connection.machine_connection import BusyError

# Moments are counted in calls of these parts, so that the analysis does not get most of them.
PARTS = tuple(str(ROOT / "src/kerncost" / part) for part in ("targets", "experiment", "store"))
_PROCESSES = multiprocessing.get_context("fork")


def controller(calls, last, number):
    """Runs the plan, and sends itself the signal `number` at the moment `last`."""

    def count(frame, event, _):
        if event in ("call", "c_return") and frame.f_code.co_filename.startswith(PARTS):
            calls.value += 1
            if calls.value == last:
                os.kill(os.getpid(), number)

    sys.stdout = sys.stderr = open("output", "w", buffering=1)  # noqa: SIM115
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setprofile(count)
    main(["run", "plan.toml"])


def run_controller(last=0, number=0):
    """Runs the controller in a child process. Returns its exit status, and its number of moments."""
    calls = _PROCESSES.RawValue("q")
    process = _PROCESSES.Process(target=controller, args=(calls, last, number))
    process.start()
    process.join()
    return process.exitcode, calls.value


def surviving_processes():
    mark = f"KERNCOST_STATE={os.environ['KERNCOST_STATE']}\0".encode()
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if mark in path.read_bytes():
                yield path


@pytest.fixture
def moments(scratch, monkeypatch):
    if os.geteuid():
        pytest.skip("changing a machine takes root")
    # Its calls depend on the clock and on the other processes, so the number of moments would too.
    monkeypatch.setattr(OtherLoad, "state_since_last_reading", lambda *_: {})
    shield = write(scratch / "shield", "up\n")
    custom = {"set": f"echo $VALUE >> {shield}", "check": f"tail -n1 {shield}", "undo": f"echo $OLD >> {shield}"}
    counter = {"name": "count", "command": "echo >> count; echo score: $(wc -l < count)", "metrics": SCORE}
    keys = {"configs": {"up": {}, "down": {"custom.shield": "down"}}, "custom": {"shield": custom}}
    cli("enroll", write_plan(counter, GETPPID, target={"allow": ["runtime"]}, **keys))
    # The first run has the imports and the store's tables to make.
    cli("run", "plan.toml")
    status, count = run_controller()
    assert status == 0
    return count


@pytest.mark.parametrize("seed", range(max(EFFORT // 4, 1)))
@pytest.mark.parametrize(("number", "times"), [(signal.SIGKILL, 20), (signal.SIGINT, 5)], ids=["kill", "interrupt"])
def test_no_moment_loses_a_trial_or_leaves_a_setting_or_a_process(moments, number, times, seed):
    for last in random.Random(seed + 100 * number).sample(range(1, moments * 97 // 100), min(times, 3 * EFFORT)):
        print("moment", last, "of", moments)
        earlier = kerncost.load_run()
        known = {run.id for run in kerncost.list_runs()}
        write("count", "")
        status, _ = run_controller(last, number)
        if number == signal.SIGINT:
            output = Path("output").read_text()
            assert (status, "Interrupted" in output, "Traceback" in output) == (3, True, False), output
        else:
            assert status == -number
        eventually(restores, pause=0.1)
        assert Path("shield").read_text().split()[-1] == "up"
        eventually(lambda: not list(surviving_processes()), pause=0.05)
        with closing(sqlite3.connect("store.sqlite")) as store:
            assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        runs = kerncost.list_runs()
        assert kerncost.load_run(earlier.run.id).trials == earlier.trials
        if runs[-1].id not in known:
            assert_resumes_with_all_but_the_last_trial()


def restores():
    # The dead controller's agent may hold the lock for another moment.
    with suppress(BusyError):
        return kerncost.restore("plan.toml")
    return None


def assert_resumes_with_all_but_the_last_trial():
    stored = kerncost.load_run().trials
    begun = len(Path("count").read_text())
    scores = [trial.values["score"] for trial in stored if trial.workload == "count" and trial.values]
    assert scores in (list(range(1, begun + 1)), list(range(1, begun)))
    result = kerncost.resume_run()
    assert result.trials[: len(stored)] == stored
    assert result.findings.complete
    assert [comparison.n for comparison in result.findings.comparisons if comparison.primary] == [(2, 2)] * 2
