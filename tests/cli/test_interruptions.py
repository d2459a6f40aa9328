"""Whatever cuts a run short, nothing is lost, counted twice or left running."""

import os
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support import KERNCOST, SCORE, cli, eventually, is_alive, need, number_in, primary, spawn, write_plan

import kerncost

# Every run scores its own number. The sixth, which ends round 3, hangs.
HANGS_ONCE = {
    "name": "count",
    "metrics": SCORE,
    "command": "n=$(($(cat n 2>/dev/null) + 1)); echo $n > n; echo score: $n; "
    "if [ $n = 6 ]; then echo $PPID > agent; sleep 600 & echo $! > sleeper; wait; fi",
}


def start_and_hang():
    process = spawn("run", write_plan(HANGS_ONCE, rounds=5), start_new_session=True)
    number_in("sleeper")
    return process


def assert_resumes_whole():
    eventually(lambda: not is_alive(number_in("sleeper")) and not is_alive(number_in("agent")))
    assert [(run.state, run.rounds) for run in kerncost.list_runs()] == [("interrupted", 2)]
    cli("show", "last", status=3)
    cli("resume", "last")
    result = kerncost.load_run()
    assert sorted(sample.value for sample in result.samples if sample.metric == "score") == [
        1,
        2,
        3,
        4,
        7,
        8,
        9,
        10,
        11,
        12,
    ]
    assert [(t.attempt, t.values["score"]) for t in result.trials if t.round == 3] == [(1, 5), (2, 7), (2, 8)]
    assert result.trials[4].config == result.trials[5].config
    assert not list(Path().glob("*.lock"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_shows_what_there_is_and_how_to_go_on(number):
    process = start_and_hang()
    os.killpg(process.pid, number)
    output, errors = process.communicate()
    assert process.returncode == 3
    assert "2 rounds" in output
    assert "To go on: kerncost resume" in errors
    assert_resumes_whole()


def test_kill_9():
    process = start_and_hang()
    assert [run.state for run in kerncost.list_runs()] == ["running"]
    assert "in use by another kerncost" in cli("resume", "last", status=2).stderr
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert_resumes_whole()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_death_of_the_agent(number):
    process = start_and_hang()
    os.kill(number_in("agent"), number)
    errors = process.communicate()[1]
    assert process.returncode == 3
    assert "the agent has ended" in errors
    assert_resumes_whole()


def test_a_store_that_cannot_grow():
    cli("run", write_plan({"command": "true"}))
    limit = Path("store.sqlite").stat().st_size + 100_000
    plan = write_plan({"command": "head -c 20000 /dev/urandom"}, rounds=12)
    process = spawn("run", plan, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    errors = process.communicate()[1]
    assert process.returncode == 3
    assert "is the disk full" in errors
    before = kerncost.load_run()
    assert 0 < len(before.trials) < 24
    after = kerncost.resume_run()
    assert after.trials[: len(before.trials)] == before.trials
    assert primary(after.findings).n == (12, 12)


def test_resuming_a_finished_run_adds_nothing():
    cli("run", write_plan({"command": "true"}))
    before = kerncost.load_run()
    assert kerncost.resume_run() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [("machine = 'other'", "another machine"), ("state = json_set(state, '$.kernel', '2.6')", "kernel was '2.6'")],
)
def test_a_run_does_not_go_on_under_other_conditions(change, message):
    cli("run", write_plan({"command": "true"}))
    with closing(sqlite3.connect("store.sqlite")) as connection:
        connection.executescript(f"UPDATE runs SET stop_reason = NULL; UPDATE targets SET {change}")
    assert message in cli("resume", status=2).stderr


def test_the_loss_of_the_terminal_interrupts_a_run_like_ctrl_c():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with spawn("run", write_plan({"command": "echo $$ > started; sleep 600"})) as process:
        number_in("started")
        process.send_signal(signal.SIGHUP)
        errors = process.communicate()[1]
    assert process.returncode == 3
    assert "kerncost resume" in errors


def test_a_terminal_that_is_closed_gives_the_exit_status_of_an_interruption():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    ours, theirs = os.openpty()
    command = [need("setsid"), "--wait", "--ctty", *KERNCOST, "run", "--quiet"]
    plan = write_plan({"command": "echo $$ > started; sleep 600"})
    with subprocess.Popen([*command, plan], stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        number_in("started")
        os.close(ours)
    assert (process.returncode, kerncost.list_runs()[0].state) == (3, "interrupted")
