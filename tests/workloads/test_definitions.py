"""Benchmarks of the user's own, and what happens around any benchmark."""

import os
import signal
from pathlib import Path

import pytest
import tomli_w
from support import (
    GETPPID,
    SIDES,
    by_config,
    cli,
    cli_json,
    eventually,
    is_alive,
    make_plan,
    need,
    number_in,
    run,
    spawn,
    write,
    write_plan,
)

import kerncost
from kerncost.plan.builtin import read_template

pytestmark = pytest.mark.agent

SCORED = {"metrics": {"score": {"pattern": r"score: (\S+)", "better": "higher"}}}
MINE = {"use": "mine"}


def plan_keys_for(folder, definition, **keys):
    return {"benchmarks": {"mine": definition}, "target": {"scratch": str(folder)}} | keys


def test_steps_run_in_order_with_fresh_folders_and_parameters_as_data(scratch_folder, scratch):
    definition = SCORED | {
        "params": {"text": "", "size": "1KiB", "jobs": "$CPUS"},
        "quick": {"size": "2KiB"},
        "cases": {"big": {"size": "1MiB"}},
        "preface": f'note() {{ echo "$@" >> {scratch}/steps; }}',
        "files": {"input": "42"},
        "setup": "note setup; echo 1 > kept",
        "prepare": "note prepare $(ls); touch left",
        "command": 'note "$TEXT" $SIZE $JOBS; echo score: $(($(cat "$KEPT/kept") + $(cat input)))',
        "cleanup": "note cleanup",
    }
    text = "$(touch injected) '\" *"
    result = run(
        {"use": "mine_big", "params": {"text": text}},
        **plan_keys_for(scratch_folder, definition, size="quick", rounds=1),
    )
    trial = ["prepare input", f"{text} 1048576 {os.cpu_count()}", "cleanup"]
    assert Path("steps").read_text().splitlines() == ["setup", *trial, *trial]
    assert [trial.values["score"] for trial in result.trials] == [43, 43]
    assert not [name for name in result.trials[0].state if name.startswith("env.")]


def test_a_parameter_can_be_a_factor(scratch_folder):
    definition = SCORED | {"params": {"level": 1}, "command": "echo score: $LEVEL"}
    result = run(MINE, **plan_keys_for(scratch_folder, definition, configs={"a": {}, "b": {"env.LEVEL": 3}}))
    assert by_config(result)["b"].mean == (1, 3)


@pytest.mark.parametrize("place", ["config/kerncost/benchmarks", "mine"])
def test_a_definition_in_a_folder_is_stored_with_the_run(scratch_folder, place):
    path = write(f"{place}/mine.toml", tomli_w.dumps(SCORED | {"command": "echo score: 5"}))
    os.makedirs("mine", exist_ok=True)
    cli("run", write_plan(MINE, benchmark_folder="mine", target={"scratch": str(scratch_folder)}))
    assert ("a benchmark of your own" in cli("workloads").stdout) == (place != "mine")
    os.remove(path)
    os.rmdir("mine")
    again = write("again.toml", cli("show", "--plan").stdout)
    assert cli_json("run", again)["comparisons"][0]["mean"] == [5, 5]


