"""Commands that are tests, and have no metrics."""

import pytest
from support import SIDES, cli, cli_json, make_plan, run, write_plan

from kerncost import PlanError


def statuses(result):
    return {(each["workload"], each["config"]): each["counts"] for each in result.to_json()["statuses"]}


def test_a_test_runs_once_unless_the_rounds_are_exact():
    tests = [{"name": "ok", "command": "true", "expect": "pass"}, {"name": "bug", "command": "false", "expect": "fail"}]
    result = run(*tests, {"name": "timed", "command": "true"}, budget="1ms")
    assert [statuses(result)[name, "b"] for name in ("ok", "bug", "timed")] == [{"PASS": 1}, {"XFAIL": 1}, {"PASS": 3}]
    assert result.findings.complete
    assert {each.workload for each in result.findings.comparisons} == {"timed"}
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
