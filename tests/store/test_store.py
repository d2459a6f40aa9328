import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from support import ROOT, invented, spawn, write_plan

import kerncost
from kerncost import InputError, StoreError
from kerncost.store import schema
from kerncost.store.database import Database, locate
from kerncost.store.store import Store


def execute(sql):
    with closing(sqlite3.connect("store.sqlite")) as connection, connection:
        return connection.execute(sql).fetchall()


def stored(run, trials=()):
    with Store() as store:
        store.add_run(replace(run, rounds=()))
        store.add_trials(run.id, trials)
        for done in run.rounds:
            store.add_round(run.id, done)


def test_the_migrations_build_the_schema():
    assert ScriptDirectory(str(ROOT / "src/kerncost/store/migrations")).get_current_head() == schema.REVISION
    with closing(Database(locate(None))) as database, database.transaction(write=False) as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_everything_comes_back_as_it_went_in():
    run, trials = invented([0.1, 1e-300], [1 / 3, -5], name="x'); DROP TABLE runs; --")
    full = {
        "repeats": {"time": (0.1, 0.7)},
        "state": {"k": "é"},
        "calls": 2**40,
        "process": 7,
        "boot": "b",
        "layout": "l",
    }
    trials[0] = replace(trials[0], started=datetime(2026, 5, 6, 7, 8, 9, 10, UTC), **full)
    stored(run, [replace(trials[0], log="out\0put"), *trials[1:]])
    with Store() as store:
        assert store.load(run.id) == (run, trials)
        assert [store.log(run.id, trial) for trial in trials[:2]] == ["out\0put", ""]


def test_a_trial_cannot_be_stored_twice_and_a_batch_is_all_or_nothing():
    run, trials = invented([1, 2], [3, 4])
    stored(run, trials[:2])
    with Store() as store:
        with pytest.raises(StoreError, match="UNIQUE"):
            store.add_trials(run.id, [trials[2], trials[0]])
        assert store.load(run.id)[1] == trials[:2]


def test_runs_are_found_by_the_start_of_their_id():
    for run_id in ("ab12", "ab34"):
        stored(replace(invented([1], [1])[0], id=run_id))
    with Store() as store:
        assert (store.find("last"), store.find("AB1")) == ("ab34", "ab12")
        for reference, message in (("ab", "2 runs start with"), ("%", "has no run"), ("", "has no run")):
            with pytest.raises(InputError, match=message):
                store.find(reference)


def test_looking_creates_no_store():
    assert kerncost.list_runs(store="deep/new.sqlite") == []
    assert not Path("deep").exists()


def test_the_default_store_is_in_the_data_folder(monkeypatch):
    monkeypatch.delenv("KERNCOST_STORE")
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    assert locate(None) == Path("/data/kerncost/store.sqlite")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("store.sqlite").write_text("my notes\n" * 99), "not a kerncost store"),
        (lambda: execute("CREATE TABLE mine (x)"), "some other program"),
        (lambda: (stored(invented([1], [1])[0]), execute("UPDATE alembic_version SET version_num = '9999'")), "newer"),
    ],
)
def test_a_file_that_is_not_ours_to_change_is_left_as_it_is(spoil, message):
    spoil()
    before = Path("store.sqlite").read_bytes()
    with pytest.raises(StoreError, match=message):
        stored(invented([1], [1])[0])
    assert Path("store.sqlite").read_bytes() == before


def test_a_full_disk_is_named():
    run, trials = invented(range(500), range(500))
    stored(replace(run, rounds=()))
    with Store() as store:
        with store._database.transaction(write=False) as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="the disk is full"):
            store.add_trials(run.id, trials)
        assert store.load(run.id)[1] == []


def test_several_controllers_share_a_new_store():
    plan = write_plan({"command": "true"}, rounds=10)
    with ThreadPoolExecutor() as pool:
        errors = list(pool.map(lambda process: process.communicate()[1], [spawn("run", plan) for _ in range(3)]))
    assert [(run.state, run.rounds) for run in kerncost.list_runs()] == [("finished", 10)] * 3, errors
