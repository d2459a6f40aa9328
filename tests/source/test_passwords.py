"""A password in a source's `repo` is used, and neither stored nor shown. The CVS server is real, and on loopback."""

import json
import os
import pwd
import socket
import socketserver
import sqlite3
import subprocess
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from sources import CvsRepository, GitRepository, history, source_plan
from support import cli, cli_json, need, write

import kerncost
from kerncost.experiment.campaigns.setup import history_key
from kerncost.plan.variants import load_for_history
from kerncost.secrecy import plan_without_password, repo_without_password
from kerncost.source.pinned import PinnedSource

PASSWORD = "sesame-1234"
ONE_LINK = {"between": "reboot"}


@pytest.fixture
def remote(scratch, monkeypatch):
    """A repository of three commits behind `cvs pserver`, with the password in its root."""
    monkeypatch.setenv("CVS_PASSFILE", write(str(scratch / "cvspass"), ""))
    # The server refuses to work as root, and others may not enter pytest's folders.
    user = pwd.getpwuid(os.geteuid() or 65534).pw_name
    with tempfile.TemporaryDirectory() as folder:
        repo = history(CvsRepository(f"{folder}/cvs"), 3, {})
        hashed = subprocess.check_output([need("openssl"), "passwd", "-1", PASSWORD], text=True).strip()
        write(repo.path / "CVSROOT/passwd", f"anna:{hashed}:{user}\n")
        subprocess.run(["chown", "-R", user, folder], check=True)

        def serve(connection: socket.socket, *_):
            command = ["cvs", "-f", f"--allow-root={repo.path}", "pserver"]
            subprocess.run(command, stdin=connection, stdout=connection, check=False)

        with socketserver.TCPServer(("127.0.0.1", 0), serve) as server:
            threading.Thread(target=server.serve_forever, args=[0.05]).start()
            repo.source["repo"] = f":pserver:anna:{PASSWORD}@127.0.0.1:{server.server_address[1]}{repo.path}"
            yield repo
            server.shutdown()


def sweep(remote, *options, status=0):
    """With a budget that is spent at once, each start measures one revision."""
    plan = source_plan(remote, source=ONE_LINK, stop={"rounds": 2})
    return cli_json("sweep", plan, "--from", remote.revisions[0], *options, status=status)


def in_store(sql, *values):
    with closing(sqlite3.connect("store.sqlite")) as store, store:
        return store.execute(sql, values).fetchall()


@pytest.mark.parametrize(
    ("repo", "public"),
    [
        (":pserver:anna:se@sa:me@cvs.example.org:2401/cvs", ":pserver:anna@cvs.example.org:2401/cvs"),
        (":pserver;proxy=www:anna:sesame@cvs.example.org:/cvs", ":pserver;proxy=www:anna@cvs.example.org:/cvs"),
        ("https://anna:sesame@git.example.org/linux.git", "https://git.example.org/linux.git"),
        ("https://sesame@git.example.org/linux.git", "https://git.example.org/linux.git"),
        (":pserver:anna@cvs.example.org:/cvs", None),
        (":ext:cvs.example.org:/cvs/a@b", None),
        ("anoncvs@cvs.example.org:/cvs", None),
        ("/srv/a:b@c/linux", None),
    ],
)
def test_only_the_password_is_taken_out(repo, public):
    document, text = plan_without_password({"source": {"repo": repo}}, f'repo = "{repo}"\n')
    assert (document, text) == ({"source": {"repo": public or repo}}, f'repo = "{public or repo}"\n')


@pytest.mark.slow
def test_a_sweep_uses_the_password_and_a_resumed_one_asks_for_a_login(remote):
    sweep(remote, "--budget", "0.001s", status=3)
    assert PASSWORD.encode() not in Path("store.sqlite").read_bytes()
    root = repo_without_password(remote.source["repo"])
    assert f"cvs -d {root} login" in " ".join(cli("resume", status=2).stderr.split())
    subprocess.run(["cvs", "-d", remote.source["repo"], "login"], check=True)
    assert len(cli_json("resume", status=3)["series"][0]["points"]) == 2


@pytest.mark.slow
def test_a_history_that_holds_the_password_goes_on_and_does_not_show_it(remote):
    sweep(remote, "--budget", "0.001s", status=3)
    # As the versions that stored it have left the rows.
    for table in ("runs", "campaigns"):
        changes = "plan = replace(plan, ?1, ?2), plan_text = replace(plan_text, ?1, ?2)"
        in_store(f"UPDATE {table} SET {changes}", "anna@", f"anna:{PASSWORD}@")
    assert len(cli_json("resume", status=3)["series"][0]["points"]) == 2
    sweep(remote)
    assert len(in_store("SELECT DISTINCT history FROM campaigns")) == 1
    first_run = in_store("SELECT uuid FROM runs")[0][0]
    assert PASSWORD not in cli("show", first_run, "--plan", "--json").stdout
    kerncost.write_report("site")
    assert not [path for path in Path("site").rglob("*.html") if PASSWORD in path.read_text()]


def test_the_key_of_a_released_history_is_the_same():
    source = '[source]\nrepo = ":pserver:anna:sesame@cvs.example.org:/cvs"\nmodule = "src"\nbuild = "make"\n'
    plan = load_for_history(Path(write("plan.toml", f'{source}[[workloads]]\ncommand = "true"\n')), {})
    pinned = PinnedSource(plan)
    pinned.revision = lambda name: name
    assert history_key(plan, pinned, None) == "43d83c170463d8c3"


def test_a_submitted_job_does_not_hold_it(remote, postgres):
    assert "the CVS password is not stored" in cli("submit", source_plan(remote, configs={"a": {}, "b": {}})).stderr
    with psycopg.connect(postgres) as connection:
        arguments = json.dumps(connection.execute("SELECT args FROM procrastinate_jobs").fetchall())
    assert ("anna@" in arguments, PASSWORD in arguments) == (True, False)


def test_no_error_shows_it(remote):
    sources = [
        {"module": "no-such"},
        {"module": None},
        {"repo": f"https://anna:{PASSWORD}@127.0.0.1/x", "module": None},
    ]
    for source in sources:
        errors = cli("sweep", source_plan(remote, source=source), "--from", "HEAD", status=2).stderr
        assert ("127.0.0.1" in errors, PASSWORD in errors) == (True, False)


def test_a_failed_fetch_does_not_show_a_token():
    repo = history(GitRepository(), 1, {})
    # git takes this address for a program, and so repeats it in its error with no connection made.
    repo.git("remote", "add", "origin", f"ext::https://{PASSWORD}@127.0.0.1/x")
    repo.git("config", "protocol.ext.allow", "always")
    with pytest.raises(kerncost.InputError, match=r"https://127\.0\.0\.1/x") as raised:
        PinnedSource(load_for_history(Path(source_plan(repo)), {})).repository.fetch("main")
    assert PASSWORD not in str(raised.value)
