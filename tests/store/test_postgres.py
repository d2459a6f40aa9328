"""A store on a PostgreSQL server: its crashes, its password and its address."""

import signal
from pathlib import Path
from urllib.parse import quote

import pytest
from servers import PASSWORD, Postgres, execute
from support import cli, cli_json, eventually, free_port, spawn, write, write_plan

import kerncost

SPELLINGS = (PASSWORD, quote(PASSWORD, safe=""))


def has_password(text):
    return any(spelling in text for spelling in SPELLINGS)


def test_a_run_outlasts_a_crash_of_the_server(monkeypatch):
    with Postgres() as server:
        monkeypatch.setenv("KERNCOST_STORE", server.new_database())
        gate = "echo >> count; while [ $(wc -l < count) = 4 ] && [ ! -e go ]; do sleep 0.05; done"
        with spawn("run", write_plan({"command": gate}, rounds=5)) as process:
            eventually(lambda: Path("count").exists() and len(Path("count").read_text()) == 4)
            server.stop(signal.SIGQUIT)
            write("go", "")
            server.start()
            errors = process.communicate()[1]
        assert process.returncode == 0, errors
        assert len(kerncost.load_run().trials) == 10


def test_the_password_reaches_no_log_report_or_export(postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    write("secret", f"{postgres} {PASSWORD}\n")
    plan = write_plan(
        {"name": "env", "command": "env"}, {"name": "cat", "command": "cat secret; cat secret >&2; false"}
    )
    output = cli("run", plan, status=3).output + cli("show", "--trials").output + cli("list").output
    cli("report", "--out", "site")
    cli("export", "all", "--format", "store", "--out", "copy.sqlite")
    copy = kerncost.load_run(store="copy.sqlite")
    logs = [kerncost.load_log(copy.run.id, trial, store="copy.sqlite") for trial in copy.trials]
    assert any("[password]" in log for log in logs)
    assert any("KERNCOST_STORE=postgresql://lab@" in log for log in logs)
    paths = [Path("copy.sqlite"), *Path("site").rglob("*")]
    files = [path.read_text(errors="replace") for path in paths if path.is_file()]
    assert not has_password("".join([output, *logs, *files]))


def test_a_plan_that_holds_the_password_is_refused(postgres):
    errors = cli("run", write_plan({"command": f"echo {postgres}"}), status=2).stderr
    assert "holds the store's password" in errors
    assert not has_password(errors)
    assert cli_json("list")["runs"] == []


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("postgresql://lab:hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgres://lab@127.0.0.1:{port}/postgres?password=hunter2", "password authentication failed"),
        ("postgresql://lab:hunter2@127.0.0.1:{closed}/x", "Connection refused"),
        ("postgresql://lab:hunter2%zz@127.0.0.1:{port}/x", "%25"),
        ("postgresql://lab:x@hunter2@127.0.0.1:{port}/x", "%40"),
        ("postgresql://lab:hunter2/x@127.0.0.1:{port}/x", "%2F"),
        ("postgresql:/lab:hunter2@127.0.0.1/x", "a store is an SQLite file or"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(server, address, message):
    errors = cli("list", "--store", address.format(port=server.port, closed=free_port()), status=2).stderr
    assert message in errors
    assert "hunter2" not in errors


def test_another_programs_database_is_left_alone(postgres):
    execute(postgres, "CREATE TABLE mine (x int)")
    assert "some other program" in cli("list", status=2).stderr
    assert execute(postgres, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("mine",)]
