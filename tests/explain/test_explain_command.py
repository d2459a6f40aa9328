"""`kerncost explain` with the real perf: here, over SSH and in a guest."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from slowed_programs import slowed_program
from sources import GitRepository, source_plan
from support import SIDES, cli, cli_json, guest, long_table, missing, need, run, write_plan

import kerncost
from kerncost.explain import perf
from kerncost.store.pruning import prune_logs
from kerncost.store.store import Store


@pytest.fixture(autouse=True)
def may_sample():
    if subprocess.run([need("perf"), "stat", "-e", "task-clock", "true"], capture_output=True).returncode:
        missing("perf is not allowed to run here")


@pytest.fixture
def rounds(monkeypatch):
    """Every profile gets eight rounds of one run each, however busy the machine is."""
    monkeypatch.setattr("kerncost.explain.profiling._ROUNDS", 8)
    monkeypatch.setattr("kerncost.explain.profiling._FEWEST_ROUNDS", 8)
    monkeypatch.setattr("kerncost.explain.profiling._SAMPLING_SHARE", 0)


def slowed_run(*, flags=("-O1",), **keys):
    """Runs a program in which one function adds twice the time of the whole."""
    program = slowed_program(".", 1, 200, steps=5000, flags=flags)
    configs = {"old": {"env.EXTRA": "0"}, "new": {"env.EXTRA": str(program.extra)}}
    return program, run({"name": "work", "command": [str(program.path)]}, configs=configs, rounds=3, **keys)


def codes_of(explanation):
    return {warning["code"] for warning in explanation["warnings"]}


@pytest.mark.agent
def test_the_slowed_function_is_named_stored_drawn_and_copied(rounds):
    program, result = slowed_run()
    cli("report", "--out", "site")
    document = cli_json("explain", "--folded", "stacks")
    (explanation,) = document["explanations"]
    first = explanation["functions"][0]
    assert (first["name"], first["space"], first["object"]) == (program.function, "user", program.path.name)
    assert 0 < first["interval"][0] < first["change"] < first["interval"][1]
    assert 70 < first["share_percent"] < 130
    assert "minor_faults" in [count["metric"] for count in explanation["counts"]]
    rows = [line.rsplit(" ", 2) for line in Path("stacks/1-work-new.diff.folded").read_text().splitlines()]
    rise = sum(int(after) - int(before) for stack, before, after in rows if stack.endswith(program.function))
    assert rise == pytest.approx(1e9 * first["change"], rel=0.001)

    # The profiled trials are no part of the run, and are measured only once.
    assert [listed.id for listed in kerncost.list_runs()] == [result.run.id]
    assert kerncost.load_run().trials == result.trials
    program.path.unlink()
    assert f"The largest rise is in {program.function}()" in " ".join(cli("explain", "--plain").stdout.split())
    cli("report", "--out", "site")
    assert "Flame graph of work" in next(Path("site/runs").glob("*/index.html")).read_text()
    cli("report", "last", "--out", "one.html")
    assert f">{program.function}</text>" in Path("one.html").read_text()
    with Store() as store:
        prune_logs(store, 0)
    kerncost.export_store("copy.sqlite")
    assert cli_json("explain", "--store", "copy.sqlite") == document
    assert "could not be profiled under new: cannot run" in cli("explain", "--again", status=3).stderr
    assert cli_json("explain") == document


@pytest.mark.slow
def test_it_works_over_ssh(rounds, machine):
    program, _ = slowed_run(target=machine)
    assert kerncost.explain_run().explanations[0].functions[0].name == program.function


def test_without_perf_the_time_is_split_and_events_are_counted(rounds, monkeypatch):
    slowed_run()
    monkeypatch.setenv("PATH", "/nowhere")
    (explanation,) = cli_json("explain")["explanations"]
    assert (explanation["event"], explanation["functions"][0]["name"]) == (None, "[user space]")
    assert "perf is not installed" in explanation["warnings"][0]["message"]
    assert explanation["counts"]


@pytest.mark.slow
def test_a_stripped_program_is_named_as_a_whole(rounds):
    program, _ = slowed_run(flags=("-O1", "-s"))
    (explanation,) = cli_json("explain")["explanations"]
    assert explanation["functions"][0]["name"] == f"[unknown in {program.path.name}]"
    assert "no_symbols" in codes_of(explanation)


@pytest.mark.slow
@pytest.mark.parametrize("paranoid", [2, 3])
def test_a_user_without_root_is_told_what_is_missing(rounds, paranoid):
    # The kernel goes by capabilities, so root without any stands for a user.
    if os.geteuid() or int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != paranoid:
        pytest.skip(f"this takes root, and a kernel.perf_event_paranoid of {paranoid}")
    program, _ = slowed_run(target={"enter": [need("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]})
    (explanation,) = cli_json("explain")["explanations"]
    assert "no_permission" in codes_of(explanation)
    assert explanation["functions"][0]["name"] == (program.function if paranoid == 2 else "[user space]")


@pytest.mark.slow
def test_a_servers_time_is_per_request(rounds, monkeypatch):
    monkeypatch.setattr("kerncost.explain.profiling._ROUNDS", 2)
    need("redis-server")
    run({"use": "redis_get"}, configs=SIDES, rounds=2, size="quick")
    (explanation,) = kerncost.explain_run().explanations
    assert explanation.unit == "request"
    assert any("processCommand" in stack for stack in explanation.stacks)


@pytest.mark.slow
def test_a_bisections_culprit_is_explained_with_the_functions_that_it_touches(rounds):
    def source(steps, other):
        loop = "__attribute__((noinline)) long %s(void)\n{\n\tvolatile long n = 0;\n"
        loop += "\twhile (n < %d)\n\t\tn++;\n\treturn n;\n}\n"
        main = 'int main(void)\n{\n\tprintf("score: %ld\\n", hot() + other());\n}\n'
        return {"main.c": "#include <stdio.h>\n" + loop % ("hot", steps) + loop % ("other", other) + main}

    repository = GitRepository()
    for number in range(5):
        repository.commit(source(2_000_000 if number < 3 else 30_000_000, 2_000_000 + (number > 0)))
    keys = {"build": "cc -O1 -o program main.c", "relink": None, "symbols": None}
    found = cli_json("bisect", source_plan(repository, source=keys), "--good", repository.revisions[0])
    assert found["culprit"] == repository.revisions[3]
    (explanation,) = cli_json("explain")["explanations"]
    assert repository.revisions[2].startswith(explanation["baseline"])
    assert repository.revisions[3].startswith(explanation["config"])
    assert (explanation["functions"][0]["name"], explanation["functions"][0]["touched"]) == ("hot", True)
    assert explanation["touched"] == ["hot"]
    assert explanation["measured"]["interval"] == found["culprits"][0]["comparison"]["interval"]
    assert f'Commit {repository.revisions[3][:12]} ("Change 3")' in cli("explain", "--plain").stdout


@pytest.mark.slow
def test_a_guest_gives_kernel_functions_and_system_calls_by_name(rounds, monkeypatch):
    monkeypatch.setattr("kerncost.explain.profiling._ROUNDS", 2)
    configs = {"large": {"env.SIZE": "64k", "env.COUNT": "10"}, "small": {"env.SIZE": "64", "env.COUNT": "10240"}}
    command = "dd if=/dev/zero of=/dev/null bs=$SIZE count=$COUNT"
    run({"name": "dd", "command": command}, configs=configs, target=guest(), rounds=2)
    (explanation,) = kerncost.explain_run().explanations
    counts = {count.metric: count for count in explanation.counts}
    assert counts["system_call.read"].change == counts["system_call.write"].change == pytest.approx(10230)
    assert counts["system_calls"].change == pytest.approx(2 * 10230, abs=5)
    assert any("do_syscall_64_[k]" in stack for stack in explanation.stacks)


def test_names_that_are_not_plain_stay_whole():
    script = (
        "  10     1.0: PERF_RECORD_FORK(11:11):(10:10)\n"
        "  11     1.1: PERF_RECORD_FORK(12:12):(11:11)\n"
        "  12     1.2: PERF_RECORD_FORK(12:13):(12:12)\n"
        "  12     2.000000000: \n"
        "\tffffffffc0a01234 ext4_map_blocks.isra.0 (/lib/modules/6.1/ext4.ko)\n"
        "\t            1139 (anonymous namespace)::Face::operator() (/my programs (new)/a.out)\n"
        "\t               0 [unknown] ([unknown])\n\n"
        "  12     9.000000000: \n\t            1139 too_late (/a.out)\n\n"
        "  10     2.000000000: \n\t            1139 the_agent (/agent)\n\n"
    )
    program = Path(perf.__file__).with_name("fold.awk")
    for awk in filter(None, map(shutil.which, ("mawk", "gawk", "original-awk"))):
        variables = {"AGENT": "10", "WINDOWS": "11:1.5:3:7"}
        stacks = perf.parse_stacks(
            subprocess.check_output([awk, "-f", program], input=script, env=variables, text=True)
        )
        assert stacks.samples == {7: {("(anonymous namespace)::Face::operator()", "ext4_map_blocks_[k]"): 1}}
        assert stacks.objects["ext4_map_blocks_[k]"] == "ext4.ko"


def test_what_cannot_be_explained_is_refused():
    cli("import", long_table({"a": [1, 2, 3], "b": [4, 5, 6]}))
    assert "was imported" in cli("explain", status=2).stderr
    cli("run", write_plan({"name": "work", "command": "true"}), "-q")
    assert "no workload named 'wrok'" in cli("explain", "-w", "wrok", status=2).stderr
    assert "no config named 'a'" in cli("explain", "--config", "a", status=2).stderr
    assert "--budget:" in cli("explain", "--budget", "soon", status=2).stderr
