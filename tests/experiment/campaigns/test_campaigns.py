"""Sweeps and bisections of a small C program."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sites import Parsed
from sources import BROKEN, PROGRAM, WORKLOAD, CvsRepository, GitRepository, history, source_plan, work
from support import cli, cli_json, eventually, spawn, write

import kerncost
from kerncost.report.site.charts import pictures
from kerncost.store.store import Store

CHANGES = {10: BROKEN, 11: work(1000), 17: work(1100)}
ONE_LINK = {"between": "reboot"}
BEFORE_REPORTS = (
    "DROP TABLE machines; DROP TABLE job_notes; DROP TABLE announcements; ALTER TABLE runs DROP COLUMN logs_removed; "
    "DROP TABLE run_logs; DROP TABLE commits; ALTER TABLE workloads DROP COLUMN counted; "
    "DROP TABLE labels; DROP TABLE triage"
)


@pytest.fixture
def repo():
    return history(GitRepository(), 30, CHANGES)


def sweep(repo, *options, plan=None, **keys):
    return cli_json("sweep", plan or source_plan(repo), "--from", repo.revisions[0], "--rounds", 3, *options, **keys)


def numbers(repo, items):
    return [repo.revisions.index(item["revision"]) for item in items]


def reading(name):
    """A workload whose score is the program's, times the number in a file."""
    line = f"./program | awk -v by=$(cat {Path(name).absolute()}) '{{ print $1, $2 * by }}'"
    return WORKLOAD | {"command": line}


@pytest.mark.parametrize("kind", [GitRepository, pytest.param(CvsRepository, marks=pytest.mark.slow)])
def test_a_sweep_brackets_the_commit_and_a_bisection_names_it(kind):
    repo = history(kind(), 30, CHANGES)
    (series,) = sweep(repo, "--step", 5)["series"]
    assert numbers(repo, series["points"]) == [0, 5, 11, 15, 20, 25, 29]
    assert numbers(repo, series["failures"]) == [10]
    assert "undeclared" in cli("show", series["failures"][0]["run"], "--log", 1).stdout
    found = cli_json("bisect", "plan.toml", "--good", repo.revisions[3], "--bad", repo.revisions[18])
    assert (found["status"], found["culprit"]) == ("found", repo.revisions[17])
    assert found["confidence"] >= 0.99
    assert found["builds"] <= 9
    # The store alone is enough to look.
    shutil.rmtree(repo.path)
    (change,) = cli_json("changes")["changes"]
    assert (change["status"], change["index"]) == ("confirmed", 4)
    assert [commit["id"] for commit in change["commits"]] == repo.revisions[16:21]
    assert change["interval_percent"][0] < 9.95 < change["interval_percent"][1]
    assert "Change 17" in cli("show").stdout
    with Store() as store:
        (details,) = store.commit_details(series["history"], [repo.revisions[17]]).values()
    assert (details.message, [Path(name).name for name in details.files]) == ("Change 17", ["note", "work.c"])
    assert "+long work(void) { long n = 0; while (n < 1100)" in details.diff
    assert "--fail-if-worse 5%" in cli("changes", "--fail-if-worse", 5, status=1).stderr
    cli("changes", "--fail-if-worse", 15)


@pytest.mark.slow
def test_a_sweep_skips_what_is_stored_extends_and_refines(repo):
    sweep(repo, "--step", "week", "--to", repo.revisions[14])
    extended = cli_json("sweep", "plan.toml", "--rounds", 3)
    assert numbers(repo, extended["series"][0]["points"]) == [0, 6, 13, 14, 20, 27, 29]
    assert len(kerncost.list_runs("last")) == 4
    cli("sweep", "plan.toml")
    assert kerncost.list_runs("last") == []
    (change,) = cli_json("sweep", "plan.toml", "--refine", "--rounds", 3)["changes"]
    assert [commit["id"] for commit in change["commits"]] == [repo.revisions[17]]
    assert [run.kind for run in kerncost.list_runs()] == ["sweep"] * 4


