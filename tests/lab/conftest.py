"""Fixtures for the tests of the queue."""

import pytest
from servers import sshd
from workers import WorkerProcesses


@pytest.fixture
def workers(scratch):
    """Starts workers, and kills them after the test."""
    with WorkerProcesses() as processes:
        yield processes
        # Shown if the test fails.
        print(processes.log.read_text() if processes.log.exists() else "")


@pytest.fixture
def ssh_machines(workers):
    """Makes machines, each with an sshd and a home of its own. Returns their tables by name."""
    return lambda *names: {name: workers.enter_context(sshd(name, name)) for name in names}
