"""Reading and writing what the catalogue calls facts.

/PATH          a file; with one *, all that match       flaw:NAME      a file in .../cpu/vulnerabilities
sysctl:NAME    on any system                            flag:PATTERN   yes or no: is it a flag in /proc/cpuinfo?
status:KEY     a line of /proc/self/status              log:TEXT       yes or no: is it in the kernel's log?
$ COMMAND      its output                               line:TEXT      what follows it in the kernel's log
release:       Linux's release
"""

import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatch

from kerncost.settings.host import Host, must

FLAWS = "/sys/devices/system/cpu/vulnerabilities"
# The TSC's name until Linux has calibrated it a second time. No time is taken before that.
EARLY_TSC = "tsc-early"
CMDLINE = "/proc/cmdline"
RELEASE = "release:"
_SOURCES = {
    "flag": "/proc/cpuinfo",
    "status": "/proc/self/status",
    "log": "/dev/kmsg",
    "line": "/dev/kmsg",
    "release": "/proc/version",
}


def path_of(host: Host, fact: str) -> str | None:
    """The file behind a fact, if there is one."""
    kind, _, name = fact.partition(":")
    if fact.startswith("/"):
        return fact
    if kind == "sysctl" and host.os == "Linux":
        # As in sysctl(8), a slash stands for a dot in a name such as eth0.1.
        return "/proc/sys/" + name.translate(str.maketrans("./", "/."))
    return f"{FLAWS}/{name}" if kind == "flaw" else _SOURCES.get(kind)


def expanded(host: Host, fact: str) -> list[str]:
    if not (match := re.fullmatch(r"(/[^*]*)/([^/]*\*[^/]*)(/.*)", fact)):
        return [fact]
    return [f"{match[1]}/{name}{match[3]}" for name in host.names_in(match[1]) if fnmatch(name, match[2])]


def _meaning(fact: str, text: str) -> str | None:
    kind, _, name = fact.partition(":")
    if kind == "flag":
        flags = re.search(r"^(?:flags|Features)\s*:(.*)$", text, re.MULTILINE)
        return flags and ("yes" if any(re.fullmatch(name, flag) for flag in flags[1].split()) else "no")
    if kind == "log":
        # Once the boot's first lines have been overwritten, their absence proves nothing.
        return "yes" if name in text else "no" if "Linux version" in text else None
    if kind == "line":
        line = re.search(rf"{re.escape(name)}(.*)", text)
        return line and line[1].strip()
    if kind == "release":
        release = re.match(r"Linux version (\S+)", text)
        return release and release[1]
    if kind == "status":
        line = re.search(rf"^{name}:\s*(.*)$", text, re.MULTILINE)
        return line and line[1]
    # sysfs marks the choice among several in brackets.
    chosen = re.search(r"(?:^|\s)\[(\S+)\](?:\s|$)", text) if fact.startswith("/") else None
    return chosen[1] if chosen else "tsc" if text == EARLY_TSC else " ".join(text.split())


def _from_shell(host: Host, fact: str) -> str | None:
    line = fact[2:] if fact.startswith("$ ") else f"sysctl -n {shlex.quote(fact.removeprefix('sysctl:'))} 2>/dev/null"
    ok, text = host.shell(line)
    # OpenBSD's sysctl succeeds on a name that it does not know, and prints nothing.
    return text if ok and text else None


def read_facts(host: Host, facts: Iterable[str]) -> dict[str, str]:
    """Those that can be read. Files that a * matches give their distinct texts."""
    parts = {fact: expanded(host, fact) for fact in facts if fact}
    paths = {part: path_of(host, part) for each in parts.values() for part in each}
    files = host.read(sorted({path for path in paths.values() if path}))
    found = {}
    for fact, each in parts.items():
        texts = [files.get(path) if (path := paths[part]) else _from_shell(host, part) for part in each]
        meanings = {_meaning(fact, text) for text in texts if text is not None}
        if known := sorted(meaning for meaning in meanings if meaning is not None):
            found[fact] = " ".join(known)
    return found


def write_command(host: Host, fact: str, text: str) -> str:
    if path := path_of(host, fact):
        return f"printf '%s\\n' {shlex.quote(text)} > {shlex.quote(path)}"
    assignment = shlex.quote(f"{fact.removeprefix('sysctl:')}={text}")
    return f"sysctl {'-w ' * (host.os == 'NetBSD')}{assignment}"


def write_fact(host: Host, fact: str, text: str) -> None:
    # A guest has no shell.
    if path := path_of(host, fact):
        host.write(path, text + "\n")
    else:
        must(host, write_command(host, fact, text))
