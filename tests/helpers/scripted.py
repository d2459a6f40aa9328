"""Scripted hosts: systems that cannot be booted here, as a folder of files and shell scripts.

The `ssh` on PATH enters that folder in namespaces of its own, where /proc and /sys are plain files and nothing can
reach the real kernel's settings. The agent, the journal and the guard run in there for real.
"""

import os
import shutil
import subprocess
from pathlib import Path

from support import missing, need, write

SSH = """#!/bin/sh
for command; do :; done
exec unshare --map-root-user --mount sh -ec '
mount --rbind /usr "$1/usr"; mount -o remount,bind,ro "$1/usr"
mount --bind "$1/scripts" "$1/usr/local/sbin"; mount --bind "$2" "$1/compiled"
for name in null zero; do mount --bind /dev/$name "$1/dev/$name"; done
[ ! -e "$1/dev/kvm" ] || mount --bind /dev/null "$1/dev/kvm"
exec env -i HOME=/root PATH=/usr/local/sbin:/usr/bin:/bin /usr/sbin/chroot "$1" /bin/sh -c "$3"
' - '{root}' '{compiled}' "$command"
"""
UNAME = r"""
#include <stdio.h>
#include <sys/utsname.h>
int uname(struct utsname *name)
{
	FILE *file = fopen("/kernel/uname", "r");
	int found = fscanf(file, "%64s %64s %64s %64[^\n]", name->sysname, name->machine, name->release, name->version);
	snprintf(name->nodename, sizeof(name->nodename), "scripted");
	return fclose(file) || found != 4;
}
"""
COMMON = {
    "uname": """read os machine rest < /kernel/uname
case $1 in -s) echo $os;; -m) echo $machine;; *) echo scripted;; esac""",
    # Once for all the tests; and the agent's uname is the script's.
    "cc": """for output; do :; done
[ -e /compiled/agent ] || gcc "$@" -O0 /uname.c -o /compiled/agent; cp /compiled/agent $output""",
    "who": "cat /kernel/who 2>/dev/null",
    "ps": "cat /kernel/ps 2>/dev/null",
    "dmesg": "cat /kernel/dmesg 2>/dev/null",
    "sync": "",
    "shutdown": """cd /kernel; rm -rf /var/run/kerncost* env; mkdir env; cp defaults/* sysctl; cp uname.default uname
echo >> boots; . ./on-boot
for name in $(ls env); do [ ! -e sysctl/$name ] || cp env/$name sysctl; done
[ ! -e /etc/rc.local ] || setsid --wait sh /etc/rc.local; sleep 0.2""",
}
_FOLDERS = ("usr", "compiled", "tmp", "root", "boot", "etc", "var/run", "var/db", "var/lib", "kernel/env")


def require_namespaces():
    """Skips the test, or fails it in CI, if user namespaces are not available."""
    if subprocess.run([need("unshare"), "--map-root-user", "--mount", "true"]).returncode:
        missing("user namespaces are not allowed here")


class Host:
    """A scripted host's files, as a test sees them."""

    root: Path

    def put(self, files):
        """Writes files on the host, given their texts by absolute path."""
        for path, text in files.items():
            write(self.root / path[1:], f"{text}\n" if text else "")

    def text(self, path):
        """Returns the stripped text of a file on the host."""
        return (self.root / path[1:]).read_text().strip()

    @property
    def boots(self):
        """How often the host has booted during the test."""
        return (self.root / "kernel/boots").read_text().count("\n")

    def files(self):
        """Returns the content of all the files that a run must leave as they were."""
        folders = ("boot", "etc", "sys", "kernel/sysctl")
        paths = [
            *self.root.glob("kerncost*"),
            *(path for folder in folders for path in (self.root / folder).rglob("*")),
        ]
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def sh(self, line, *host_name):
        """Runs a shell command on the host, and returns its output."""
        command = [shutil.which("ssh"), *host_name, line]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


class ScriptedHost(Host):
    """A Linux host with Debian's own programs. The BSDs are in scripted_bsd.py."""

    def __init__(self, scratch, compiled, monkeypatch):
        require_namespaces()
        self.root = scratch / "machine"
        for folder in _FOLDERS:
            (self.root / folder).mkdir(parents=True)
        for name in ("bin", "sbin", "lib", "lib64"):
            (self.root / name).symlink_to(f"usr/{name}")
        self.put({"/dev/null": "", "/dev/zero": "", "/uname.c": UNAME, "/etc/passwd": "root:x:0:0::/root:/bin/sh"})
        self.put({f"/kernel/{name}": "" for name in ("on-write", "on-boot", "boots", "defaults/none", "sysctl/none")})
        self.put({"/kernel/free": "9000000", "/kernel/fs": "ufs"})
        self.program(COMMON)
        write("bin/ssh", SSH.format(root=self.root, compiled=compiled))
        os.chmod("bin/ssh", 0o755)
        monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")

    def program(self, scripts):
        """Installs shell scripts on the host as programs, given their texts by name."""
        for name, text in scripts.items():
            self.put({f"/scripts/{name}": f"#!/bin/sh\n{text}"})
            (self.root / "scripts" / name).chmod(0o755)

    def set_uname(self, uname):
        """Sets the system, architecture, release and version that the host reports."""
        self.put({"/kernel/uname": uname, "/kernel/uname.default": uname})


def image_for(architecture, text):
    """Writes the least that passes for an ELF kernel, with `text` in it, and returns its path."""
    header = b"\x7fELF" + bytes(14) + {"x86_64": b"\x3e", "aarch64": b"\xb7"}[architecture] + bytes(45)
    return str(Path(write("new-kernel", header + text.encode())).absolute())
