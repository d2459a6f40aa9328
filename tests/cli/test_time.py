"""`kerncost time`, which compares commands with each other."""

from itertools import pairwise
from pathlib import Path

import pytest
from support import cli, cli_json, write_plan

import kerncost


def lines_of(name):
    return Path(name).read_text().split()


def primaries(document):
    return [row for row in document["comparisons"] if row["primary"]]


def test_commands_take_turns_and_each_is_compared_with_the_first():
    commands = [f"echo {name} >> order" for name in "abc"]
    document = cli_json("time", *commands, "-n", "old", "-n", "new", "--rounds", 6, "--warmup", 0)
    assert [(row["baseline"], row["config"]) for row in primaries(document)] == [("old", "new"), ("old", commands[2])]
    order = lines_of("order")
    assert [sorted(order[start : start + 3]) for start in range(0, len(order), 3)] == [["a", "b", "c"]] * 6
    assert cli_json("show")["run"] == document["run"]


def test_warm_up_runs_are_not_timed_and_each_run_is_prepared():
    commands = ["echo a >> order", "echo b >> order"]
    prepares = ["--prepare", "echo A >> order", "--prepare", "echo B >> order"]
    document = cli_json("time", *commands, *prepares, "--warmup", 3, "--rounds", 2)
    assert primaries(document)[0]["n"] == [2, 2]
    order = lines_of("order")
    assert order.count("a") == order.count("b") == 5
    assert all(before == run.upper() for before, run in pairwise(order) if run.islower())


def test_the_values_of_a_scan_are_the_configs_of_one_command():
    document = cli_json("time", "echo {N} >> seen", "--scan", "N=1,2,4", "--rounds", 2, "--warmup", 0)
    assert [row["config"] for row in primaries(document)] == ["N=2", "N=4"]
    assert sorted(lines_of("seen")) == ["1", "1", "2", "2", "4", "4"]


def test_several_commands_are_compared_at_each_value_of_a_scan():
    commands = ["-n", "x", "echo x{N} >> seen", "-n", "y", "echo y{N} >> seen"]
    document = cli_json("time", *commands, "--scan", "N=1,2", "--rounds", 2)
    assert [(row["workload"], row["config"]) for row in primaries(document)] == [("N=1", "y"), ("N=2", "y")]
    assert set(lines_of("seen")) == {"x1", "x2", "y1", "y2"}


def test_a_gate_trips_for_a_slower_command():
    result = cli("time", "true", "sleep 0.3", "--rounds", 6, "--fail-if-worse", 10, status=1)
    assert "slower" in result.stdout


def test_a_command_as_short_as_the_shells_start_is_warned_of_unless_there_is_no_shell():
    (warning,) = (
        warning for warning in cli_json("time", ":", "--rounds", 9)["warnings"] if warning["code"] == "short_for_shell"
    )
    assert "--no-shell" in warning["message"]
    for arguments in (["--no-shell", "true"], ["sleep 0.5"]):
        warnings = cli_json("time", *arguments, "--rounds", 2, "--warmup", 0)["warnings"]
        assert "short_for_shell" not in [warning["code"] for warning in warnings]


def test_one_command_has_its_mean_and_interval():
    document = cli_json("time", "sleep 0.05", "--rounds", 5)
    (mean,) = document["means"]
    assert document["comparisons"] == []
    assert mean["interval"][0] < mean["mean"] < mean["interval"][1]
    assert mean["mean"] > 0.05


def test_a_plan_with_one_config_has_the_t_interval_of_its_mean():
    score = {"score": {"pattern": r"score: (\S+)", "unit": "ms", "better": "lower"}}
    workload = {"command": "echo >> count; echo score: $(wc -l < count)", "metrics": score, "prime": False}
    document = cli_json("run", write_plan(workload, configs={"only": {}}, rounds=5))
    (mean,) = document["means"]
    # 1 to 5 have a standard error of 0.7071, and t is 2.776 at four degrees of freedom.
    assert [mean["mean"], *mean["interval"]] == pytest.approx([3, 1.0368, 4.9632], abs=1e-3)


def test_a_failing_command_makes_the_run_incomplete_unless_that_is_ignored():
    assert "exit" in cli("time", "true", "false", "--rounds", 2, status=3).output
    assert cli_json("time", "true", "false", "--rounds", 2, "--ignore-failure")["complete"]


def test_without_a_shell_the_words_are_passed_as_they_are():
    cli("time", "--no-shell", "touch '$HOME; x'", "--rounds", 2)
    assert Path("$HOME; x").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["true", " "], "is empty"),
        (["ls", "-l"], "put that in quotes"),
        (["true", "-n", "a", "-n", "b"], "more often than there are commands"),
        (["a", "b", "c", "-p", "x", "-p", "y"], "once for all commands"),
        (["true", "--scan", "N=1,2"], "no command has {N}"),
        (["echo {N}", "--scan", "N=1,,2"], "not a name and its values"),
        (["echo {N}", "--scan", "N=1,1"], "listed twice"),
        (["-N", "true | cat"], "takes a shell"),
        (["-N", "echo 'a"], "cannot be split into words"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(arguments, message):
    assert message in cli("time", *arguments, status=2).stderr
    assert kerncost.list_runs() == []