def test_tags_are_steps_and_a_new_quirk_mends_a_failure(repo):
    repo.git("tag", "light", repo.revisions[10])
    repo.git("tag", "-a", "-m", "annotated", "v1", repo.revisions[11])
    assert numbers(repo, sweep(repo, "--step", "tag", "--to", "v1")["series"][0]["failures"]) == [10]
    quirk = {"name": "mend", "from": "light", "until": "v1", "command": "sed -i s/undeclared/1000/ work.c"}
    plan = source_plan(repo, source={"quirks": [quirk], "releases": [{"name": "1.0", "at": "v1"}]})
    (series,) = sweep(repo, "--to", "v1", plan=plan)["series"]
    assert (numbers(repo, series["points"]), series["failures"]) == ([0, 10, 11], [])
    assert dict(zip((mark["kind"] for mark in series["marks"]), numbers(repo, series["marks"]), strict=True)) == {
        "release": 11,
        "quirk": 10,
        "quirk_end": 11,
    }


@pytest.mark.parametrize("paired", [True, False])
def test_a_change_in_the_machine_is_not_blamed_on_the_code(paired):
    repo, options = history(GitRepository(), 10, {}), ["--step", 1] + ["--unpaired"] * (not paired)
    plan = source_plan(repo, reading(write("machine", "1")), ignore_changes=["machine"])
    sweep(repo, *options, "--to", repo.revisions[4], plan=plan)
    write("machine", "1.5")
    document = sweep(repo, *options, plan=plan)
    assert document["changes"] == []
    assert [change["status"] for change in document["unconfirmed"]] == ["rejected"] * (not paired)
    assert [warning["code"] for warning in document["warnings"]] == ["reference_moved" if paired else "no_reference"]


def test_a_change_that_a_spent_budget_leaves_unconfirmed_is_not_announced():
    repo = history(GitRepository(), 2, {1: work(1100)})
    sweep(repo, "--budget", "1ms", status=3)
    seen = []
    while not (result := kerncost.resume_campaign()).campaign.is_done:
        seen += [(len(result.changes), len(track.changes_with_status("unconfirmed"))) for track in result.series]
    assert seen[-1] == (0, 1)
    assert len(result.changes) == 1


def test_unlike_workloads_never_join_one_series(repo):
    for command in ("./program", "./program x"):
        sweep(repo, "--to", repo.revisions[1], plan=source_plan(repo, WORKLOAD | {"command": command}))
    assert [len(series["points"]) for series in cli_json("changes")["series"]] == [2, 2]


def test_a_first_revision_that_does_not_build_is_no_reference(repo):
    document = cli_json("sweep", source_plan(repo), "--from", repo.revisions[10], "--to", repo.revisions[12])
    assert document["series"][0]["reference"] == repo.revisions[11]


def test_a_reference_that_gives_no_value_ends_the_sweep(repo):
    result = cli("sweep", source_plan(repo, WORKLOAD | {"command": "false"}), "--from", "HEAD~9", status=3)
    assert "gives no value" in result.stderr
    assert len(kerncost.list_runs("last")) == 1


def test_a_resumed_sweep_gets_past_a_workload_that_always_fails():
    repo = history(GitRepository(), 2, {})
    plan = source_plan(repo, WORKLOAD, WORKLOAD | {"name": "fails", "command": "false"}, source=ONE_LINK)
    kerncost.sweep(plan, start=repo.revisions[0], rounds=2, budget="1ms")
    assert kerncost.resume_campaign().campaign.is_done
    assert len(kerncost.list_runs("last")) == 2


def test_ends_that_do_not_differ_are_said_not_to(repo):
    result = cli("bisect", source_plan(repo), "--good", repo.revisions[18])
    assert "the ends do not differ" in result.stdout
    assert (cli_json("show")["culprit"], cli_json("show")["builds"]) == (None, 2)


@pytest.mark.parametrize("fault", [BROKEN, {"main.c": "int main(void) { return 1; }\n"}])
def test_a_good_end_that_gives_no_value_is_said_to(fault):
    repo = history(GitRepository(), 3, {1: fault, 2: PROGRAM | work(1000)})
    found = cli_json("bisect", source_plan(repo, source=ONE_LINK), "--good", repo.revisions[1], status=3)
    assert (found["status"], found["complete"], numbers(repo, found["failures"])) == ("ends_fail", True, [1])


