"""What is particular to netperf, lmbench, memcached, will-it-scale and schbench, and to definitions with a base."""

import os
import re
from pathlib import Path

import pytest
from samples import PROGRAMS, output
from support import ROOT, TWINS, make_plan, need, run, write

import kerncost
from kerncost.errors import InputError, PlanError


def run_quick(workload, folder, configs=TWINS, **keys):
    return run(workload, configs=configs, target={"scratch": str(folder)}, size="quick", rounds=1, **keys)


def logs(result):
    return {trial.config: kerncost.load_log("last", trial) for trial in result.trials}


@pytest.mark.slow
@pytest.mark.usefixtures("non_free_programs")
def test_the_rates_of_several_netperfs_add_up(scratch_folder):
    result = run_quick({"use": "netperf_rr_tcp"}, scratch_folder, {"a": {}, "b": {"env.THREADS": 3}})
    for trial in result.trials:
        rates = re.findall(r"^\d.* (\d+\.\d\d) *$", logs(result)[trial.config], re.MULTILINE)
        assert len(rates) == {"a": 1, "b": 3}[trial.config]
        assert trial.values["rate"] == pytest.approx(sum(map(float, rates)))


@pytest.mark.slow
@pytest.mark.usefixtures("non_free_programs")
@pytest.mark.parametrize("use", ["netperf_tcp_stream", "netperf_udp_stream", "memcached"])
def test_a_server_binds_only_to_loopback(use, scratch_folder):
    need("memcached")
    trace = scratch_folder.parent / "binds"
    target = {
        "scratch": str(scratch_folder),
        "enter": [need("strace"), "-fqq", "--seccomp-bpf", "-ebind", f"-o{trace}"],
    }
    result = run({"use": use}, target=target, size="quick", rounds=1)
    assert [trial.reason for trial in result.trials] == [None, None]
    assert set(re.findall(r'inet_(?:addr\(|pton\(\w+, )"(.*?)"', trace.read_text())) == {"127.0.0.1"}


@pytest.mark.usefixtures("non_free_programs")
def test_lmbench_does_not_time_an_exec_that_fails(scratch_folder):
    if os.path.exists("/var/tmp/lmbench/hello"):
        pytest.skip("lmbench's hello is in its place")
    result = run_quick({"use": "lmbench_exec"}, scratch_folder)
    assert all(trial.reason.endswith("/hello at /var/tmp/lmbench/hello") for trial in result.trials)


def test_a_miss_of_memcached_fails_the_trial():
    (workload,) = make_plan({"use": "memcached"}).workloads
    assert workload.parse_output(output("memaslap.txt")) == ({"rate": 65952, "requests": 65957}, 65957)
    with pytest.raises(ValueError, match="get_misses: 10"):
        workload.parse_output(output("memaslap.txt").replace("get_misses: 0", "get_misses: 10"))


def stand_in(folder, program, sample, *sources):
    """A source tree whose Makefile makes a program that prints its arguments, and what the real one printed."""
    for source in sources:
        write(f"{folder}/{source}", f'#!/bin/sh\necho "arguments: $*"\ncat "{PROGRAMS / sample}"\n')
    write(f"{folder}/Makefile", f"{program}:\n\tcp {sources[0]} $@; chmod +x $@\n")


@pytest.mark.parametrize("is_built", [False, True])
@pytest.mark.parametrize(
    ("use", "program", "sample", "sources", "arguments", "value"),
    [
        (
            "will_it_scale",
            "page_fault1_processes",
            "will-it-scale.txt",
            ["main.c", "tests/page_fault1.c"],
            "-t 3 -s 1",
            1605409,
        ),
        ("schbench", "schbench", "schbench-new.txt", ["schbench.c"], "-m 1 -t 3 -r 1", 140),
    ],
)
def test_a_program_comes_from_the_users_folder_which_stays_as_it_is(
    use, program, sample, sources, arguments, value, is_built, scratch_folder
):
    stand_in("my tree", program, sample, *sources)
    if is_built:
        os.chmod(Path("my tree", sources[0]).rename(Path("my tree", program)), 0o755)
    before = sorted(Path("my tree").rglob("*"))
    result = run_quick({"use": use, "params": {"source": "my tree", "threads": 3}}, scratch_folder)
    assert [trial.values[result.run.workloads[0].primary.name] for trial in result.trials] == [value] * 2
    assert f"arguments: {arguments}\n" in logs(result)["a"]
    assert sorted(Path("my tree").rglob("*")) == before


@pytest.mark.parametrize(
    ("use", "message"), [("will_it_scale", "nor tests/page_fault1.c"), ("schbench", "nor schbench.c")]
)
def test_a_wrong_folder_is_named(use, message, scratch_folder):
    with pytest.raises(InputError, match=r"lacks \S+/elsewhere"):
        run_quick({"use": use, "params": {"source": "elsewhere"}}, scratch_folder)
    write("elsewhere/README", "")
    result = run_quick({"use": use, "params": {"source": "elsewhere"}}, scratch_folder)
    assert [trial.reason.endswith(message) for trial in result.trials] == [True, True]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["will-it-scale", "schbench"])
def test_a_real_checkout_is_built_and_run(name, scratch_folder):
    if not (checkout := ROOT / "build" / "checkouts" / name).exists():
        pytest.skip(f"there is no checkout in {checkout}")
    result = run_quick({"use": name.replace("-", "_"), "params": {"source": str(checkout)}}, scratch_folder)
    assert [(trial.reason, trial.values["rate"] > 0) for trial in result.trials] == [(None, True)] * 2


def test_a_definition_replaces_and_removes_keys_of_its_base():
    own = {"based_on": "wrk", "command": "bench -d 5", "latency": ""}
    mine, wrk = make_plan({"use": "mine"}, {"use": "wrk"}, benchmarks={"mine": own}).workloads
    assert mine.steps == {step: text for step, text in wrk.steps.items() if step != "latency"} | {
        "command": "bench -d 5"
    }
    assert (mine.needs, mine.client_needs, mine.unexported) == (["nginx"], ["wrk"], wrk.unexported)


@pytest.mark.parametrize(
    ("base", "message"), [("ngnix", "no built-in benchmark is named 'ngnix'.*nginx"), (1, "based_on")]
)
def test_a_wrong_base_is_named(base, message):
    with pytest.raises(PlanError, match=message):
        make_plan({"use": "mine"}, benchmarks={"mine": {"based_on": base, "command": "true"}})
