"""Whole-machine experiments. After each, the `lab` fixture checks that the boot files and the boot are as before."""

import json
import subprocess

import pytest
import tomli_w
from lab_machine import IS_PROTECTED
from sources import GitRepository, source_plan
from support import (
    GETPPID,
    PTI,
    ROOT,
    by_config,
    cli,
    cli_json,
    codes,
    debian_kernel,
    document,
    eventually,
    passed,
    run,
    spawn,
    write_plan,
)

import kerncost


def assert_pti_was_switched(result, rounds):
    for config, flag in (("off", "no"), ("on", "yes")):
        assert [trial.state["evidence.pti"] for trial in passed(result, config)] == [flag] * rounds
    assert len({trial.boot for config in PTI for trial in passed(result, config)}) == 2 * rounds
    assert by_config(result)["on"].change_percent > 100


def test_a_machine_that_is_not_enrolled_is_left_untouched(lab):
    look = "cat /proc/sys/kernel/random/boot_id; ls -A /var/lib /tmp /home/tester"
    before = lab.sh(look)
    assert "is not enrolled" in cli("run", write_plan(GETPPID, configs=PTI, target=lab.target()), status=2).stderr
    assert lab.sh(look) == before


def test_pti_over_ssh_with_sudo_and_grub(lab):
    lab.enroll()
    configs = {"off": {"pti": "off"}, "on": {"pti": "on", "transparent_hugepage": "madvise"}}
    result = run(GETPPID, configs=configs, target=lab.target(settle="2m"))
    assert_pti_was_switched(result, 2)
    assert result.findings.complete
    assert codes(result.findings) & {"not_quiet", "side_effect", "untested_backend"} == set()
    whoami = run({"command": "id -un"}, configs={"a": {}, "b": {"clocksource": "hpet"}}, target=lab.target(), rounds=1)
    assert {kerncost.load_log("last", trial) for trial in whoami.trials} == {"tester\n"}


def test_configs_that_hang_or_panic_are_told_apart_and_the_machine_is_revived(lab):
    lab.enroll()
    configs = {
        "default": {},
        "hangs": {"cmdline": "root=/dev/vdz"},
        "panics": {"cmdline": "init=/nothing"},
    }
    result = run(GETPPID, configs=configs, target=lab.target(boot_timeout=90), rounds=1)
    reasons = {trial.config: trial.reason for trial in result.trials}
    assert reasons["default"] is None
    assert reasons["hangs"].startswith("hang while booting")
    assert "so it was reset" in reasons["hangs"]
    assert reasons["panics"].startswith("kernel panic while booting: not syncing: Requested init")


def test_the_machine_protects_itself_when_the_controller_is_killed_and_the_run_resumes(lab):
    lab.enroll()
    waiting = {"command": "if ! grep -qw pti /proc/cpuinfo && mkdir /var/tmp/once; then sleep 3000; fi"}
    plan = write_plan(GETPPID, waiting, configs=PTI, target=lab.target(silence=30), rounds=1)
    with spawn("run", plan) as controller:
        eventually(lambda: lab.attempt("ls -d /var/tmp/once") == "/var/tmp/once\n", 900, 5)
        controller.kill()
    lab.await_default(600)
    assert "restoring the machine" in lab.sh("cat /var/lib/kerncost/log")
    assert "kerncost" not in lab.sh("ls -R /etc/systemd /boot")
    assert cli_json("resume")["complete"]


def test_a_machine_that_panics_in_a_trial_goes_on_with_the_next_workload(lab):
    lab.enroll()
    crash = {"name": "crash", "command": "grep -qw pti /proc/cpuinfo || echo c | sudo tee /proc/sysrq-trigger"}
    result = run(crash, GETPPID, configs=PTI, target=lab.target(silence=30), rounds=1)
    failed = [(trial.workload, trial.config, trial.reason) for trial in result.trials if trial.status != "PASS"]
    assert failed == [("crash", "off", "kernel panic during the trial: not syncing: sysrq triggered crash")]
    assert len(result.trials) == 4


def test_kexec_and_a_kernel_beside_the_default_one(lab):
    lab.enroll()
    result = run(GETPPID, configs=PTI, target=lab.target(loader="kexec"), rounds=1)
    assert_pti_was_switched(result, 1)
    assert "kexec" in codes(result.findings)
    configs = {"default": {}, "other": {"kernel": str(ROOT / "build" / "kernels" / "other.deb")}}
    result = run(GETPPID, configs=configs, target=lab.target(allow=["reboot", "install"]), rounds=1)
    assert result.findings.complete
    assert len({trial.build.split()[0] for trial in result.trials}) == 2


