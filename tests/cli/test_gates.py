"""Not looking is not passing: gates, `compare A B` and dry runs."""

import os
from pathlib import Path

import pytest
from sources import GitRepository, history, source_plan
from support import GETPPID, SCORE, SIDES, cli, cli_json, codes, long_table, run, write, write_plan

import kerncost

STEADY, NOISY = [10.0, 10.1, 9.9, 10.2, 9.8], [8.0, 23.0, 9.5, 19.0, 16.0]


def gated(old, new, flag="--fail-if-worse", better="lower", **keys):
    return cli_json("compare", long_table({"old": old, "new": new}), "--better", better, flag, 5, **keys)


@pytest.mark.parametrize(
    ("old", "new", "better", "outcome"),
    [
        ([0, 0, 0], [500, 501, 502], "lower", "tripped"),
        ([0, 0, 0], [500, 501, 502], "higher", "passed"),
        ([0, 0, 0], [0, 0, 0], "lower", "passed"),
        ([0, 0, 0], [0, 3, 0], "lower", "undecided"),
        ([0.01, 0.6, 0.02, 0.1], [15, 15.1, 14.9, 15], "lower", "tripped"),
        ([0.1, -0.5, 0.6], [-20, -21, -19], "higher", "tripped"),
        (STEADY, STEADY, "lower", "passed"),
        (STEADY, NOISY, "lower", "undecided"),
        ([10], [20], "lower", "undecided"),
    ],
)
def test_a_gate_states_its_outcome_with_or_without_a_ratio(old, new, better, outcome):
    document = gated(old, new, better=better, status=int(outcome == "tripped"))
    assert (document["gate"], document["gates"][0]["outcome"]) == (outcome, outcome)
    assert ("gate_undecided" in [warning["code"] for warning in document["warnings"]]) == (outcome == "undecided")
    assert gated(old, new, "--require-within", better, status=int(outcome != "passed"))["gate"] == outcome


@pytest.mark.parametrize("style", [[], ["--markdown"], ["--plain"]])
def test_the_text_has_the_outcome(style):
    result = cli("compare", long_table({"old": STEADY, "new": NOISY}), "--unit", "s", "--fail-if-worse", 5, *style)
    assert "fail-if-worse 5%: undecided." in result.stdout
    assert "warning: --fail-if-worse 5% is undecided" in result.stderr


def test_a_tripped_gate_names_the_setting_behind_a_short_name():
    plan = write_plan(
        {"name": "w", "command": "echo score: 1$(echo $SIDE | tr ab 05)", "metrics": SCORE}, configs=SIDES
    )
    assert 'w under config "b" (env.SIDE=b): slower' in cli("run", plan, "--fail-if-worse", 5, status=1).stderr


def test_a_gate_refuses_where_nothing_was_compared():
    optional = {"use": "absent", "optional": True}
    plan = write_plan(optional, benchmarks={"absent": {"needs": ["no-such-program"], "command": "true"}})
    assert "nothing to judge" in cli("run", plan, "--fail-if-worse", 5, status=2).stderr
    cli("show", "--require-within", 5, status=1)


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_a_gate_that_could_never_trip_is_refused_before_the_run(options):
    one_build = source_plan(history(GitRepository(), 1, {}), configs={"base": {}})
    for plan in (one_build, write_plan({"command": "true", "expect": "pass"}, name="tests.toml")):
        assert "a gate needs" in cli("run", plan, "--fail-if-worse", 5, *options, status=2).stderr
    assert kerncost.list_runs() == []


def stored(workload, configs=SIDES, **keys):
    return run(workload, configs=configs, **keys).run.id


def test_runs_that_share_no_workload_are_refused():
    first, second = (stored({"command": f"echo score: {cost}", "metrics": SCORE}) for cost in (1, 3))
    assert "no workload and target in common" in cli("compare", first, second, status=2).stderr


