"""The guard must be running before any change, and must not give up before the machine is in its default boot."""

import pytest
from scripted_linux import TARGET, is_in_test_boot
from support import GETPPID, PTI, cli, eventually, run, spawn, write_plan

DIRTY = {"a": {}, "b": {"sysctl.vm.dirty_ratio": 30}}
WAIT_UNPROTECTED = {"command": "if grep -q kpti=0 /proc/cmdline && mkdir /tmp/once; then sleep 600; fi"}
# What systemd 257 says to root in a Debian 13 guest, while a block inhibitor is held.
SYSTEMCTL = """echo "$*" >> /kernel/requests
if [ -e /kernel/inhibited ] && [ "$1" = reboot ]; then
	echo 'Call to Reboot failed: Access denied'; exit 1
fi
[ ! -e /kernel/refusing ] || exit 1
shutdown -r now
unit=/etc/systemd/system/kerncost-guard.service
[ ! -e $unit ] || setsid -f sh -c "$(sed -n 's/^ExecStart=//p' $unit)" >/dev/null 2>&1"""
# Under SELinux, systemd may run a shell but no file in /var/lib; and systemd-run succeeds before the exec.
SYSTEMD_RUN = """shift; echo "$1" >> /kernel/units
case $1 in /var/lib/*) ;; *) setsid -f "$@" >/dev/null 2>&1;; esac"""


@pytest.fixture
def systemd(linux):
    linux.put({"/run/systemd/system/none": "", "/etc/systemd/system/sysinit.target.wants/none": ""})
    linux.program({"systemctl": SYSTEMCTL, "systemd-run": SYSTEMD_RUN})
    return linux


def kill_in_test_boot(host, before_the_kill):
    plan = write_plan(WAIT_UNPROTECTED, configs=PTI, target=TARGET | {"silence": 2}, rounds=1)
    with spawn("run", plan) as controller:
        eventually((host.root / "tmp/once").exists)
        host.put(before_the_kill)
        controller.kill()


def await_default(host):
    eventually(lambda: not (host.root / "var/lib/kerncost/rescue").exists())
    assert not is_in_test_boot(host)


def test_the_guard_runs_where_selinux_forbids_programs_in_the_state_folder(systemd):
    is_guarded = {"command": "! flock -n /var/lib/kerncost/guard.lock true"}
    assert run(is_guarded, configs=DIRTY, target=TARGET, rounds=1).findings.complete
    assert systemd.text("/kernel/units") == "/bin/sh"


def test_nothing_is_changed_if_the_guard_does_not_start(linux):
    # What a folder that is mounted noexec comes to.
    linux.program({"chmod": 'case $2 in */guard) /bin/chmod 600 "$2";; *) /bin/chmod "$@";; esac'})
    errors = cli("run", write_plan({"command": "touch /tmp/ran"}, configs=DIRTY, target=TARGET), status=3).stderr
    assert "the guard that would restore linux does not start" in errors
    assert "noexec" in errors
    assert not (linux.root / "tmp/ran").exists()


def test_the_guard_leaves_a_test_boot_although_a_program_blocks_shutdowns(systemd):
    before = systemd.files()
    kill_in_test_boot(systemd, {"/kernel/inhibited": ""})
    await_default(systemd)
    assert systemd.files() == before


def test_the_guard_asks_again_for_a_reboot_that_was_refused(systemd):
    before = systemd.files()
    kill_in_test_boot(systemd, {"/kernel/refusing": "", "/kernel/requests": ""})
    eventually(lambda: "reboot.target" in systemd.text("/kernel/requests"))
    assert is_in_test_boot(systemd)
    (systemd.root / "kernel/refusing").unlink()
    await_default(systemd)
    assert systemd.files() == before


def test_the_guard_does_not_reboot_for_ever(linux):
    kill_in_test_boot(
        linux, {"/kernel/default-cmdline": "BOOT_IMAGE=/vmlinuz-6.1 kerncost.boot=1", "/kernel/boots": ""}
    )
    log = linux.root / "var/lib/kerncost/log"
    eventually(lambda: log.exists() and "does not reboot again" in log.read_text())
    assert linux.boots == 2
    linux.put({"/kernel/default-cmdline": "BOOT_IMAGE=/vmlinuz-6.1"})
    cli("restore", "plan.toml")


def test_an_inhibitor_stops_the_first_reboot_but_never_keeps_a_machine_in_a_test_boot(systemd):
    systemd.put({"/kernel/inhibited": ""})
    errors = cli("run", write_plan(GETPPID, configs=PTI, target=TARGET, rounds=1), status=3).stderr
    assert "refuses to reboot" in errors
    assert systemd.boots == 0
    (systemd.root / "kernel/inhibited").unlink()
    assert run({"command": "touch /kernel/inhibited"}, configs=PTI, target=TARGET, rounds=1).findings.complete
    assert not is_in_test_boot(systemd)
