"""How each operating system tells one boot from the next, and reboots."""

from dataclasses import dataclass

from kerncost.settings.host import Host

# A test boot carries a random token under this name, which tells it from the default boot and from other test boots.
TOKEN_PARAMETER = "kerncost.boot"
# OpenBSD's loader passes no parameters, so a boot hook copies the token to this file.
OPENBSD_TOKEN_FILE = "/var/run/kerncost-token"


@dataclass(frozen=True)
class RebootCommand:
    """Two shell commands that restart a machine: one that yields to shutdown inhibitors, and one that does not."""

    # systemd refuses this one while a program holds a shutdown inhibitor; from version 257, to root too.
    respecting_inhibitors: str
    ignoring_inhibitors: str


def linux_reboot(verb: str, without_systemd: str) -> RebootCommand:
    """Returns commands that run `systemctl VERB`, or `without_systemd` where systemd is not running."""
    # Otherwise systemctl would turn a reboot into a kexec or a soft reboot that someone else has prepared.
    systemctl = "SYSTEMCTL_SKIP_AUTO_KEXEC=1 SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1 systemctl"
    without_logind = f"systemctl start --no-block --job-mode=replace-irreversibly {verb}.target"
    template = f"if [ -d /run/systemd/system ]; then %s; else {without_systemd}; fi"
    return RebootCommand(template % f"{systemctl} {verb}", template % f"{systemctl} -i {verb} || {without_logind}")


@dataclass(frozen=True)
class BootCommands:
    """An operating system's ways to identify the running boot, and to reboot."""

    # A file whose text is different in each boot.
    boot_id_file: str
    # A shell command that prints the token of a test boot, and nothing in a default boot.
    print_token: str
    reboot: RebootCommand
    # False if the boot loader cannot pass a token. Then only the kernel's version proves which kernel has booted.
    loader_passes_token: bool = True


_LINUX = BootCommands(
    "/proc/sys/kernel/random/boot_id",
    f"sed -n 's/.*{TOKEN_PARAMETER}=\\([0-9a-f]*\\).*/\\1/p' /proc/cmdline",
    linux_reboot("reboot", "shutdown -r now || reboot"),
)
# kern.boottime moves when the clock is stepped. So kerncost puts an id into /var/run, which every boot empties.
_BSD_BOOT_ID = "/var/run/kerncost-boot"
_BSD_REBOOT = RebootCommand("shutdown -r now", "shutdown -r now")
_BSD_WITH_KENV = BootCommands(_BSD_BOOT_ID, f"kenv -q {TOKEN_PARAMETER} 2>/dev/null || true", _BSD_REBOOT)
_OTHER_BSD = BootCommands(
    _BSD_BOOT_ID, f"cat {OPENBSD_TOKEN_FILE} 2>/dev/null || true", _BSD_REBOOT, loader_passes_token=False
)


def boot_commands_of(os: str) -> BootCommands:
    """Returns the boot commands of the system that `uname -s` calls `os`."""
    return {"Linux": _LINUX, "FreeBSD": _BSD_WITH_KENV, "DragonFly": _BSD_WITH_KENV}.get(os, _OTHER_BSD)


def running_kernel(host: Host) -> str:
    """Returns the text that tells the running kernel from other builds. A BSD's uname gives only a part of it."""
    if host.os != "Linux" and (version := host.shell("sysctl -n kern.version")).ok:
        return version.text.partition("\n")[0]
    return " ".join(host.uname())
