"""Full disks, cut connections and floods: nothing is lost or left behind, and the message names the cause."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from servers import sshd
from support import KERNCOST, cli, eventually, is_alive, number_in, run, spawn, write_plan

import kerncost


def on_a_small_disk(script, size="400k"):
    """Runs a script in a new mount namespace, where the folder `disk` is that small. Returns its output."""
    Path("disk").mkdir()
    mount = f"mount -t tmpfs -o size={size} none disk"
    if subprocess.run(["unshare", "-m", "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("a small disk takes a mount namespace")
    preface = f'{mount}; kerncost() {{ {shlex.join(KERNCOST)} "$@"; echo "status $?"; }}; '
    return subprocess.run(
        ["unshare", "-m", "sh", "-c", preface + script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


def test_the_stores_disk_fills():
    write_plan({"command": "head -c 30000 /dev/urandom"}, rounds=10)
    output = on_a_small_disk("kerncost run plan.toml --store disk/store.sqlite; cp disk/* .")
    assert "the disk is full" in output
    assert output.endswith("status 3\n")
    stored = kerncost.load_run().trials
    assert stored
    assert kerncost.resume_run().trials[: len(stored)] == stored


def test_nothing_is_changed_that_cannot_be_written_to_the_journal(scratch):
    custom = {"set": f"touch {scratch}/changed", "check": "echo 0", "undo": "true"}
    keys = {"configs": {"a": {}, "b": {"custom.x": "1"}}, "custom": {"x": custom}}
    write_plan({"command": "true"}, target={"allow": ["runtime"]}, **keys)
    output = on_a_small_disk(
        f"export KERNCOST_STATE={scratch}/disk/state; kerncost enroll plan.toml; "
        "cat /dev/zero > disk/ballast 2> /dev/null; kerncost run plan.toml"
    )
    assert "No space left on device" in output
    assert output.endswith("status 3\n"), output
    assert not Path("changed").exists()


@pytest.mark.slow
def test_results_go_to_a_full_disk():
    cli("run", write_plan({"command": "true"}))
    commands = ["report --out disk/site", "report last --out disk/page.html", "export --out disk/values.csv"]
    commands += ["export --format store --out disk/copy", "init --out disk/plan.toml", "show 2>&1 > disk/text | cat"]
    output = on_a_small_disk(
        "cat /dev/zero > disk/ballast 2> /dev/null; "
        + "; ".join(f"kerncost {command}" for command in commands)
        + "; find disk -type f -size 0 ! -name text ! -name lock"
    )
    assert "Traceback" not in output
    assert "Exception" not in output
    assert "\ndisk/" not in output
    assert output.count("No space left on device") + output.count("the disk is full") == len(commands), output


@pytest.mark.parametrize("victim", ["connection", "agent"])
def test_a_remote_trial_is_cut_off(scratch, victim):
    third = "echo >> count; if [ $(wc -l < count) = 3 ]; then echo $PPID > agent; sleep 600 & echo $! > pid; wait; fi"
    with sshd(scratch) as machine, spawn("run", write_plan({"command": third}, target=machine)) as controller:
        sleeper, agent = number_in("pid"), number_in("agent")
        session = int(Path(f"/proc/{agent}/stat").read_text().rpartition(")")[2].split()[1])
        os.kill(agent if victim == "agent" else session, signal.SIGKILL)
        errors = controller.communicate()[1]
        assert controller.returncode == 3
        assert "the agent has ended" in errors
        eventually(lambda: not is_alive(sleeper) and not is_alive(agent), 10)
        stored = kerncost.load_run().trials
        assert len(stored) == 2
        assert kerncost.resume_run().trials[:2] == stored


def test_an_endless_flood_ends_with_its_time_and_leaves_a_small_log():
    result = run({"command": "yes & yes >&2", "timeout": "0.5s"}, rounds=1)
    assert {trial.status for trial in result.trials} == {"NOTERM"}
    assert all(len(kerncost.load_log("last", trial)) < 2 << 20 for trial in result.trials)


def test_a_reader_that_hangs_up_is_no_error_to_show():
    cli("run", write_plan({"command": "seq 100000"}))
    result = subprocess.run(
        f"{shlex.join(KERNCOST)} show --log 1 | head -n 1", shell=True, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("1\n", "")


def test_an_interrupt_during_a_finalizer_is_not_lost():
    program = """
import time, weakref
from kerncost.targets.connection.interruption import interrupt_main_thread, stop_on_sigterm
stop_on_sigterm()
try:
    weakref.finalize(set(), interrupt_main_thread)
    time.sleep(60)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert subprocess.check_output([sys.executable, "-c", program], stderr=subprocess.STDOUT) == b"interrupted\n"
