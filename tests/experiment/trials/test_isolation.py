"""A trial measures its own config: no daemon, lost output or earlier trial stands in for it."""

import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import (
    SCORE,
    SIDES,
    analyse,
    codes,
    eventually,
    guest,
    invented,
    is_alive,
    need,
    number_in,
    primary,
    run,
    spawn,
    write,
    write_plan,
)

import kerncost
from kerncost.experiment.trials import outside_work
from kerncost.targets.inspection.activity import Process

pytestmark = pytest.mark.agent
COSTS = {"a": {"env.COST": 100}, "b": {"env.COST": 150}}
# Starts a daemon unless one is running. That keeps the settings of its starter, and ignores SIGTERM if asked to.
ENSURE = """[ -s pid ] && kill -0 $(cat pid) 2>/dev/null && exit
rm -f pid
setsid sh -c '[ -z "$STUBBORN" ] || trap "" TERM; echo $COST > answer; echo $$ >> pids; echo $$ > pid
setsid sleep 600 & echo $! >> pids; echo > ready; wait' > /dev/null 2>&1 &
until [ -s ready ]; do sleep 0.01; done; rm ready
"""
ASK = "echo score: $(cat answer)"


def daemons():
    with open("pids") as file:
        return [int(line) for line in file]


@pytest.mark.parametrize(
    "workload",
    [
        {"prepare": "sh ensure.sh", "command": ASK},
        {"command": f"sh ensure.sh; {ASK}", "warmup": 1},
        {"command": f"sh ensure.sh; {ASK}", "prime": True},
    ],
)
def test_a_daemon_serves_its_own_trial_and_no_other(workload):
    write("ensure.sh", ENSURE)
    result = run(workload | {"metrics": SCORE}, configs=COSTS, rounds=3)
    assert primary(result.findings).mean == (100, 150)
    assert not any(map(is_alive, daemons()))
    assert "kerncost ended what was left running" in kerncost.load_log("last", result.trials[0])


def test_a_daemon_that_ignores_sigterm_is_killed():
    write("ensure.sh", ENSURE)
    result = run({"command": "STUBBORN=1 sh ensure.sh"}, rounds=1)
    assert result.findings.complete
    assert not any(map(is_alive, daemons()))


def test_a_benchmarks_daemon_ends_with_its_trial_wherever_it_works(scratch):
    write("ensure.sh", ENSURE)
    inside = f"cd {shlex.quote(str(scratch))};"
    mine = {"prepare": f"{inside} sh ensure.sh", "command": f"{inside} {ASK}", "metrics": SCORE}
    result = run({"use": "mine"}, benchmarks={"mine": mine}, configs=COSTS)
    assert primary(result.findings).mean == (100, 150)
    assert not any(map(is_alive, daemons()))


def test_an_interrupted_trial_leaves_no_daemon():
    write("ensure.sh", ENSURE)
    with spawn("run", write_plan({"command": "sh ensure.sh; echo $$ > waiting; sleep 600"})) as process:
        number_in("waiting")
        process.kill()
    eventually(lambda: not any(map(is_alive, daemons())))


def chatter(megabytes):
    return f"yes {'x' * 60} | head -c {megabytes << 20}; echo"


@pytest.mark.parametrize(("before", "after"), [(2, 2), (0, 5), (1, 1)])
def test_a_pattern_finds_its_last_match_anywhere_in_a_long_output(before, after):
    command = f"echo score: 1; {chatter(before)}; echo score: $COST; {chatter(after)}"
    assert primary(run({"command": command, "metrics": SCORE}, configs=COSTS, rounds=1).findings).mean == (100, 150)


def test_a_benchmark_sees_a_failure_in_the_middle_of_a_long_output():
    command = f"{chatter(1)}; echo FATAL; {chatter(2)}; echo score: 1"
    result = run({"use": "mine"}, benchmarks={"mine": {"command": command, "failure": "FATAL", "metrics": SCORE}})
    assert "the output shows a failure: FATAL" in primary(result.findings).reason