def test_unlike_parameters_and_configs_are_named_in_runs_and_in_their_exports():
    benchmarks = {"batch": {"params": {"items": 4}, "command": "echo score: $ITEMS", "metrics": SCORE}}
    runs = [stored({"name": "b", "use": "batch", "params": {"items": n}}, benchmarks=benchmarks) for n in (4, 1, 1)]
    exports = [write(f"{run_id}.json", cli("export", run_id, "--format", "json").stdout) for run_id in runs]
    for sources in (runs, exports):
        document = cli_json("compare", *sources[:2], "--sources-as", "configs", "--fail-if-worse", 5)
        assert document["gate"] == "undecided"
        assert any("params.items is 4 against 1" in warning["message"] for warning in document["warnings"])
        assert cli_json("compare", *sources[1:], "--sources-as", "configs", "--fail-if-worse", 5)["gate"] == "passed"
    swapped = [stored({"command": "true"}, configs) for configs in (SIDES, {"a": SIDES["b"], "b": SIDES["a"]})]
    assert "unlike_sources" in codes(kerncost.compare(*swapped).findings)


def test_programs_that_ran_with_unlike_options_are_named():
    heading = "Running in process mode with 2 groups using 40 file descriptors each (== 80 tasks)\n"
    files = [
        write(f"{n}.txt", f"{heading}Each sender will pass {n} messages of 100 bytes\nTime: 0.{n}\n") for n in (2, 8)
    ]
    assert "unlike_sources" in codes(kerncost.compare(*files).findings)


def test_files_that_are_not_compared_with_each_other_say_so():
    before, after = (long_table({"off": STEADY, "on": STEADY}, name) for name in ("before.csv", "after.csv"))
    gate = ["--unit", "s", "--fail-if-worse", 5]
    document = cli_json("compare", before, after, *gate)
    assert (document["gate"], document["warnings"][0]["code"]) == ("undecided", "not_compared")
    assert cli_json("compare", before, after, *gate, "--sources-as", "machines")["gate"] == "passed"


@pytest.mark.parametrize(
    ("workload", "keys", "status", "cause"),
    [
        ({"use": "huge"}, {"benchmarks": {"huge": {"memory": "999TiB", "command": "true"}}}, 2, "of memory"),
        (GETPPID, {"configs": {"a": {}, "b": {"sysctl.vm.swappiness": 1}}}, 2, "allow"),
        (
            GETPPID,
            {"configs": {"a": {}, "b": {"sysctl.vm.swappiness": 1}}, "target": {"allow": ["runtime"]}},
            2,
            "enroll",
        ),
        (GETPPID, {"configs": {"a": {}, "b": {"process.cpus": 8000}}}, 3, "process.cpus"),
        ({"command": "no-such-program --fast"}, {}, 3, "no-such-program"),
        ({"command": ["./missing"]}, {}, 3, "missing"),
        ({"command": "true", "cwd": "nowhere"}, {}, 3, "nowhere"),
        ({"command": "X=1 true"}, {}, 0, ""),
        ({"command": "f() { true; }; f"}, {}, 0, ""),
        ({"command": "for x in 1; do true; done"}, {}, 0, ""),
        ({"command": "./made", "prepare": "cp /bin/true made"}, {}, 0, ""),
    ],
)
def test_a_dry_run_ends_as_the_run_does(workload, keys, status, cause):
    plan = write_plan(workload, **keys)
    assert cause in cli("run", plan, "--dry-run", status=status).stderr
    assert cause in cli("run", plan, status=status).output


def test_a_dry_run_refuses_a_patch_that_does_not_apply():
    patch = write("p.diff", "--- a/work.c\n+++ b/work.c\n@@ -1 +1 @@\n-no such line\n+other\n")
    plan = source_plan(history(GitRepository(), 1, {}))
    assert "does not apply" in cli("try", plan, patch, "--dry-run", status=2).stderr


def test_a_plan_whose_path_is_not_utf_8_runs_and_can_be_shown():
    folder = Path(os.fsdecode(b"d\xe9"))
    folder.mkdir()
    plan = write_plan({"command": "true"}, name=str(folder / os.fsdecode(b"caf\xe9.toml")))
    assert cli_json("run", plan)["name"].startswith("caf")
    cli("list")
    cli("show", "--plan")
    cli("report", "--out", "site")
