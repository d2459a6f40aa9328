"""Narrowings of commands whose scores follow from their variables, and of a small C program."""

from pathlib import Path

import pytest
import scripted_linux
from sources import PROGRAM, GitRepository, source_plan, work
from support import GETPPID, SCORE, cli, cli_json, write_plan

import kerncost

VARIABLES = {f"env.V{number}": "1" for number in range(1, 9)}


def plan_of(score, first="", new=VARIABLES):
    workload = {"name": "work", "command": f"{first}\necho score: $(({score}))", "metrics": SCORE}
    return write_plan(workload, configs={"old": {}, "new": new})


def settings_in(suspects):
    return [[change["setting"] for one in suspect["differences"] for change in one["changes"]] for suspect in suspects]


def test_the_culprit_is_named_and_the_narrowing_is_listed_shown_reported_and_copied():
    new = VARIABLES | {"env.V3": "<b>"}
    found = cli_json("narrow", plan_of("100 + 10 * ${#V3}", new=new))
    assert (found["status"], settings_in(found["culprits"])) == ("found", [["env.V3"]])
    assert found["culprits"][0]["comparison"]["change_percent"] == pytest.approx(30)
    levels = {level["mixture"]: round(level["change_percent"]) for level in found["levels"]}
    assert (levels["mix-2"], levels["mix-3"], levels["mix-8"]) == (0, 30, 30)
    assert [run["kind"] for run in cli_json("list")["runs"]] == ["narrow"]
    assert cli_json("show") == found
    assert "mix-3  env.V3: <b> added" in cli("show").stdout
    last_run = cli_json("list", found["run"])["runs"][-1]["id"]
    assert "chooses its rounds" in cli("resume", last_run, "--budget", "1s", status=2).stderr
    cli("report", found["run"], "--out", "page.html")
    assert "The culprit is env.V3: &lt;b&gt; added" in Path("page.html").read_text()
    cli("export", found["run"], "--format", "store", "--out", "copy.sqlite")
    assert kerncost.load_campaign(store="copy.sqlite").to_json() == found


@pytest.mark.slow
@pytest.mark.usefixtures("either_store")
def test_it_goes_on_after_its_budget_and_finds_two_culprits():
    stopped = cli_json("narrow", plan_of("100 + 10 * V2 + 20 * V7"), "--max-trials", 12, status=3)
    assert (stopped["status"], stopped["culprits"]) == ("budget", [])
    assert "not finished" in cli("show", status=3).stdout
    while (result := kerncost.resume_campaign(stopped["run"])).status == "budget":
        pass
    assert settings_in(result.to_json()["culprits"]) == [["env.V7"], ["env.V2"]]
    assert kerncost.write_report("site").runs > 3


def test_configs_that_cost_the_same_have_no_culprit():
    result = kerncost.narrow(plan_of("100"))
    assert (result.status, result.culprits, result.mixtures) == ("no_difference", [], 2)
    assert "do not differ surely enough" in cli("show").stdout


@pytest.mark.parametrize("condition", ['[ -z "$V1" ]', '[ -n "$V1" ]'])
def test_an_end_that_fails_is_the_answer(condition):
    found = cli_json("narrow", plan_of("100", f"{condition} || exit 1"), status=3)
    assert (found["status"], len(found["failures"])) == ("ends_fail", 1)


@pytest.mark.slow
def test_a_culprit_among_mixtures_that_fail_is_found_in_another_order():
    found = cli_json("narrow", plan_of("100 + 10 * V4", '[ "$V3" = "$V5" ] || [ -n "$V5" ] || exit 1'))
    assert settings_in(found["culprits"]) == [["env.V4"]]
    assert all(failure["reason"].startswith("in an earlier order") for failure in found["failures"])
    assert found["failures"]


@pytest.mark.slow
def test_differences_that_only_work_together_remain_suspects():
    found = cli_json("narrow", plan_of("100 + 10 * V4", '[ "$V4" = "$V5" ] || exit 1'))
    assert (found["status"], found["culprits"]) == ("ambiguous", [])
    assert sorted(settings_in(found["suspects"])[0]) == ["env.V4", "env.V5"]
    assert "No single culprit" in cli("show").stdout


@pytest.mark.slow
def test_build_variables_and_revisions_are_differences_too():
    repository = GitRepository()
    first = repository.commit(PROGRAM | work("1000 + MORE"))
    repository.commit({"note": "new"})
    configs = {"old": {"revision": first}, "new": {"env.A": "1", "build.UNUSED": "1", "build.MORE": "200"}}
    source = {"build": "make -s CFLAGS=-DMORE=${MORE:-0}"}
    found = cli_json("narrow", source_plan(repository, source=source, configs=configs))
    order = [difference["changes"][0]["setting"] for difference in found["differences"]]
    assert order == ["revision", "build.UNUSED", "build.MORE", "env.A"]
    assert settings_in(found["culprits"]) == [["build.MORE"]]


@pytest.mark.slow
def test_the_boot_flags_of_a_server_are_narrowed_by_rebooting_it(linux):
    workload = {"command": "echo score: $((100 + 10 * $(grep -c costly /proc/cmdline)))", "metrics": SCORE}
    configs = {"old": {}, "new": {"cmdline": "costly harmless"}}
    (culprit,) = kerncost.narrow(write_plan(workload, configs=configs, target=scripted_linux.TARGET)).culprits
    assert [change.after for change in culprit.differences[0].changes] == ["costly"]


@pytest.mark.parametrize(
    ("configs", "options", "message"),
    [
        ({"a": {}, "b": {}}, [], "do not differ"),
        ({"a": {}, "b": {}, "c": {}}, [], "Name it with --config: b, c"),
        ({"a": {}, "b": {}}, ["--config", "a"], "is the baseline"),
        ({"a": {}, "new": {}}, ["--config", "nwe"], "has none named 'nwe'"),
        ({"a": {}, "b": {"env.A": "1"}}, ["--budget", "soon"], "--budget"),
        ({"a": {}, "b": {f"env.V{number}": "1" for number in range(2001)}}, [], "the limit is 2,000"),
        ({"a": {}, "b": {"cmdline": "audit=0"}}, [], "cannot reboot the machine that it runs on"),
    ],
)
def test_a_mistake_is_refused(configs, options, message):
    assert message in cli("narrow", write_plan(GETPPID, configs=configs), *options, status=2).stderr
