"""Commands as workloads, and settings as their processes see them."""

import os
import sys
from pathlib import Path

import pytest
from support import SCORE, SIDES, codes, is_alive, need_switch, number_in, primary, run

import kerncost
from kerncost.model.runs import Status
from kerncost.targets.inspection.inspector import MachineInspector

pytestmark = pytest.mark.agent


def logs(result):
    return {trial.config: kerncost.load_log(result.run.id, trial).strip() for trial in result.trials}


def test_a_command_gives_real_user_and_sys():
    burn = "import time\nwhile time.process_time() < 0.1: pass"
    for trial in run({"command": [sys.executable, "-c", burn]}).trials:
        assert trial.values["user"] + trial.values["sys"] >= 0.099
        assert trial.values["real"] >= 0.099
        assert all((trial.boot, trial.build, trial.process))


def test_a_metric_is_the_last_match_and_becomes_primary():
    command = r"echo score: 1; printf '\033[1mscore: %s\033[0m\r\n' $N >&2"
    result = run({"command": command, "metrics": SCORE}, configs={"a": {"env.N": 100}, "b": {"env.N": "1.5e2"}})
    assert (primary(result.findings).metric, primary(result.findings).mean) == ("score", (100, 150))
    assert {(sample.config, sample.value) for sample in result.samples if sample.metric == "score"} == {
        ("a", 100),
        ("b", 150),
    }


def test_prepare_comes_before_every_run_and_warm_ups_before_every_trial():
    workload = {"command": "printf r >> order", "prepare": "printf p >> order", "warmup": 2, "prime": True}
    assert len(run(workload, rounds=1).trials) == 2
    assert Path("order").read_text() == "pr" * (1 + 2 * 3)


def test_values_reach_the_command_as_data():
    nasty = "a b'\"$(touch hit) %41 é\n="
    result = run({"command": ["printenv", "X"]}, configs={"a": {"env.X": nasty}, "b": {"env.X": ""}})
    assert logs(result) == {"a": nasty, "b": ""}
    assert not Path("hit").exists()


@pytest.mark.parametrize(
    ("workload", "status", "reason"),
    [
        ({"command": "echo oops; exit 7"}, Status.NOEXIT, "exit status 7: oops"),
        ({"command": "kill -ABRT $$"}, Status.NOEXIT, "killed by signal 6"),
        ({"command": "no-such-program"}, Status.NORUN, "not found"),
        ({"command": ["no-such-program"]}, Status.NORUN, "cannot run no-such-program: No such file"),
        ({"command": "true", "cwd": "missing"}, Status.NORUN, "cannot enter"),
        ({"command": "true", "prepare": "false"}, Status.NORUN, "prepare: exit status 1"),
        ({"command": "echo nothing", "metrics": SCORE}, Status.FAIL, "matches nothing"),
        ({"command": "echo score: nan", "metrics": SCORE}, Status.FAIL, "'nan', which is not a number"),
        ({"command": "echo score: 1,234", "metrics": SCORE}, Status.FAIL, "not a number"),
        ({"command": "echo score: 1; exit 1", "metrics": SCORE}, Status.NOEXIT, "exit status 1"),
    ],
)
def test_a_failure_gets_its_word_never_a_number_and_the_rest_goes_on(workload, status, reason):
    result = run(workload | {"name": "bad"}, {"name": "good", "command": "true"}, rounds=4)
    bad = [trial for trial in result.trials if trial.workload == "bad"]
    assert [(trial.status, trial.values) for trial in bad] == [(status, {})] * 4  # given up after two rounds
    assert reason in primary(result.findings, "bad").reason
    assert primary(result.findings, "good").n == (4, 4)
    assert not result.findings.complete


def test_a_hanging_command_is_ended_with_its_whole_group():
    command = "trap '' TERM; sleep 600 & echo $! > child-$SIDE; echo so far; wait"
    result = run({"command": command, "timeout": "1s"}, configs=SIDES, rounds=1)
    assert {trial.status for trial in result.trials} == {Status.NOTERM}
    assert logs(result) == {"a": "so far", "b": "so far"}
    assert not any(is_alive(number_in(f"child-{side}")) for side in "ab")


def test_what_a_command_leaves_running_does_not_reach_the_next_trial():
    result = run({"command": "if [ -e pid ] && kill -0 $(cat pid); then exit 1; fi; sleep 600 & echo $! > pid"})
    assert result.findings.complete
    assert not is_alive(number_in("pid"))


def test_a_flood_of_output_keeps_its_start_and_its_end():
    result = run({"command": "echo first; yes | head -c 20000000; echo score: 5", "metrics": SCORE}, rounds=1)
    log = logs(result)["a"]
    assert (log[:5], primary(result.findings).mean) == ("first", (5, 5))
    assert "kerncost left out" in log
    assert len(log) < 2 << 20


