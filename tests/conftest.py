import math
import sys

import pytest
import scripted_linux
from hypothesis import settings
from scripted import ScriptedHost
from servers import Postgres, sshd
from support import GETPPID, ROOT, cli, eventually, write_plan

from kerncost.experiment.run import other_load

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test has its own folder, store, machine state and terminal width."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KERNCOST_STORE", str(tmp_path / "store.sqlite"))
    monkeypatch.setenv("KERNCOST_STATE", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    # Kernel packages are unpacked there, once.
    monkeypatch.setenv("XDG_CACHE_HOME", str(ROOT / "build" / "cache"))
    monkeypatch.setenv("COLUMNS", "200")
    # The make that runs the tests must not steer those that the tests run.
    for name in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS"):
        monkeypatch.delenv(name, raising=False)
    # Other tests run beside this one, and must not decide whether it gets the warning `busy_machine`.
    monkeypatch.setattr(other_load, "_FIRST_SECONDS", math.inf)
    # Each run in this process adds to it.
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    return tmp_path


@pytest.fixture(scope="session")
def server():
    with Postgres("fsync=off") as running:
        yield running


@pytest.fixture
def postgres(server, scratch, monkeypatch):
    """The test's store is a new database."""
    monkeypatch.setenv("KERNCOST_STORE", address := server.new_database())
    return address


@pytest.fixture(params=["sqlite", "postgres"])
def either_store(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    return tmp_path_factory.mktemp("compiled")


@pytest.fixture
def host(scratch, compiled, monkeypatch):
    scripted = ScriptedHost(scratch, compiled, monkeypatch)
    yield scripted
    eventually(lambda: not list(scripted.root.glob("var/*/kerncost/rescue")))


@pytest.fixture
def machine(scratch):
    with sshd(scratch) as table:
        yield table


@pytest.fixture
def linux(host):
    """An enrolled Linux server, as a scripted host."""
    scripted_linux.set_up(host)
    cli("enroll", write_plan(GETPPID, target=scripted_linux.TARGET))
    return host
