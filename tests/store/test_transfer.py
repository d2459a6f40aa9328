"""Copying runs between stores."""

from dataclasses import replace
from pathlib import Path

from frozen import contents, fill
from support import cli, cli_json, invented, write

import kerncost
from kerncost.store.store import Store


def test_everything_goes_to_postgres_and_back_whole_and_once(server):
    shared = server.new_database()
    fill()
    sweep = kerncost.list_runs()[-2].id
    first = kerncost.import_store("store.sqlite", store=shared)
    again = kerncost.import_store("store.sqlite", store=shared)
    assert len(first.added) > 5
    assert again == kerncost.Copied(present=first.added)
    cli("export", "all", "--format", "store", "--out", "back.sqlite", "--store", shared)
    assert contents("store.sqlite") == contents(shared) == contents("back.sqlite")
    for command in (["list"], ["show"], ["changes"], ["changes", "--workload", "work", "--sweep", sweep]):
        assert cli_json(*command) == cli_json(*command, "--store", shared)
    assert len(cli_json("changes", "--store", shared)["changes"]) == 1


def add_run(location, run, trials):
    with Store(location) as store:
        store.add_run(run, trials)


def test_an_unfinished_run_gets_its_further_trials_unless_it_went_on_in_both(either_store):
    run, trials = invented([1, 2, 3], [4, 5, 6])
    begun = replace(run, rounds=run.rounds[:1], stop_reason=None)
    add_run("other.sqlite", run, trials)
    add_run("other.sqlite", replace(run, id="forked"), trials)
    add_run(None, begun, trials[:2])
    forked_trials = [*trials[:2], replace(trials[2], values={"time": 9.0})]
    add_run(None, replace(begun, id="forked"), forked_trials)
    assert kerncost.import_store("other.sqlite") == kerncost.Copied(extended=[run.id], conflicts=["forked"])
    with Store() as store:
        assert (store.load(run.id), store.load("forked")[1]) == ((run, trials), forked_trials)


def test_one_run_is_exported_and_no_file_is_overwritten():
    run, trials = invented([1, 2], [3, 4])
    for run_id in ("aa", "bb"):
        add_run(None, replace(run, id=run_id), trials)
    cli("export", "aa", "--format", "store", "--out", "one.sqlite")
    assert [summary.id for summary in kerncost.list_runs(store="one.sqlite")] == ["aa"]
    assert "exists already" in cli("export", "--format", "store", "--out", write("mine", "text"), status=2).stderr
    assert Path("mine").read_text() == "text"