@pytest.mark.parametrize(
    ("definition", "reason"),
    [
        (SCORED | {"command": "echo nothing"}, "FAIL: the pattern of score matches nothing"),
        (SCORED | {"command": "echo score: 0"}, "FAIL: score is zero"),
        (
            SCORED | {"command": "echo score: 1; echo I/O error", "failure": "I/O error"},
            "FAIL: the output shows a failure",
        ),
        ({"command": "false; true"}, "NOEXIT: exit status 1"),
        ({"setup": "echo no room; exit 4", "command": "true"}, "NORUN: setup: exit status 4: no room"),
        ({"command": "echo hello", "parser": "postmark"}, "FAIL: the output holds no result of postmark"),
        (
            {"server": "echo bad line; exit 1", "command": "true"},
            "the server ended as it started: exit status 1: bad line",
        ),
        ({"server": "exec sleep 60", "command": "true"}, "NORUN: the server is not ready"),
        (
            {
                "server": 'echo $$ > pid; exec "$AGENT" sink $ADDRESS $PORT',
                "command": "pid=$(cat ../*/pid); kill $pid; until grep -q zombie /proc/$pid/status; do sleep 0.1; done",
            },
            "NOEXIT: the server ended during the trial",
        ),
    ],
)
def test_what_goes_wrong_fails_the_trial_and_leaves_nothing(scratch_folder, definition, reason):
    result = run(MINE | {"timeout": 3}, **plan_keys_for(scratch_folder, definition, rounds=1))
    assert reason in by_config(result)["b"].reason
    assert [trial.values for trial in result.trials] == [{}, {}]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_server_daemon_or_file(scratch_folder, scratch, how):
    definition = {
        "setup": "mkdir -p a/b; touch a/b/c; chmod 0 a/b; ln -s " + str(scratch) + " link",
        "server": f'echo $$ > {scratch}/server; exec "$AGENT" sink $ADDRESS $PORT',
        "command": f"setsid sh -c 'echo $$ > {scratch}/daemon; exec sleep 600' & sleep 600",
    }
    with spawn("run", write_plan(MINE, **plan_keys_for(scratch_folder, definition))) as controller:
        processes = [number_in("server"), number_in("daemon")]
        controller.send_signal(how)
    eventually(lambda: not os.listdir(scratch_folder))
    assert not any(map(is_alive, processes))
    assert Path("plan.toml").exists()


def test_what_is_missing_gets_one_install_command_and_nothing_runs(scratch_folder):
    need("apt-get")
    benchmarks = {
        "one": {"needs": ["sh", "no-such-a"], "command": "true"},
        "two": {"needs": ["no-such-b"], "packages": {"no-such-b": "b-tools"}, "command": "true", "disk": "999TiB"},
        "bsd": {"systems": ["OpenBSD"], "command": "true", "memory": "999TiB"},
    }
    plan = write_plan(
        *({"use": name} for name in benchmarks), benchmarks=benchmarks, target={"scratch": str(scratch_folder)}
    )
    errors = cli("run", plan, status=2).stderr
    assert errors.count("apt-get install") == 1
    assert "apt-get install --no-install-recommends b-tools no-such-a\n" in errors
    assert "it runs on OpenBSD, not Linux" in errors
    assert f"{scratch_folder} on local has" in errors
    assert "bsd needs 999TiB of memory" in errors
    assert kerncost.list_runs() == []
    assert "b-tools no-such-a" in cli("run", "--dry-run", plan, status=2).stdout


def test_an_optional_benchmark_is_left_out_where_it_cannot_run(scratch_folder):
    result = run(
        MINE | {"optional": True}, GETPPID, **plan_keys_for(scratch_folder, {"needs": ["no-such"], "command": "true"})
    )
    assert (by_config(result, "mine")["b"].status, result.findings.complete) == ("not_applicable", True)


def test_objects_can_go_on_tmpfs(scratch_folder):
    try:
        result = run(MINE | {"tmpfs": True}, **plan_keys_for(scratch_folder, {"command": "stat -f -c %T ."}))
    except kerncost.InputError:
        pytest.skip("this machine has no tmpfs that may hold programs")
    assert kerncost.load_log("last", result.trials[0]) == "tmpfs\n"


STAND_INS = {
    "compilebench": """for phase in 'intial create:50' compile:60 'read compiled tree:70'; do
echo "${phase%:*} total runs 3 avg ${phase#*:}.00 MB/s (user 0.4s sys 2.4s)"; done""",
    # The receiver listens until the sender is done, and then reports.
    "udpbench": """side=$7 rate=9e+08; touch $side
[ $side = send ] || { rate=4e+08; $KERNCOST_AGENT sink $8 $4 & until [ -e ../*/send ]; do sleep 0.1; done; }
echo "$side: syscalls 8, packets 8, frame 1, payload $2, ip 1500, ether 1538, duration 1.0, bit/s $rate, start 1" """,
}


