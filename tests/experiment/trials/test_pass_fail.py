"""Commands that are tests, and have no metrics."""

import pytest
from support import SIDES, cli, cli_json, make_plan, run, write, write_plan

from kerncost import PlanError


def statuses(result):
    return {(row["workload"], row["config"]): row["counts"] for row in result.to_json()["statuses"]}


def test_a_test_runs_once_unless_the_rounds_are_exact():
    tests = [{"name": "ok", "command": "true", "expect": "pass"}, {"name": "bug", "command": "false", "expect": "fail"}]
    result = run(*tests, {"name": "timed", "command": "true"}, budget="1ms")
    assert [statuses(result)[name, "b"] for name in ("ok", "bug", "timed")] == [{"PASS": 1}, {"XFAIL": 1}, {"PASS": 3}]
    assert result.findings.complete
    assert {comparison.workload for comparison in result.findings.comparisons} == {"timed"}
    assert statuses(run(*tests, rounds=4))["bug", "a"] == {"XFAIL": 4}


def test_a_test_goes_on_where_the_baseline_fails():
    result = run({"name": "t", "command": '[ "$SIDE" = b ]', "expect": "pass"}, configs=SIDES, rounds=4)
    assert statuses(result) == {("t", "a"): {"NOEXIT": 4}, ("t", "b"): {"PASS": 4}}


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"command": "true"}, "XPASS"),
        ({"command": "sleep 60", "timeout": "50ms"}, "NOTERM"),
        ({"command": "nonesuch"}, "NORUN"),
    ],
)
def test_only_an_exit_status_is_an_expected_failure(keys, status):
    output = cli("run", write_plan({"expect": "fail", **keys}, budget="1m"), status=3).stdout
    assert f"1 {status}" in output
    assert status in cli("show", "--trials").stdout
    assert cli_json("show", status=3)["comparisons"] == []
    assert status in cli("show", "--table", "all", "--markdown", status=3).stdout


def test_a_test_has_no_metrics():
    with pytest.raises(PlanError, match="no metrics"):
        make_plan({"command": "true", "expect": "pass", "metrics": {"m": {"pattern": "(.)", "better": "lower"}}})


@pytest.mark.parametrize(
    ("output", "exit_status", "status"),
    [
        ("TAP version 13|1..2|ok 1 a|ok 2 b", 0, "PASS"),
        ("TAP version 13|1..2|ok 1 a|not ok 2 b # exit=1", 0, "FAIL"),
        ("TAP version 14|ok 1 a|not ok 2 b # TODO later|1..2", 0, "PASS"),
        ("TAP version 13|1..3|ok 1 a|ok 2 b", 0, "FAIL"),
        ("TAP version 13|ok 1 a", 0, "FAIL"),
        ("TAP version 13|1..1|ok 1 a|Bail out! no memory", 0, "FAIL"),
        ("TAP version 13|1..1|ok 1 a", 1, "NOEXIT"),
        ("TAP version 13|1..0 # SKIP no userfaultfd", 4, "SKIP"),
        ("TAP version 13|1..2|ok 1 # SKIP a|not ok 2 selftests: b # SKIP", 0, "SKIP"),
        ("TAP version 13|1..2|ok 1 # SKIP a|ok 2 b", 0, "PASS"),
        ("TAP version 13|1..1|# not ok 1 inner # expected|ok 1 selftests: outer", 0, "PASS"),
        (
            "[   1.20] KTAP version 1|[   1.21] 1..1|[   1.22]     1..1|[   1.22]     not ok 1 x|[   1.23] not ok 1 s",
            0,
            "FAIL",
        ),
        ("SKIP: this takes root", 4, "SKIP"),
        ("ERROR: file not found", 4, "NOEXIT"),
        ("not ok, but no TAP either", 0, "PASS"),
    ],
)
def test_a_test_that_declares_tap_is_judged_by_it(output, exit_status, status):
    write("output", output.replace("|", "\n") + "\n")
    test = {"command": f"cat output; exit {exit_status}"}
    assert run(test | {"expect": "pass"}, rounds=1).trials[0].status == status
    expected_to_fail = {"PASS": "XPASS", "SKIP": "SKIP"}.get(status, "XFAIL")
    assert run(test | {"expect": "fail"}, rounds=1).trials[0].status == expected_to_fail


def test_a_failure_in_the_middle_of_long_tap_output_counts():
    chatter = "yes '# diagnostics' | head -n 100000"
    command = f"echo TAP version 13; echo 1..1; {chatter}; echo not ok 1 a; {chatter}"
    trial = run({"command": command, "expect": "pass"}, rounds=1).trials[0]
    assert (trial.status, trial.reason) == ("FAIL", "1 of 1 TAP tests failed: not ok 1 a")
