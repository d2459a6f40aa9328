import pytest
from lab_machine import LabMachine


@pytest.fixture(scope="module")
def machine(request, tmp_path_factory):
    """A running machine, and its state. The parameter is the kind of its image, and its firmware."""
    started = LabMachine(tmp_path_factory.mktemp("lab"), *getattr(request, "param", ("own", "bios")))
    try:
        started.sh("systemctl is-system-running --wait")
        yield started, started.state()
    finally:
        started.stop()


@pytest.fixture
def lab(machine):
    """A machine that is not enrolled. Afterwards its files are byte for byte as they were, and it is in its default."""
    lab, before = machine
    lab.sh("rm -rf /var/lib/kerncost")
    yield lab
    assert lab.state() == before
