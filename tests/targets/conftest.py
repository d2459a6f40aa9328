import pytest
import scripted_linux
from scripted import ScriptedHost
from servers import sshd
from support import GETPPID, cli, eventually, write_plan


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