@pytest.mark.parametrize(
    ("setting", "off", "on"),
    [
        ("process.ssbd", "thread vulnerable", "thread mitigated"),
        ("process.indirect_branch", "conditional enabled", "conditional disabled"),
    ],
)
def test_a_mitigation_is_in_force_in_the_commands_children(setting, off, on):
    need_switch(setting)
    result = run({"command": "cat /proc/self/status | cat"}, configs={"a": {setting: "off"}, "b": {setting: "on"}})
    assert off in logs(result)["a"]
    assert on in logs(result)["b"]
    assert {trial.config: trial.state[setting] for trial in result.trials} == {"a": "off", "b": "on"}


def test_a_command_that_undoes_its_setting_fails():
    need_switch("process.ssbd")
    undo = [sys.executable, "-c", "import ctypes; ctypes.CDLL(None).prctl(53, 0, 2, 0, 0)"]
    result = run({"command": undo}, configs={"a": {}, "b": {"process.ssbd": "on"}})
    assert "changed its own settings: process.ssbd should be on but reads off" in primary(result.findings).reason


def test_placement_is_in_force_and_commands_are_otherwise_not_pinned():
    cpus = sorted(os.sched_getaffinity(0))
    show = [sys.executable, "-c", "import os; print(sorted(os.sched_getaffinity(0)))"]
    result = run({"use": "getppid"}, {"command": show}, configs={"a": {}, "b": {"process.cpus": cpus[0]}})
    assert logs(result) == {"a": str(cpus), "b": str(cpus[:1])}


def test_memory_is_bound_to_a_node():
    if not Path("/proc/self/numa_maps").exists():
        pytest.skip("this kernel has no NUMA")
    result = run({"command": "head -1 /proc/self/numa_maps"}, configs={"a": {}, "b": {"process.numa_nodes": 0}})
    assert ["bind:0" in logs(result)[config] for config in "ab"] == [False, True]


@pytest.mark.parametrize("workload", [{"command": "touch ran-$SIDE"}, {"use": "getppid"}])
@pytest.mark.parametrize(
    ("setting", "value"), [("process.cpus", "0-4000"), ("process.cpus", "4000"), ("process.numa_nodes", "60")]
)
def test_a_setting_that_did_not_take_effect_fails_before_anything_runs(workload, setting, value):
    result = run(workload, configs={"a": {}, "b": {"env.SIDE": "b", setting: value}})
    assert f"NORUN: {setting} should be {value} but reads" in primary(result.findings).reason
    assert not Path("ran-b").exists()


def test_configs_that_differ_only_on_paper_are_flagged(monkeypatch):
    monkeypatch.setenv("N", "4")
    assert "same_state" in codes(run({"command": "true"}, configs={"a": {}, "b": {"env.N": 4}}).findings)
    assert "same_state" not in codes(run({"command": "true"}).findings)


def test_a_trial_during_which_the_clocksource_changes_fails(monkeypatch):
    monkeypatch.setattr(
        MachineInspector, "live_state", lambda _: {"clocksource": "hpet" if Path("switched").exists() else "tsc"}
    )
    first, second = run({"command": "touch switched"}, rounds=1).trials
    assert (first.status, first.reason) == (Status.FAIL, "clocksource changed from tsc to hpet during the trial")
    assert (second.status, second.state["clocksource"]) == (Status.PASS, "hpet")


@pytest.mark.agent
def test_commands_in_slices_take_turns_on_one_cpu():
    """Each can end only once the other has written, and neither sleeps."""
    line = 'nproc; touch $SIDE; until [ -e a ] && [ -e b ]; do :; done; echo "$SIDE"'
    result = run({"command": line, "turns": "slices", "timeout": "1m"}, configs=SIDES, rounds=1)
    assert {trial.config: kerncost.load_log("last", trial) for trial in result.trials} == {"a": "1\na\n", "b": "1\nb\n"}
    assert all(trial.values["real"] > 0 for trial in result.trials)


@pytest.mark.agent
def test_in_slices_a_failure_is_its_configs_own_and_waiting_is_warned_of():
    configs = {name: {"env.LINE": line} for name, line in (("a", "sleep 0.2"), ("b", "false"), ("c", "sleep 600"))}
    result = run({"command": "$LINE", "turns": "slices", "timeout": "2s"}, configs=configs, rounds=1)
    assert {trial.config: trial.status for trial in result.trials} == {"a": "PASS", "b": "NOEXIT", "c": "NOTERM"}
    assert not any(is_alive(trial.process) for trial in result.trials)
    assert "unfit_for_slices" in codes(result.findings)
    with pytest.raises(kerncost.PlanError, match="run side by side"):
        run({"command": "make", "prepare": "make clean", "turns": "slices"})