def test_each_build_of_a_kernel_is_installed_booted_and_removed(lab):
    lab.enroll()
    repository = GitRepository()
    configs = {name: {"revision": repository.commit({"note": name})} for name in ("old", "new")}
    source = {"build": f"dpkg-deb -x {debian_kernel('other')} out", "kernel": "out"}
    source |= dict.fromkeys(("relink", "outputs", "symbols"))
    plan = source_plan(
        repository, GETPPID, source=source, configs=configs, target=lab.target(allow=["reboot", "install"])
    )
    result = kerncost.run_plan(kerncost.load_plan(plan, rounds=1))
    assert result.findings.complete
    assert len({trial.boot for trial in result.trials}) == 2
    assert lab.sh("uname -r").strip() not in {trial.state["evidence.uname"].split()[0] for trial in result.trials}


@pytest.mark.parametrize("machine", [("own", "uefi")], indirect=True)
def test_systemd_boot(lab):
    lab.enroll()
    result = run(GETPPID, configs=PTI, target=lab.target(), rounds=1)
    assert_pti_was_switched(result, 1)
    assert result.run.machines["tester@lab"].state["loader"] == "systemd-boot"
    assert lab.sh("ls /sys/firmware/efi/efivars | grep -E 'LoaderEntry(Default|OneShot)'") == ""


def enroll_from_inside(lab, plan):
    """Puts kerncost and a plan on the machine. Returns the command that runs it there."""
    package = subprocess.run(["tar", "-c", "-C", ROOT / "src", "kerncost"], capture_output=True, check=True).stdout
    lab.sh("tar -x -C /opt/python", package)
    lab.sh("cat > plan.toml", tomli_w.dumps(plan).encode())
    there = "PYTHONPATH=/opt/python python3 -m kerncost"
    assert "Enrolled this machine" in lab.sh(f"{there} enroll")
    return there


def test_a_rehearsal_on_the_machine_itself_shows_its_checklist_after_the_boots(lab):
    there = enroll_from_inside(lab, document(GETPPID, configs=PTI, target={"allow": ["reboot"], "settle": 0}))
    assert "booting" in (lab.attempt(f"{there} rehearse plan.toml") or "booting")
    lab.await_default(1200)
    found = json.loads(lab.sh(f"{there} rehearse plan.toml --json 2>/dev/null"))
    assert found["passed"], found
    assert {"guard", "test boot", "way back"} <= {
        check["step"] for check in found["checks"] if check["outcome"] == "passed"
    }


# Under systemd-boot, the entry that a test boot was made from is known only from the run's record.
@pytest.mark.parametrize("machine", [("own", "uefi")], indirect=True)
def test_a_run_on_the_machine_itself_goes_on_after_each_boot_and_removes_its_hook(lab):
    there = enroll_from_inside(lab, document(GETPPID, configs=PTI, target={"allow": ["reboot"], "settle": 0}, rounds=2))
    assert "booting" in (lab.attempt(f"{there} run plan.toml") or "booting")
    is_over = f"[ ! -e /var/lib/kerncost/owner ] && ! pgrep -x python3 && {IS_PROTECTED}"
    eventually(lambda: lab.attempt(is_over) == "protected\n", 2400, 20)
    print(lab.sh("cat /var/lib/kerncost/log"))
    trials = json.loads(lab.sh(f"{there} show --trials --json"))["trials"]
    found = sorted(
        (trial["round"], trial["config"], trial["state"]["evidence.pti"], trial["counted"]) for trial in trials
    )
    assert found == [(n, config, flag, True) for n in (1, 2) for config, flag in (("off", "no"), ("on", "yes"))]
    assert "finished" in lab.sh(f"{there} list")


def test_two_levels(lab):
    lab.enroll()
    guest = {"kind": "qemu", "on": "metal", "kernel": debian_kernel("cloud"), "accel": "tcg", "memory": "256MiB"}
    targets = {"metal": lab.target(), "guest": guest | {"boot_timeout": "20m", "silence": "5m"}}
    configs = {"off": {"both.pti": "off"}, "mixed": {"host.pti": "off", "pti": "on"}, "on": {"both.pti": "on"}}
    result = run(GETPPID, configs=configs, targets=targets, rounds=1)
    found = {
        trial.config: (trial.reason, trial.state.get("host.pti"), trial.state.get("pti")) for trial in result.trials
    }
    assert found == {"off": (None, "off", "off"), "mixed": (None, "off", "on"), "on": (None, "on", "on")}
    assert lab.sh("pgrep qemu; ls /home/tester/.cache/kerncost | grep files") == ""
