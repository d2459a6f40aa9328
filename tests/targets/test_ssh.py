"""A real sshd on loopback. What stands in for a system setting is a file in the test's folder."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    GETPPID,
    KERNCOST,
    SCORE,
    SIDES,
    cli,
    cli_json,
    eventually,
    is_alive,
    missing,
    need,
    number_in,
    run,
    spawn,
    write,
    write_plan,
)

import kerncost


@pytest.fixture(params=["ssh", "local"])
def shielded(request, scratch):
    """The keys of a plan that switches the file `shield` from "up" to "down" on an enrolled machine."""
    if os.geteuid():
        pytest.skip("changing a machine takes root")
    write("shield", "up\n")
    target = request.getfixturevalue("machine") if request.param == "ssh" else {"kind": "local"}
    shield = {"set": f'echo "$VALUE" > {scratch}/shield', "check": f"cat {scratch}/shield"}
    keys = {
        "target": target | {"allow": ["runtime"], "silence": 4},
        "configs": {"up": {}, "down": {"custom.shield": "down"}},
        "custom": {"shield": shield | {"undo": f'echo "$OLD" > {scratch}/shield'}},
    }
    cli("enroll", write_plan(GETPPID, **keys))
    yield keys
    eventually(lambda: not Path("state/guard").exists())


def shield():
    return Path("shield").read_text().strip()


def stuck_while_down(scratch, keys):
    """Returns a controller whose trial waits with the shield down, and the id of that trial's process."""
    waiting = f"cd {scratch}; if grep down shield && ! test -e pid; then echo $$ > pid; exec sleep 600; fi"
    return spawn("run", write_plan({"command": waiting}, **keys)), number_in("pid")


def test_probes_and_commands_run_over_ssh(machine):
    command = {"command": 'test -n "$SSH_CONNECTION" && echo "score: ${#SIDE}"', "metrics": SCORE}
    result = run(GETPPID, {"use": "sqrt"}, command, configs=SIDES, target=machine)
    assert [trial.reason for trial in result.trials] == [None] * 12
    assert {trial.target for trial in result.trials} == {"lab"}
    assert not Path("state").exists()


def test_an_unknown_host_key_is_refused_whatever_the_users_configuration_says(machine):
    write("known_hosts", "")
    errors = cli("run", write_plan(GETPPID, target=machine), status=3).stderr
    assert "Host key verification failed" in errors
    assert "accept it with: ssh lab" in errors
    assert Path("known_hosts").read_text() == ""


def test_a_machine_takes_one_run_at_a_time_and_a_killed_controller_leaves_no_process(machine, scratch):
    with spawn("run", write_plan({"command": f"echo $$ > {scratch}/pid; exec sleep 600"}, target=machine)) as first:
        trial = number_in("pid")
        assert "one run at a time" in cli("run", write_plan(GETPPID, target=machine), status=2).stderr
        first.kill()
    eventually(lambda: not is_alive(trial))
    cli("run", "plan.toml")


def test_a_setting_is_in_force_for_its_trials_alone_and_leaves_no_trace(shielded, scratch):
    result = run({"command": f"cat {scratch}/shield"}, **shielded)
    assert all(kerncost.load_log("last", trial) == f"{trial.config}\n" for trial in result.trials)
    assert len(result.trials) == 4
    assert shield() == "up"
    assert set(os.listdir("state")) == {"enrolled", "lock", "guard.lock"}


def test_a_change_needs_both_the_plans_consent_and_the_marker(shielded):
    forbidding = shielded | {"target": shielded["target"] | {"allow": []}}
    assert 'allow = ["runtime"]' in cli("run", write_plan(GETPPID, **forbidding), status=2).stderr
    cli("enroll", "--undo", write_plan(GETPPID, **shielded))
    changed = os.stat("shield").st_mtime_ns
    assert "is not enrolled" in cli("run", "plan.toml", status=2).stderr
    assert os.stat("shield").st_mtime_ns == changed


def test_a_setting_that_slips_during_a_trial_fails_it(shielded, scratch):
    result = run({"command": f"echo up > {scratch}/shield"}, **shielded)
    reasons = {trial.reason for trial in result.trials if trial.config == "down"}
    assert reasons == {"custom.shield should be down but its check gives up"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "silent"])
def test_the_guard_restores_a_machine_whose_controller_is_gone_and_the_run_resumes(shielded, scratch, how):
    controller, trial = stuck_while_down(scratch, shielded)
    with controller:
        controller.send_signal(how)
        eventually(lambda: shield() == "up" and not Path("state/rescue").exists())
        controller.kill()
    assert not is_alive(trial)
    assert "restoring the machine" in Path("state/log").read_text()
    assert cli_json("resume")["complete"]


def test_ctrl_c_restores_at_once(shielded, scratch):
    controller, _ = stuck_while_down(scratch, shielded | {"target": shielded["target"] | {"silence": 600}})
    controller.send_signal(signal.SIGINT)
    assert "kerncost resume" in controller.communicate()[1]
    assert (controller.returncode, shield()) == (3, "up")


def test_another_controller_is_kept_out_until_it_restores(shielded, scratch):
    controller, trial = stuck_while_down(scratch, shielded | {"target": shielded["target"] | {"silence": 600}})
    with controller:
        controller.kill()
    eventually(lambda: not is_alive(trial))
    assert "kerncost restore PLAN" in cli("run", "plan.toml", "--store", "other.sqlite", status=2).stderr
    assert shield() == "down"
    assert cli_json("restore", "plan.toml", "--store", "other.sqlite")["run"] == kerncost.list_runs()[0].id
    assert shield() == "up"
    assert "nothing to restore" in cli("restore", "plan.toml").stdout


def test_an_undo_that_fails_is_said_loudly_and_kept_for_later(shielded, scratch):
    shielded["custom"]["shield"]["undo"] = f'test -e {scratch}/mended && echo "$OLD" > {scratch}/shield'
    errors = cli("run", write_plan(GETPPID, **shielded), status=3).stderr
    assert "may NOT be in its default state" in errors
    assert shield() == "down"
    write("mended", "")
    eventually(lambda: shield() == "up")


def test_a_real_sysctl_in_a_network_namespace_of_our_own():
    if os.geteuid():
        pytest.skip("changing a machine takes root")
    if subprocess.run([need("unshare"), "--net", "true"]).returncode:
        missing("network namespaces are not allowed here")
    ttl = "/proc/sys/net/ipv4/ip_default_ttl"
    configs = {"a": {}, "b": {"sysctl.net.ipv4.ip_default_ttl": 33}, "bad": {"sysctl.net.ipv4.ip_default_ttl": 999}}
    write_plan(
        {"command": f"echo score: $(cat {ttl})", "metrics": SCORE}, configs=configs, target={"allow": ["runtime"]}
    )
    command = " ".join(KERNCOST)
    script = f"{command} enroll; {command} run plan.toml >&2; cat {ttl}"
    result = subprocess.run(["unshare", "--net", "sh", "-c", script], capture_output=True, text=True)
    print(result.stderr, file=sys.stderr)
    trials = kerncost.load_run().trials
    assert {(trial.config, trial.values.get("score")) for trial in trials} == {("a", 64), ("b", 33), ("bad", None)}
    assert any(
        "cannot be set to 999" in (trial.reason or "") and "Invalid argument" in trial.reason for trial in trials
    )
    assert result.stdout == "64\n"