def test_the_command_that_repeats_a_bisection_names_its_workload(monkeypatch):
    monkeypatch.setattr(pictures, "vega_script", str)
    repo = history(GitRepository(), 2, {1: BROKEN})
    plan = source_plan(repo, WORKLOAD, WORKLOAD | {"name": "a b"}, source=ONE_LINK)
    kerncost.bisect(plan, good=repo.revisions[0], workload="a b")
    assert "--workload 'a b'" in Parsed(kerncost.write_report("site", "last").page).text


@pytest.mark.slow
def test_a_bisection_keeps_to_its_budget_and_goes_on(repo):
    stopped = cli_json("bisect", source_plan(repo), "--good", repo.revisions[0], "--max-trials", 18, status=3)
    assert (stopped["status"], stopped["culprit"], stopped["trials"]) == ("budget", None, 19)
    while not (result := kerncost.resume_campaign()).campaign.is_done:
        assert result.trials > stopped["trials"]
    assert result.culprit == repo.revisions[17]


@pytest.mark.slow
def test_a_killed_bisection_is_resumed(repo):
    here = Path.cwd()
    stall = f"echo >> {here}/count; [ $(wc -l < {here}/count) != 21 ] || {{ touch {here}/stalled; sleep 600; }}"
    plan = source_plan(repo, WORKLOAD | {"prepare": stall})
    with spawn("bisect", plan, "--good", repo.revisions[0]) as process:
        eventually(Path("stalled").exists)
        process.kill()
    assert [run.state for run in kerncost.list_runs()] == ["interrupted"]
    repo.commit(work(1))
    assert cli_json("resume")["culprit"] == repo.revisions[17]
    assert {run.state for run in kerncost.list_runs("last")} == {"finished"}


@pytest.mark.slow
def test_a_culprit_on_a_branch_or_its_merge():
    repo = history(GitRepository(), 3, {})
    repo.git("checkout", "-qb", "side")
    culprit, _ = repo.commit(work(1100), "Slow \x1b[31m$(down)"), repo.commit({"side": "\n"})
    repo.git("checkout", "-q", "main")
    repo.commit({"main": "\n"})
    repo.git("merge", "-q", "--no-edit", "side")
    merge, _ = repo.git("rev-parse", "HEAD").strip(), repo.commit({"main": "later\n"})
    plan, good = source_plan(repo), repo.revisions[0]
    assert kerncost.bisect(plan, good=good).culprit == culprit
    assert "Slow $(down)" in cli("show").stdout
    assert kerncost.bisect(plan, good=good, first_parent=True).culprit == merge
    assert "a branch that was merged" in cli("sweep", plan, "--from", culprit, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sweep"], "say where to start"),
        (["sweep", "--from", "HEAD~3", "--step", "weak"], "Did you mean 'week'"),
        (["sweep", "--from", "HEAD~3", "--step", "0"], "no number of commits"),
        (["sweep", "--from", "HEAD~3", "--step", "tag"], "none of these commits has a tag"),
        (["sweep", "--from", "HEAD", "--to", "HEAD~3"], "does not lead to"),
        (["sweep", "--from", "HEAD~3", "--budget", "soon"], "--budget"),
        (["bisect", "--good", "HEAD", "--bad", "HEAD~3"], "the older end"),
        (["bisect", "--good", "HEAD~3", "-w", "wrok"], "Did you mean 'work'"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    plan = source_plan(history(GitRepository(), 4, {}))
    assert message in cli(arguments[0], plan, *arguments[1:], status=2).stderr
    assert kerncost.list_runs() == []


def test_a_sweep_from_before_reports_is_upgraded(repo):
    before = sweep(repo, "--step", 10)
    with closing(sqlite3.connect("store.sqlite")) as store:
        store.executescript(f"{BEFORE_REPORTS}; UPDATE alembic_version SET version_num = '0002'")
    assert cli_json("show") == before


def test_a_store_from_before_histories_is_upgraded():
    cli("import", write("old.csv", "config,value\na,1\na,2\nb,3\nb,4\n"))
    before = cli_json("show")
    with closing(sqlite3.connect("store.sqlite")) as store:
        store.executescript(BEFORE_REPORTS)
        store.executescript("DROP TABLE points; DROP TABLE campaigns; DROP TABLE histories")
        store.executescript("UPDATE alembic_version SET version_num = '0001'")
    assert cli_json("show") == before
    assert "has no sweeps" in cli("changes", status=2).stderr
