import pytest
from scripted import ScriptedHost
from servers import sshd
from support import eventually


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
