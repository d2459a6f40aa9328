import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support import ROOT

from kerncost.targets.connection.local import agent_program


@pytest.fixture
def scratch_folder(monkeypatch):
    """A place for benchmarks that any user can reach. Afterwards no file is in it, and no process."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        folder = Path(name, "scratch")
        folder.mkdir()
        folder.chmod(0o1777)
        monkeypatch.setenv("KERNCOST_AGENT", shutil.copy(agent_program(), name))
        yield folder
        assert os.listdir(folder) == []
        assert processes_in(folder) == []


@pytest.fixture
def non_free_programs(scratch_folder, monkeypatch):
    """Puts netperf and lmbench on PATH, where any user can reach them. CI too may be unable to fetch them."""
    if not (fetched := ROOT / "build" / "non-free" / "bin").exists():
        pytest.skip("scripts/non-free-programs has not fetched netperf and lmbench")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{shutil.copytree(fetched, scratch_folder.parent / 'bin')}")


def processes_in(folder):
    links = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if os.readlink(link).startswith(str(folder)):
                links.append(link)
        except OSError:
            continue
    return links
