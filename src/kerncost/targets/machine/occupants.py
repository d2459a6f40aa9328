"""Finds the users, guests and programs that a reboot would throw off a machine."""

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


def _logged_in_users(host: Host) -> set[str]:
    names = {line.split()[0] for line in host.shell("who 2>/dev/null").text.splitlines() if line.strip()}
    if host.os != "Linux":
        return names
    for paragraph in host.shell(_PRINT_SESSIONS).text.split("\n\n"):
        session = dict(re.findall(r"^(\w+)=(.*)$", paragraph, re.MULTILINE))
        # Besides "user", there are "user-early" for root and "user-light".
        if session.get("Class", "").startswith("user") and session.get("State") != "closing":
            names.add(session["Name"])
    return names


def _running_guests(host: Host) -> set[str]:
    """Returns the names of the programs that run virtual machines or containers, and of FreeBSD's jails."""
    programs = (name.strip() for name in host.shell(_PRINT_PROGRAMS).text.splitlines())
    names = {name for name in programs if _GUEST_PROGRAMS.search(name)}
    if host.os == "Linux":
        names.update(host.shell(_PRINT_KVM_USERS).text.splitlines())
    elif host.os == "FreeBSD":
        names.update(f"the jail {name}" for name in host.shell("jls name 2>/dev/null").text.splitlines())
    return names


def _shutdown_inhibitors(host: Host) -> list[str]:
    """Returns the programs that have asked systemd to block a shutdown, each with its reason."""
    if host.os != "Linux" or not (listing := host.shell(_PRINT_INHIBITORS)).ok:
        return []
    return sorted(
        f"{who} ({why})"
        for what, who, why, mode, *_ in json.loads(listing.text)["data"][0]
        if "shutdown" in what.split(":") and mode.startswith("block")
    )


def occupant_hazards(host: Host, login_user: str) -> Iterator[Hazard]:
    """Yields a hazard if there are other users, guests or containers, or programs that block a shutdown."""
    # The login user does not count: kerncost has a session of that account, and its user may be watching.
    if others := sorted(_logged_in_users(host) - {login_user}):
        yield Hazard(f"others are logged in: {', '.join(others)}", "users")
    if guests := sorted(_running_guests(host)):
        yield Hazard(f"it runs guests or containers: {', '.join(guests)}", "guests")
    if inhibitors := _shutdown_inhibitors(host):
        yield Hazard(f"programs have asked not to be shut down: {', '.join(inhibitors)}", "inhibitors")
