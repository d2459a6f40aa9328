"""Current releases of the benchmark programs, which `scripts/current-programs` fetches, through their workloads."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import ROOT, missing, run

import kerncost
from kerncost.plan.sections.definitions import benchmark_cases, built_in_benchmarks
from kerncost.targets.connection.local import agent_program

PROGRAMS = ROOT / "build" / "programs"
# For each definition: how its program tells its version, and the oldest that counts as current.
VERSIONS = {
    "openssl": (["openssl", "version"], (3, 5)),
    "redis": (["redis-server", "--version"], (8, 0)),
    "pgbench": (["postgres", "--version"], (17, 0)),
    "fio": (["fio", "--version"], (3, 39)),
    "iperf3": (["iperf3", "--version"], (3, 18)),
}
CASES = [
    (use, name)
    for use, (name, case) in benchmark_cases(built_in_benchmarks()).items()
    if name in VERSIONS and (case or name == "openssl")
]


@pytest.fixture(scope="module")
def folder():
    """A copy of the programs and of the agent that nobody, the servers' user, may run."""
    if not (PROGRAMS / "ready").exists():
        missing("`make test-lab` has not fetched the current programs")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        subprocess.run(["cp", "-a", f"{PROGRAMS}/.", name], check=True)
        shutil.copy(agent_program(), name)
        yield Path(name)


@pytest.mark.parametrize(("use", "name"), CASES)
def test_a_current_program_gives_every_metric(use, name, folder, monkeypatch):
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("KERNCOST_AGENT", str(folder / agent_program().name))
    command, oldest = VERSIONS[name]
    version = re.search(r"(\d+)\.(\d+)[.\d]*", subprocess.check_output(command, text=True))
    assert (int(version[1]), int(version[2])) >= oldest
    result = run({"use": use}, target={"scratch": str(folder)}, size="quick", rounds=1)
    assert [trial.reason for trial in result.trials] == [None, None]
    (workload,) = result.run.workloads
    for trial in result.trials:
        assert trial.values.keys() == {metric.name for metric in workload.metrics}
        assert all(trial.values[metric] > 0 for metric in trial.values.keys() - {"user", "sys"})
        # Each program, or its server, names its version: the distribution's has not run in its place.
        assert version[0] in kerncost.load_log("last", trial)
