"""How each operating system tells one boot from the next, and reboots."""

from dataclasses import dataclass

from kerncost.settings.host import Host

# The name under which a test boot carries its token.
TOKEN = "kerncost.boot"
OPENBSD_TOKEN_FILE = "/var/run/kerncost-token"


@dataclass(frozen=True)
class RebootCommand:
    """Lines for the shell that restart a machine."""

    # systemd refuses this one while a program holds a shutdown inhibitor; from version 257, to root too.
    polite: str
    ignoring_inhibitors: str


def linux_reboot(verb: str, without_systemd: str) -> RebootCommand:
    """The commands for `systemctl VERB`."""
    # Or systemctl would turn a reboot into a kexec or a soft reboot that someone else has prepared.
    systemctl = "SYSTEMCTL_SKIP_AUTO_KEXEC=1 SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1 systemctl"
    without_logind = f"systemctl start --no-block --job-mode=replace-irreversibly {verb}.target"
    choice = f"if [ -d /run/systemd/system ]; then %s; else {without_systemd}; fi"
    return RebootCommand(choice % f"{systemctl} {verb}", choice % f"{systemctl} -i {verb} || {without_logind}")


@dataclass(frozen=True)
class BootCommands:
    boot_id_file: str
    # A line for the shell, which prints nothing in a default boot.
    print_token: str
    reboot: RebootCommand
    # If not, only the kernel's version proves which kernel has booted.
    loader_passes_token: bool = True


_LINUX = BootCommands(
    "/proc/sys/kernel/random/boot_id",
    f"sed -n 's/.*{TOKEN}=\\([0-9a-f]*\\).*/\\1/p' /proc/cmdline",
    linux_reboot("reboot", "shutdown -r now || reboot"),
)
# kern.boottime moves when the clock is stepped. So kerncost puts an id into /var/run, which every boot empties.
_BSD_BOOT_ID = "/var/run/kerncost-boot"
_BSD_REBOOT = RebootCommand("shutdown -r now", "shutdown -r now")
_WITH_LOADER = BootCommands(_BSD_BOOT_ID, f"kenv -q {TOKEN} 2>/dev/null || true", _BSD_REBOOT)
_OTHERS = BootCommands(
    _BSD_BOOT_ID, f"cat {OPENBSD_TOKEN_FILE} 2>/dev/null || true", _BSD_REBOOT, loader_passes_token=False
)


def boot_commands_of(os: str) -> BootCommands:
    return {"Linux": _LINUX, "FreeBSD": _WITH_LOADER, "DragonFly": _WITH_LOADER}.get(os, _OTHERS)


def running_kernel(host: Host) -> str:
    """The text that tells the running kernel from other builds. A BSD's uname gives only a part of it."""
    if host.os != "Linux" and (version := host.shell("sysctl -n kern.version")).ok:
        return version.text.partition("\n")[0]
    return " ".join(host.uname())