def test_output_that_could_not_be_kept_fails_the_trial():
    command = f"echo score: 1; {chatter(1)}; echo score: 2; {chatter(2)}"
    result = run({"command": command, "metrics": SCORE}, target={"scratch": "/no/such/folder"}, rounds=1)
    assert "of the output could not be searched" in primary(result.findings).reason


@pytest.mark.slow
def test_a_guest_ends_daemons_and_keeps_a_long_output():
    for program in ("setsid", "yes", "head", "sleep"):
        need(program)
    start = "[ -s pid ] && kill -0 $(cat pid) && exit 1; setsid sleep 600 & echo $! > pid; sleep 0.3"
    command = f"{start}; echo score: 1; {chatter(1)}; echo score: $COST; {chatter(1)}"
    result = run({"command": command, "metrics": SCORE}, configs=COSTS, target=guest(), rounds=1)
    assert primary(result.findings).mean == (100, 150)


SERVER = """import socket, time
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
while True:
    with listener.accept()[0] as client:
        done = time.process_time() + 0.3
        while time.process_time() < done:
            pass
        client.sendall(b"done")
"""


def test_work_that_a_running_server_does_is_named(scratch, monkeypatch):
    # On a busy machine the server gets only a part of the trial's time.
    monkeypatch.setattr(outside_work, "_MIN_SHARE_OF_TRIAL", 0.01)
    (scratch / "the-server").symlink_to(sys.executable)
    with subprocess.Popen(["./the-server", "-c", SERVER], stdout=subprocess.PIPE, text=True) as server:
        try:
            client = [need("bash"), "-c", f"cat < /dev/tcp/127.0.0.1/{int(server.stdout.readline())}"]
            reached = run({"command": client}, configs=SIDES, rounds=3)
            argument = run({"command": [*client[:2], f"{client[2]}; echo $SIDE"]}, configs=SIDES, rounds=2)
        finally:
            server.kill()
    (warning,) = (caveat for caveat in reached.findings.warnings if "the-server" in caveat.message)
    assert warning.code == "setting_not_reached"
    assert "setting_not_reached" not in codes(argument.findings)


def test_cpu_time_of_a_worker_that_ends_counts_once_for_its_parent():
    before = {1: Process("init", 0, 0), 5: Process("db", 1, 1.0), 6: Process("db", 5, 7.0)}
    after = {1: Process("init", 0, 0), 5: Process("db", 1, 8.5), 7: Process("db", 5, 0.25)}
    assert outside_work.seconds_used(before, after) == {1: 0, 5: 0.5, 7: 0.25}


def interleaved(rng, rounds, *, left_behind=0.0, second_is_faster=0.0, noise=None):
    """A run of two configs in random order. A trial after one of b costs `left_behind` more."""
    run, trials = invented([0] * rounds, [0] * rounds)
    ordered = []
    previous = "a"
    for number in range(rounds):
        drift = rng.normal(0, 3)
        for position, trial in enumerate(rng.permutation(trials[2 * number : 2 * number + 2]).tolist()):
            value = 100 + drift
            if trial.config == "b":
                value += 10
            if previous == "b":
                value += left_behind
            value += (noise or rng.normal)() - second_is_faster * position
            ordered.append(replace(trial, values={"time": value}))
            previous = trial.config
    return run, ordered


def test_a_value_that_depends_on_the_config_before_it_gets_a_warning():
    findings = analyse(*interleaved(np.random.default_rng(1), 20, left_behind=20))
    (warning,) = (caveat for caveat in findings.warnings if caveat.code == "carry_over")
    assert "higher after b than after a" in warning.message


@pytest.mark.parametrize("rounds", [10, 60])
@pytest.mark.parametrize("kind", ["normal", "spiky", "warm cache"])
def test_that_warning_is_rare_without_a_cause(rounds, kind):
    rng = np.random.default_rng(2)
    keys = {
        "normal": {"noise": lambda: rng.normal(0, 5)},
        "spiky": {"noise": lambda: rng.normal() + (50 if rng.random() < 0.05 else 0)},
        "warm cache": {"second_is_faster": 5},
    }[kind]
    assert sum("carry_over" in codes(analyse(*interleaved(rng, rounds, **keys))) for _ in range(100)) <= 5
