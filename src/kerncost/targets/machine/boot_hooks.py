"""What a machine starts at each boot during a run: the guard, and on the controller's own machine the run itself.

Every hook is journalled, so undoing the journal removes it.
"""

import shlex

from kerncost.settings.host import RefusedError, run_shell_checked
from kerncost.targets.connection.boot_commands import OPENBSD_TOKEN_FILE
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.machine.journal import Journal

_UNIT_FOLDER = "/etc/systemd/system"
# The guard starts early, so that it also brings back a boot that gets stuck before the network is up.
_GUARD_ORDERING = """DefaultDependencies=no
RequiresMountsFor={folder}
After=systemd-remount-fs.service
Conflicts=shutdown.target
Before=shutdown.target
IgnoreOnIsolate=yes"""
# By hook: the lines that order its systemd unit, and the target that wants the unit.
_UNIT_PLACEMENTS = {
    "guard": (_GUARD_ORDERING, "sysinit.target"),
    "resume": ("After=basic.target network.target", "multi-user.target"),
}
# On OpenBSD the token waits in a file, which is there also if the machine falls back to its default kernel.
# So it is not passed on if the running kernel's version is the one in the file `fallback`.
_PASS_TOKEN = """if [ -s {fallback} ] && [ "$(sysctl -n kern.version | sed 1q)" = "$(cat {fallback})" ]; then :
elif [ -e {token} ]; then cp {token} {copy}; fi"""


def _install_systemd_unit(connection: MachineConnection, journal: Journal, name: str, script: str) -> None:
    ordering, wanted_by = _UNIT_PLACEMENTS[name]
    unit = f"{_UNIT_FOLDER}/kerncost-{name}.service"
    wants_folder = f"{_UNIT_FOLDER}/{wanted_by}.wants"
    undo = f"rm -f {unit} {wants_folder}/kerncost-{name}.service"
    if not connection.root.shell(f"[ -d {wants_folder} ]").ok:
        undo += f"; rmdir {wants_folder} || true"
    journal.record_undo(undo)
    unit_section = f"[Unit]\nDescription=kerncost {name}\n{ordering.format(folder=connection.folder)}\n"
    connection.root.save(unit, f'{unit_section}\n[Service]\nExecStart=/bin/sh "{script}"\n')
    run_shell_checked(connection.root, f"mkdir -p {wants_folder} && ln -sf {unit} {wants_folder}/ && sync")


def _install_hook(connection: MachineConnection, journal: Journal, name: str, body: str) -> None:
    """Saves a script, and makes rc.local, systemd or cron run it at each boot."""
    root = connection.root
    script = journal.path(f"{name}-at-boot")
    journal.record_undo(f"rm -f {shlex.quote(script)}")
    root.save(script, body + "\n", 0o700)
    start = f"/bin/sh {shlex.quote(script)} >/dev/null 2>&1"
    if root.os != "Linux":
        journal.add_to_file("/etc/rc.local", f"{start} &", at_start=True)
    elif root.shell("[ -d /run/systemd/system ]").ok:
        _install_systemd_unit(connection, journal, name, script)
    elif root.shell("[ -d /etc/cron.d ] && { pidof cron || pidof crond; }").ok:
        journal.add_to_file(f"/etc/cron.d/kerncost-{name}", f"@reboot root {start}")
    else:
        raise RefusedError(
            f"{connection.label} has neither systemd nor cron, so nothing would restore it after a boot. "
            "Install and start cron there."
        )


def install_guard(connection: MachineConnection, journal: Journal) -> None:
    """Makes each boot start the guard; and pass on a test boot's token, where the boot loader cannot."""
    if not connection.boot_commands.loader_passes_token:
        # OpenBSD's rc runs rc.securelevel after it has emptied /var/run and before it starts sshd, so no controller
        # can come too early.
        pass_token = _PASS_TOKEN.format(
            token=journal.quoted_path("token"), fallback=journal.quoted_path("fallback"), copy=OPENBSD_TOKEN_FILE
        )
        journal.add_to_file("/etc/rc.securelevel", pass_token, at_start=True)
    start_guard = f"exec {journal.quoted_path('guard')} guard {shlex.quote(connection.folder)}"
    _install_hook(connection, journal, "guard", start_guard)


def install_resume(connection: MachineConnection, journal: Journal, command: str, most_boots: int) -> None:
    """Makes each boot run `command` while a `BootState` is saved, up to `most_boots` times.

    The count is kept in shell, so that it holds whatever goes wrong in the run. Past it, the guard takes over.
    """
    lines = [
        f"cd {shlex.quote(connection.folder)} && [ -e itinerary ] || exit 0",
        f'echo >> boots; sync; [ "$(wc -l < boots)" -le {most_boots} ] || exit 1',
        f"exec {command} >>log 2>&1",
    ]
    _install_hook(connection, journal, "resume", "\n".join(lines))
