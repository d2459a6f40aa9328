"""Reads and writes facts. A fact is a short text that names one piece of a machine's state:

/PATH          a file; with one *, all the files that match
flaw:NAME      a file in /sys/devices/system/cpu/vulnerabilities
sysctl:NAME    a sysctl, on any system
status:KEY     a line of /proc/self/status
flag:PATTERN   "yes" if a CPU flag in /proc/cpuinfo matches, else "no"
log:TEXT       "yes" if the kernel's log has this text, else "no"
line:TEXT      what follows this text on its line in the kernel's log
release:       Linux's release
$ COMMAND      the output of a shell command
"""

import re
import shlex
from collections.abc import Iterable, Mapping
from fnmatch import fnmatch

from kerncost.settings.host import Host, run_shell_checked

# What was read from a machine, by fact.
Facts = Mapping[str, str]

FLAWS_FOLDER = "/sys/devices/system/cpu/vulnerabilities"
# The TSC's name until Linux has calibrated it a second time. Nothing is timed before that.
EARLY_TSC = "tsc-early"
CMDLINE = "/proc/cmdline"
RELEASE = "release:"
_FILE_BY_KIND = {
    "flag": "/proc/cpuinfo",
    "status": "/proc/self/status",
    "log": "/dev/kmsg",
    "line": "/dev/kmsg",
    "release": "/proc/version",
}


def _file_behind(host: Host, fact: str) -> str | None:
    """Returns the file that holds a fact, or None if the fact needs a shell command."""
    kind, _, name = fact.partition(":")
    if fact.startswith("/"):
        return fact
    if kind == "sysctl" and host.os == "Linux":
        # As in sysctl(8), a slash stands for a dot in a name such as eth0.1.
        return "/proc/sys/" + name.translate(str.maketrans("./", "/."))
    return f"{FLAWS_FOLDER}/{name}" if kind == "flaw" else _FILE_BY_KIND.get(kind)


def expand_wildcard(host: Host, fact: str) -> list[str]:
    """Returns the paths that a path with a * matches. Any other fact stands for itself."""
    if not (match := re.fullmatch(r"(/[^*]*)/([^/]*\*[^/]*)(/.*)", fact)):
        return [fact]
    folder, pattern, rest = match.groups()
    return [f"{folder}/{name}{rest}" for name in host.list_folder(folder) if fnmatch(name, pattern)]


def _first_group(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1].strip() if match else None


def _has_cpu_flag(pattern: str, cpuinfo: str) -> str | None:
    flags = _first_group(r"^(?:flags|Features)\s*:(.*)$", cpuinfo)
    if flags is None:
        return None
    return "yes" if any(re.fullmatch(pattern, flag) for flag in flags.split()) else "no"


def _is_in_log(text: str, log: str) -> str | None:
    if text in log:
        return "yes"
    # Once the boot's first lines have been overwritten, a missing line proves nothing.
    return "no" if "Linux version" in log else None


def _extract_fact(fact: str, text: str) -> str | None:
    """Returns a fact's value, given the text of its file or command; None if that text does not tell."""
    kind, _, name = fact.partition(":")
    if kind == "flag":
        return _has_cpu_flag(name, text)
    if kind == "log":
        return _is_in_log(name, text)
    if kind == "line":
        return _first_group(rf"{re.escape(name)}(.*)", text)
    if kind == "release":
        return _first_group(r"\ALinux version (\S+)", text)
    if kind == "status":
        return _first_group(rf"^{name}:\s*(.*)$", text)
    # Where sysfs lists several choices, it puts the current one in brackets.
    if fact.startswith("/") and (choice := _first_group(r"(?:^|\s)\[(\S+)\](?:\s|$)", text)):
        return choice
    return "tsc" if text == EARLY_TSC else " ".join(text.split())


def _read_through_shell(host: Host, fact: str) -> str | None:
    line = fact[2:] if fact.startswith("$ ") else f"sysctl -n {shlex.quote(fact.removeprefix('sysctl:'))} 2>/dev/null"
    ok, output = host.shell(line)
    # OpenBSD's sysctl succeeds on a name that it does not know, and prints nothing.
    return output if ok and output else None


def read_facts(host: Host, facts: Iterable[str]) -> dict[str, str]:
    """Returns the value of each fact that can be read. A path with a * gives the distinct texts of its files."""
    matches_by_fact = {fact: expand_wildcard(host, fact) for fact in facts if fact}
    paths = {match: _file_behind(host, match) for matches in matches_by_fact.values() for match in matches}
    contents = host.read(sorted({path for path in paths.values() if path}))
    readings = {}
    for fact, matches in matches_by_fact.items():
        values = set()
        for match in matches:
            path = paths[match]
            text = contents.get(path) if path else _read_through_shell(host, match)
            if text is not None and (value := _extract_fact(fact, text)) is not None:
                values.add(value)
        if values:
            readings[fact] = " ".join(sorted(values))
    return readings


def command_to_write(host: Host, fact: str, text: str) -> str:
    """Returns the shell command that gives a file or a sysctl this value."""
    if path := _file_behind(host, fact):
        return f"printf '%s\\n' {shlex.quote(text)} > {shlex.quote(path)}"
    sysctl = "sysctl -w" if host.os == "NetBSD" else "sysctl"
    assignment = f"{fact.removeprefix('sysctl:')}={text}"
    return f"{sysctl} {shlex.quote(assignment)}"


def write_fact(host: Host, fact: str, text: str) -> None:
    """Gives a file or a sysctl this value. Raises RefusedError if the machine refuses."""
    # Files are written directly, because a guest has no shell.
    if path := _file_behind(host, fact):
        host.write(path, text + "\n")
    else:
        run_shell_checked(host, command_to_write(host, fact, text))
