"""What a machine starts at boot for as long as a run has it: the guard, and perhaps the run itself."""

import shlex

from kerncost.settings.host import RefusedError, must
from kerncost.targets.connection.boot_commands import OPENBSD_TOKEN_FILE
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.machine.journal import Journal

_UNITS = "/etc/systemd/system"
# Early, so that it also brings back a boot that gets stuck before the network is up.
_GUARD_UNIT = """DefaultDependencies=no
RequiresMountsFor={folder}
After=systemd-remount-fs.service
Conflicts=shutdown.target
Before=shutdown.target
IgnoreOnIsolate=yes"""
_STAGES = {
    "guard": (_GUARD_UNIT, "sysinit.target"),
    "resume": ("After=basic.target network.target", "multi-user.target"),
}
# The token is in a file for as long as a test boot is set up, so also if the machine falls back to its default kernel.
# Then `fallback` holds the running kernel's version.
_PASS_TOKEN = """if [ -s {fallback} ] && [ "$(sysctl -n kern.version | sed 1q)" = "$(cat {fallback})" ]; then :
elif [ -e {token} ]; then cp {token} {copy}; fi"""


def _install_unit(link: MachineConnection, journal: Journal, name: str, script: str) -> None:
    order, wanted_by = _STAGES[name]
    unit, wants = f"{_UNITS}/kerncost-{name}.service", f"{_UNITS}/{wanted_by}.wants"
    had_folder = link.root.shell(f"[ -d {wants} ]").ok
    journal.record(f"rm -f {unit} {wants}/kerncost-{name}.service" + f"; rmdir {wants} || true" * (not had_folder))
    text = f"[Unit]\nDescription=kerncost {name}\n{order.format(folder=link.folder)}\n\n[Service]\n"
    link.root.save(unit, f'{text}ExecStart=/bin/sh "{script}"\n')
    must(link.root, f"mkdir -p {wants} && ln -sf {unit} {wants}/ && sync")


def _install(link: MachineConnection, journal: Journal, name: str, lines: str) -> None:
    script = journal.path(f"{name}-at-boot")
    journal.record(f"rm -f {shlex.quote(script)}")
    link.root.save(script, lines + "\n", 0o700)
    start = f"/bin/sh {shlex.quote(script)} >/dev/null 2>&1"
    if link.root.os != "Linux":
        journal.add_to("/etc/rc.local", f"{start} &", at_start=True)
    elif link.root.shell("[ -d /run/systemd/system ]").ok:
        _install_unit(link, journal, name, script)
    elif link.root.shell("[ -d /etc/cron.d ] && { pidof cron || pidof crond; }").ok:
        journal.add_to(f"/etc/cron.d/kerncost-{name}", f"@reboot root {start}")
    else:
        raise RefusedError(f"{link.label} has neither systemd nor cron, so nothing would restore it after a boot")


def install_guard(link: MachineConnection, journal: Journal) -> None:
    if not link.boot_commands.loader_passes_token:
        # OpenBSD's rc runs rc.securelevel after it has emptied /var/run and before it starts sshd, so no controller
        # can come too early.
        paths = {name: journal.quoted(name) for name in ("token", "fallback")}
        journal.add_to("/etc/rc.securelevel", _PASS_TOKEN.format(**paths, copy=OPENBSD_TOKEN_FILE), at_start=True)
    _install(link, journal, "guard", f"exec {journal.quoted('guard')} guard {shlex.quote(link.folder)}")


def install_resume(link: MachineConnection, journal: Journal, command: str, most_boots: int) -> None:
    """The count is kept in shell, so that it holds whatever goes wrong in the run. Past it, the guard takes over."""
    lines = [
        f"cd {shlex.quote(link.folder)} && [ -e itinerary ] || exit 0",
        f'echo >> boots; sync; [ "$(wc -l < boots)" -le {most_boots} ] || exit 1',
        f"exec {command} >>log 2>&1",
    ]
    _install(link, journal, "resume", "\n".join(lines))