def test_the_programs_that_debian_lacks_on_their_saved_output(scratch_folder, scratch, monkeypatch):
    for name, script in STAND_INS.items():
        os.chmod(write(f"bin/{name}", f"#!/bin/sh\n{script}\n"), 0o755)
    write("dataset-unpatched", "")
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    phases = [{"use": f"compilebench_{case}", "params": {"data": "."}} for case in ("create", "compile", "read")]
    result = run(*phases, {"use": "udpbench"}, target={"scratch": str(scratch_folder)}, size="quick", rounds=1)
    assert [comparison.mean[0] for comparison in result.findings.comparisons if comparison.primary] == [50, 60, 70, 4e8]


def test_evidence_comes_from_runs_that_do_not_count(scratch_folder, scratch):
    counting = {"name": "count", "command": f"echo >> {scratch}/runs; sleep 0.1"}
    profile = 'echo "$WORKLOAD under $CONFIG is $(cat /proc/$PID/comm)"; sleep 600; echo report'
    result = run(counting, GETPPID, configs=SIDES, evidence=True, profile=profile)
    assert Path("runs").read_text() == "\n" * (4 + 2 * 2)
    assert by_config(result, "count")["b"].n == (2, 2)
    evidence = {(entry["workload"], entry["config"]): entry for entry in result.to_json()["evidence"]}
    assert evidence.keys() == {(workload, config) for workload in ("count", "getppid") for config in "ab"}
    assert min(evidence["count", "a"]["per_second"][name] for name in ("context_switches", "faults")) > 0
    log = cli("show", "--log", evidence["count", "b"]["profile_trial"]).stdout
    assert log == "count under b is kerncost-agent\nreport\n"
    assert "Evidence, per second" in cli("show").stdout
    assert result.findings.complete


@pytest.mark.parametrize(
    ("workload", "definition", "message"),
    [
        ({"use": "fio_randraed"}, None, "Did you mean 'fio_randread'"),
        ({"use": "fio", "params": {"sise": 1}}, None, "Did you mean 'size'"),
        ({"use": "fio", "params": {"depth": "many"}}, None, "depth must be a whole number"),
        ({"use": "fio", "prepare": "x"}, None, "this key is for commands, and `use` names a benchmark"),
        ({"use": "getppid", "tmpfs": True}, None, "this key is for benchmarks"),
        ({"use": "nginx", "files": {"own.conf": "missing"}}, None, "No such file"),
        ({"use": "nginx", "client": "other"}, None, "no target is named 'other'"),
        (MINE, {"comand": "x"}, "Did you mean 'command'"),
        (MINE, {"command": "x", "params": {"path": "x"}}, "'path' cannot be a parameter"),
        (MINE, {"command": "x", "quick": {"size": 1}}, "size is not among its params"),
        (MINE, {"command": "x", "parser": "fiio"}, "Did you mean 'fio'"),
        (MINE, {"command": "x", "files": {"../x": ""}}, "should match pattern"),
        (MINE, {"command": "x", "metrics": {"m": {"better": "lower"}}}, "needs a pattern"),
    ],
)
def test_a_mistake_about_a_benchmark(workload, definition, message):
    with pytest.raises(kerncost.PlanError, match=message):
        make_plan(workload, benchmarks={"mine": definition} if definition else {})


STUDIES = [
    "freebsd-pti",
    "linux-pti",
    "dragonfly-ibrs",
    "linux-ibrs",
    "pti-calls",
    "suite",
    "suite-guest",
    "openbsd-clock",
    "linux-clock",
    "openbsd-history",
]


@pytest.mark.parametrize("name", [*STUDIES, "network"])
def test_each_study_is_a_plan_that_loads_at_both_sizes(name):
    assert name in cli("init", "--help").stdout
    path = write("plan.toml", read_template(name))
    full, quick = kerncost.load_plan(path), kerncost.load_plan(path, size="quick")
    assert [workload.definition for workload in full.workloads] != [workload.definition for workload in quick.workloads]
