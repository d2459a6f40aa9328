"""The file `itinerary`, which one release may write before a reboot and another read after it."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from kerncost.records import as_dict
from kerncost.targets.connection.local import local_agent
from kerncost.targets.machine.boot_state import BootState, RoundAttempt
from kerncost.targets.machine.loaders.loader import InstalledKernel

IN_A_TEST_BOOT = """{
    "position": {"round": 3, "attempt": 2, "started": 1700000000.5},
    "purpose": "pti=off",
    "token": "0123456789abcdef",
    "boots": 5,
    "setup_entries": 4,
    "boot_entries": 7,
    "kernels": {"fedcba9876543210": {"image": "kerncost-fedcba9876543210", "initrd": null}}
}"""
BEFORE_ANY_BOOT = """{
    "position": null, "purpose": "", "token": "", "boots": 0, "setup_entries": 0, "boot_entries": 0, "kernels": {}
}"""
TEST_BOOT_STATE = BootState(
    position=RoundAttempt(round=3, attempt=2, started=1700000000.5),
    purpose="pti=off",
    token="0123456789abcdef",
    boots=5,
    setup_entries=4,
    boot_entries=7,
    kernels={"fedcba9876543210": as_dict(InstalledKernel("kerncost-fedcba9876543210"))},
)
RELEASED_FORMS = [(IN_A_TEST_BOOT, TEST_BOOT_STATE), (BEFORE_ANY_BOOT, BootState())]


@pytest.fixture
def connection(scratch):
    """A connection whose state folder is the test's own."""
    with local_agent() as agent:
        yield SimpleNamespace(root=agent, folder=str(scratch))


@pytest.mark.parametrize(("text", "state"), RELEASED_FORMS, ids=["test boot", "no boot"])
def test_the_released_json_is_read(connection, text, state):
    Path("itinerary").write_text(text)
    assert BootState.of(connection) == state


@pytest.mark.parametrize(("text", "state"), RELEASED_FORMS, ids=["test boot", "no boot"])
def test_the_released_json_is_written(connection, text, state):
    state.save(connection)
    assert json.loads(Path("itinerary").read_text()) == json.loads(text)


def test_a_cancelled_state_is_gone(connection):
    TEST_BOOT_STATE.save(connection)
    BootState.cancel(connection)
    assert not Path("itinerary").exists()
    assert BootState.of(connection) is None
