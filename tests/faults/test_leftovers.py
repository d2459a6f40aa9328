"""What `kill -9` leaves is removed by the next run, and nothing else is."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from servers import sshd
from support import GETPPID, eventually, guest, is_alive, make_plan, run, spawn, write, write_plan

from kerncost.targets.connection.local import local_agent
from kerncost.targets.connection.ssh import SshTransport
from kerncost.temporary import TemporaryFolder

TRUE = {"command": "true"}


def left_by_a_killed_agent(path):
    with local_agent() as agent:
        agent.make_scratch(str(path))
        write(path / "tree/file", "data")
        os.kill(pid := agent.hello.number("pid"), signal.SIGKILL)
        eventually(lambda: not is_alive(pid))
    assert path.exists()


def left_by_a_killed_controller(code, *arguments):
    script = f"import os, sys\nfrom pathlib import Path\n{code}\nos.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", script, *arguments], check=False).returncode == -signal.SIGKILL


@pytest.fixture(params=["the target's scratch", "the controller's TMPDIR"])
def folder_and_next_run(request, scratch, monkeypatch):
    """A folder that the next run clears, by its agent or by itself; and that run."""
    (folder := scratch / "place").mkdir()
    if "TMPDIR" in request.param:
        monkeypatch.setattr(tempfile, "tempdir", str(folder))
        return folder, lambda: run(TRUE, rounds=1)
    return folder, lambda: run(TRUE, target={"scratch": str(folder)}, rounds=1)


@pytest.mark.agent
def test_the_next_run_removes_abandoned_folders_and_no_live_one(folder_and_next_run):
    folder, next_run = folder_and_next_run
    with local_agent() as agent, TemporaryFolder(folder):
        agent.make_scratch(f"{folder}/kerncost-live")
        live = set(os.listdir(folder))
        left_by_a_killed_controller(
            "from kerncost.temporary import TemporaryFolder\nheld = TemporaryFolder(Path(sys.argv[1]))", folder
        )
        left_by_a_killed_agent(folder / "kerncost-killed")
        assert len(os.listdir(folder)) == 8
        next_run()
        assert set(os.listdir(folder)) == live
    assert os.listdir(folder) == []


@pytest.mark.agent
def test_it_removes_nothing_that_is_not_its_own(folder_and_next_run, scratch):
    folder, next_run = folder_and_next_run
    left_by_a_killed_agent(scratch / "kerncost-model")
    claim = (scratch / "kerncost-model.claim").read_text()
    claims = {"unclaimed": None, "other-host": "kerncost on elsewhere\n", "being-made": "", "linked-claim": None}
    if os.geteuid() == 0:
        claims["other-user"] = claim
    for name, text in claims.items():
        write(folder / f"kerncost-{name}/file", "data")
        if text is not None:
            write(folder / f"kerncost-{name}.claim", text)
    if os.geteuid() == 0:
        os.chown(folder / "kerncost-other-user.claim", 65534, 65534)
    (folder / "kerncost-linked-claim.claim").symlink_to(scratch / "kerncost-model.claim")
    (folder / "kerncost-linked").symlink_to(scratch / "kerncost-model")
    write(folder / "kerncost-linked.claim", claim)
    next_run()
    assert [name for name in claims if not (folder / f"kerncost-{name}/file").exists()] == []
    assert (scratch / "kerncost-model/tree/file").exists()


@pytest.mark.agent
def test_a_benchmark_has_the_room_that_a_killed_run_took(scratch, monkeypatch):
    left_by_a_killed_agent(scratch / "kerncost-killed")
    room = "kerncost.experiment.trials.benchmark.requirements.free_bytes"
    monkeypatch.setattr(room, lambda *_: 0 if (scratch / "kerncost-killed").exists() else 1 << 30)
    keys = {"benchmarks": {"mine": TRUE | {"disk": "1MiB"}}, "target": {"scratch": str(scratch)}}
    assert [trial.reason for trial in run({"use": "mine"}, rounds=1, **keys).trials] == [None, None]


@pytest.mark.slow
def test_the_next_run_removes_a_killed_controllers_uploads(scratch):
    upload = """import kerncost
from kerncost.targets.connection.ssh import SshTransport
SshTransport(kerncost.load_plan(sys.argv[1]).target).place(Path(sys.argv[1]))"""
    with sshd("lab") as table:
        files = scratch / "lab/cache/kerncost/files"
        file = Path(write("kernel", "image"))
        live = SshTransport(make_plan(GETPPID, target=table).target)
        in_use = Path(live.place(file)).parent
        left_by_a_killed_controller(upload, write_plan(TRUE, target=table))
        host, _, process = in_use.name.split("-", 2)
        # Of another controller, just now and long ago; and for another machine with the same home.
        recent, old, foreign = (
            f"{host}-00000000-{process}",
            f"{host}-11111111-{process}",
            f"00000000-00000000-{process}",
        )
        for name in (recent, old, foreign):
            write(files / name / "1-kernel", "image")
        for name in (old, foreign, in_use.name):
            os.utime(files / name, (0, 0))
        assert len(os.listdir(files)) == 5
        run(TRUE, target=table, rounds=1)
        assert set(os.listdir(files)) == {in_use.name, recent, foreign}
        live.tidy()
        assert set(os.listdir(files)) == {recent, foreign}


@pytest.mark.slow
def test_the_next_run_removes_a_killed_runs_initramfs(scratch, monkeypatch):
    (folder := scratch / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    plan = write_plan(GETPPID, target=guest(), rounds=1000)
    with spawn("run", plan, env=os.environ | {"TMPDIR": str(folder)}) as controller:
        eventually(lambda: list(folder.glob("*/initramfs-*")))
        controller.kill()
    run(TRUE, rounds=1)
    assert os.listdir(folder) == []
