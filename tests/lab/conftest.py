import pytest
from crew import Crew
from servers import sshd


@pytest.fixture
def crew(scratch):
    with Crew() as workers:
        yield workers
        # Shown if the test fails.
        print(workers.log.read_text() if workers.log.exists() else "")


@pytest.fixture
def rack(crew):
    """Makes machines, each with an sshd and a home of its own."""
    return lambda *names: {name: crew.enter_context(sshd(name, name)) for name in names}
