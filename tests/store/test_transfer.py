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


def put(location, run, trials):
    with Store(location) as store:
        store.add_run(run, trials)


def test_an_unfinished_run_gets_its_further_trials_unless_it_went_on_in_both(either_store):
    run, trials = invented([1, 2, 3], [4, 5, 6])
    begun = replace(run, rounds=run.rounds[:1], stop_reason=None)
    put("other.sqlite", run, trials)
    put("other.sqlite", replace(run, id="forked"), trials)
    put(None, begun, trials[:2])
    put(None, replace(begun, id="forked"), own := [*trials[:2], replace(trials[2], values={"time": 9.0})])
    assert kerncost.import_store("other.sqlite") == kerncost.Copied(extended=[run.id], conflicts=["forked"])
    with Store() as store:
        assert (store.load(run.id), store.load("forked")[1]) == ((run, trials), own)


def test_one_run_is_exported_and_no_file_is_overwritten():
    for name in ("aa", "bb"):
        put(None, replace((made := invented([1, 2], [3, 4]))[0], id=name), made[1])
    cli("export", "aa", "--format", "store", "--out", "one.sqlite")
    assert [each.id for each in kerncost.list_runs(store="one.sqlite")] == ["aa"]
    assert "exists already" in cli("export", "--format", "store", "--out", write("mine", "text"), status=2).stderr
    assert Path("mine").read_text() == "text"
