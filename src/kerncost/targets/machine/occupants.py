"""Who and what would be thrown off a machine that is rebooted."""

import json
import re
from collections.abc import Iterator

from kerncost.settings.host import Host
from kerncost.targets.machine.hazards import Hazard

# Linux cuts a process's name at 15 characters.
_GUEST_PROGRAMS = re.compile(
    "qemu-system|qemu-kvm|containerd-shim|conmon|lxc-start|systemd-nspawn|cloud-hyperviso|VBoxHeadless|VirtualBoxVM"
    "|vmware-vmx|^(kvm|firecracker|crosvm|bhyve|vmd)$"
)
_PRINT_PROGRAMS = "ps ax -o comm= 2>/dev/null || cat /proc/[0-9]*/comm 2>/dev/null"
# With /dev/null among its arguments, ls names each folder even if there is only one.
_PRINT_KVM_USERS = """ls -l /proc/[0-9]*/fd /dev/null 2>/dev/null | while read -r line; do
case $line in /proc/*) process=${line%/fd:};; *anon_inode:kvm-vm) cat "$process/comm";; esac; done"""
# Without utmp, as on Debian 13, `who` may print nothing. Each session gives a paragraph.
_PRINT_SESSIONS = """loginctl list-sessions --no-legend 2>/dev/null | while read -r id rest; do
loginctl show-session "$id" -p Name -p Class -p State 2>/dev/null; echo; done"""
_PRINT_INHIBITORS = (
    "busctl --json=short call org.freedesktop.login1 /org/freedesktop/login1 "
    "org.freedesktop.login1.Manager ListInhibitors 2>/dev/null"
)


def _logins(host: Host) -> set[str]:
    names = {line.split()[0] for line in host.shell("who 2>/dev/null").text.splitlines() if line.strip()}
    for paragraph in host.shell(_PRINT_SESSIONS).text.split("\n\n") if host.os == "Linux" else ():
        session = dict(re.findall(r"^(\w+)=(.*)$", paragraph, re.MULTILINE))
        # Besides "user", there are "user-early" for root and "user-light".
        if session.get("Class", "").startswith("user") and session.get("State") != "closing":
            names.add(session["Name"])
    return names


def _guests(host: Host) -> set[str]:
    programs = (name.strip() for name in host.shell(_PRINT_PROGRAMS).text.splitlines())
    names = {name for name in programs if _GUEST_PROGRAMS.search(name)}
    if host.os == "Linux":
        names.update(host.shell(_PRINT_KVM_USERS).text.splitlines())
    elif host.os == "FreeBSD":
        names.update(f"the jail {name}" for name in host.shell("jls name 2>/dev/null").text.splitlines())
    return names


def _inhibitors(host: Host) -> list[str]:
    """The programs that have asked systemd to block a shutdown, each with its reason."""
    if host.os != "Linux" or not (listed := host.shell(_PRINT_INHIBITORS)).ok:
        return []
    return sorted(
        f"{who} ({why})"
        for what, who, why, mode, *_ in json.loads(listed.text)["data"][0]
        if "shutdown" in what.split(":") and mode.startswith("block")
    )


def hazards_to_occupants(host: Host, own_name: str) -> Iterator[Hazard]:
    # Not the logins of one's own account: kerncost has one, and its user may be watching.
    if others := sorted(_logins(host) - {own_name}):
        yield Hazard("users", f"others are logged in: {', '.join(others)}")
    if guests := sorted(_guests(host)):
        yield Hazard("guests", f"it runs guests or containers: {', '.join(guests)}")
    if inhibitors := _inhibitors(host):
        yield Hazard("inhibitors", f"programs have asked not to be shut down: {', '.join(inhibitors)}")
