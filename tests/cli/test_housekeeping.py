"""Labelling, repeating, deleting and finding stored runs."""

import csv
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from frozen import contents
from sites import check_site
from sources import GitRepository, history, source_plan, work
from support import GETPPID, SCORE, SIDES, cli, cli_json, invented, write_plan

import kerncost
from kerncost.store.store import Store

SCORED = {"name": "score", "command": "echo score: 1$(echo $SIDE | tr ab 05)", "metrics": SCORE}


def add_run(number, *, day=1, name="invented", workload="work", machine=None):
    run, trials = invented([10, 11, 12], [20, 21, 23], name=workload, machine=machine)
    run = replace(run, id=f"{number:08x}", name=name, started=datetime(2026, 5, day, 12, tzinfo=UTC))
    if machine:
        run = replace(run, machines={"local": replace(run.machines["local"], id=f"machine {number}")})
    with Store() as store:
        store.add_run(run, trials)
    return run.id


def listed(*arguments):
    return [int(run["id"], 16) for run in cli_json("list", *arguments)["runs"]]


@pytest.mark.usefixtures("either_store")
def test_a_label_works_wherever_an_id_does():
    first, second = add_run(1), add_run(2, day=2)
    cli("label", first, "before upgrade")
    assert cli_json("show", "before upgrade")["run"] == first
    assert cli("export", "before upgrade").stdout == cli("export", first).stdout
    assert cli_json("compare", "before upgrade", second)["comparisons"]
    cli("report", "before upgrade", "--out", "page.html")
    assert "before upgrade" in Path("page.html").read_text()
    assert "before upgrade" in cli("list").stdout
    assert kerncost.load_run("before upgrade").run.id == first
    cli("label", "before upgrade", "--remove")
    cli("show", "before upgrade", status=2)


@pytest.mark.parametrize("label", ["taken", "last", "00000001", " ", "a\nb"])
def test_a_label_that_could_mean_another_run_is_refused(label):
    cli("label", add_run(1), "taken")
    cli("label", add_run(2), label, status=2)
    assert cli_json("show", "taken")["run"] == "00000001"


def test_labels_travel_with_their_runs():
    kerncost.label_run(add_run(1), "kept")
    kerncost.export_store("copy.sqlite")
    kerncost.import_store("copy.sqlite", store="third.sqlite")
    assert kerncost.load_run("kept", store="third.sqlite").run.id == "00000001"


def test_a_repeat_is_a_new_run_of_the_plan_as_it_was():
    first = cli_json("run", plan := write_plan(SCORED, configs=SIDES, rounds=3))
    Path(plan).unlink()
    again = cli_json("repeat")
    assert again["run"] != first["run"]
    assert again["seed"] != first["seed"]
    assert (again["rounds"], again["configs"], again["definitions"]) == (3, first["configs"], first["definitions"])
    assert cli_json("repeat", first["run"], "--rounds", 2)["rounds"] == 2


def test_a_timing_can_be_repeated():
    cli("time", "echo a >> order", "echo b >> order", "--rounds", 2, "--warmup", 0)
    cli("repeat")
    assert sorted(Path("order").read_text().split()) == [*"aaaabbbb"]


@pytest.mark.usefixtures("either_store")
def test_delete_asks_first_and_leaves_the_other_runs_whole():
    cli("run", plan := write_plan(SCORED, configs=SIDES))
    before = contents(None)
    doomed = cli_json("run", plan)["run"]
    cli("label", doomed, "doomed")
    assert "--yes" in cli("delete", "doomed", status=2).stderr
    assert len(kerncost.list_runs()) == 2
    cli("delete", "doomed", "missing", "--yes", status=2)
    assert len(kerncost.list_runs()) == 2
    cli("delete", "doomed", "--yes")
    assert contents(None) == before
    cli("label", "last", "doomed")


@pytest.mark.usefixtures("either_store")
def test_a_sweep_is_deleted_whole_or_not_at_all():
    repository = history(GitRepository(), 3, {2: work(1500)})
    sweep = kerncost.sweep(source_plan(repository), start=repository.revisions[0], step=1, rounds=2).campaign.id
    members = kerncost.list_runs(sweep)
    assert sweep[:8] in cli("delete", members[0].id, "--yes", status=2).stderr
    assert kerncost.list_runs(sweep) == members
    cli("report", "--out", "site")
    add_run(1)
    cli("delete", sweep, "--yes")
    assert listed() == [1]
    cli("show", members[0].id, status=2)
    cli("report", "--out", "site")
    assert not [path for path in check_site("site") if members[0].id in path]


@pytest.mark.usefixtures("either_store")
def test_the_list_is_filtered_by_text_machine_and_date():
    add_run(1, day=1, name="PTI on 100%", machine={"hostname": "lab1", "cpu": "EPYC 7302"})
    add_run(2, day=2, workload="pgbench", machine={"hostname": "lab2", "cpu": "Xeon"})
    cli("label", add_run(3, day=3, machine={"hostname": "lab2", "cpu": "Xeon"}), "after the upgrade")
    assert listed("--text", "pti") == listed("--text", "%") == listed("--machine", "epyc") == [1]
    assert listed("--text", "pgbench") == listed("--since", "2026-05-02", "--until", "2026-05-02") == [2]
    assert listed("--text", "upgrade after") == listed("--machine", "lab2", "--since", "2026-05-03") == [3]
    assert listed("--machine", "lab2") == [2, 3]
    assert listed("--text", "_") == []
    assert "yesterday" in cli("list", "--since", "yesterday", status=2).stderr


def test_a_run_at_the_quick_size_says_so_in_every_output():
    assert not cli_json("run", plan := write_plan(GETPPID))["quick"]
    assert cli_json("run", plan, "--quick")["quick"]
    for style in ([], ["--plain"], ["--markdown"], ["--latex"]):
        assert "quick size" in " ".join(cli("show", *style).stdout.split()), style
    assert {row["size"] for row in csv.DictReader(cli("show", "--csv").stdout.splitlines())} == {"quick"}
    cli("report", "last", "--out", "page.html")
    assert "quick size" in Path("page.html").read_text()
    assert "quick" in cli("list").stdout
