"""The undo journal on a real machine: shell scripts that work with no controller, run by the guard if need be."""

import json
import math
import shlex
from collections.abc import Mapping
from typing import Any

from kerncost.settings.host import RefusedError, must, text_of
from kerncost.targets.connection.machine_connection import MachineConnection

_PREFACE = """#!/bin/sh
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
cd {folder} || exit 1
"""
_UNDO = """# Usage: undo N. Undoes the journal's entries above N, the newest first. Those that fail stay.
failed=0
for entry in $(ls -r journal | grep -x '[0-9]*'); do
	[ "$entry" -gt "$1" ] || break
	if /bin/sh -e "journal/$entry" </dev/null; then rm -f "journal/$entry" "journal/$entry".*; else
		echo "could not undo: $(cat "journal/$entry")"
		failed=1
	fi
done
sync
exit $failed
"""
_PRINT_NETWORK = "readlink /proc/self/ns/net 2>/dev/null || true"
_FORGET = "rm -rf owner itinerary boots grace guard journal rebooted undo rescue"
_RESCUE = """# Puts the machine back as it was. The guard runs this again and again, for as long as the file is there.
exec >>log 2>&1
echo "$(date): restoring the machine, since the controller of run {run} is gone"
rm -f itinerary
if [ -z "$({print_token})" ]; then
	{{ [ ! -e undo ] || /bin/sh undo 0; }} && {forget}
	status=$?
	sync
	exit $status
fi
# One line for each test boot that the guard has tried to leave. Every boot empties /var/run.
[ -e /var/run/kerncost-leaving ] && [ -e rebooted ] || {{ echo >> rebooted; : > /var/run/kerncost-leaving; }}
# The hooks stay, so that the guard starts again in the next boot and sees whether that is the default.
/bin/sh undo {hooks}
if [ $(wc -l < rebooted) -gt {most_reboots} ]; then
	echo "still in a test boot after {most_reboots} reboots, so the guard does not reboot again"
	echo 3600 > grace
	exit 1
fi
echo {retry_seconds} > grace
sync
{reboot}
exit 1
"""
# If an entry cannot be undone, the machine must not reboot for ever.
_MOST_RESCUE_REBOOTS = 2
_RESCUE_RETRY_SECONDS = 5
_GUARD_START_SECONDS = 15


class Journal:
    def __init__(self, link: MachineConnection) -> None:
        self._link, self._folder = link, link.folder

    def path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def quoted(self, name: str) -> str:
        return shlex.quote(self.path(name))

    def owner(self) -> dict[str, Any] | None:
        """The run that has changes on this machine, and how the machine was before it."""
        text = text_of(self._link.root, self.path("owner"))
        owner: dict[str, Any] | None = json.loads(text) if text else None
        return owner

    def begin(self, owner: Mapping[str, Any]) -> None:
        root, guard, agent = self._link.root, self.quoted("guard"), shlex.quote(self._link.transport.agent_path)
        must(root, f"mkdir -p -m 700 {self.quoted('journal')}")
        must(root, f"rm -f {guard} {self.quoted('rebooted')}; cp {agent} {guard} && chmod 700 {guard} && sync")
        self._save_script("undo", _UNDO)
        self.set_owner(owner)

    def _save_script(self, name: str, lines: str) -> None:
        self._link.root.save(self.path(name), _PREFACE.format(folder=shlex.quote(self._folder)) + lines, 0o700)

    def set_owner(self, owner: Mapping[str, Any]) -> None:
        """Saves the run's record, and the script that the guard runs for it."""
        habits = self._link.boot_commands
        rescue = _RESCUE.format(
            run=owner["run"],
            hooks=owner["hooks"],
            print_token=habits.print_token,
            reboot=habits.reboot.ignoring_inhibitors,
            forget=_FORGET,
            most_reboots=_MOST_RESCUE_REBOOTS,
            retry_seconds=_RESCUE_RETRY_SECONDS,
        )
        self._save_script("rescue", rescue)
        self._link.root.save(self.path("owner"), json.dumps(owner))

    def is_being_rescued(self) -> bool:
        """True if the guard has begun to take the machine out of a test boot."""
        return "rebooted" in self._link.root.names_in(self._folder)

    def set_grace(self, seconds: float) -> None:
        """How long the guard waits for a controller."""
        self._link.root.save(self.path("grace"), f"{math.ceil(seconds)}\n")

    def _await_guard(self, seconds: int) -> bool:
        """True as soon as a guard holds its lock."""
        return self._link.root.shell(
            shlex.join([self._link.transport.agent_path, "await-guard", self._folder, str(seconds)])
        ).ok

    def _start_guard_as_unit(self, guard: str) -> bool:
        """As a unit, the guard outlives a login session or a service that is ended with all its processes."""
        if self._link.root.os != "Linux" or self._link.transport.identity.state_override:
            return False
        # A unit would undo in systemd's namespaces what was changed in ours.
        in_the_same = " && ".join(
            f'[ "$(readlink /proc/1/ns/{kind})" = "$(readlink /proc/$$/ns/{kind})" ]' for kind in ("net", "mnt")
        )
        # SELinux lets systemd run a shell, but no file of the state folder. systemd-run succeeds either way.
        start = f"systemd-run --quiet /bin/sh -c {shlex.quote(f'exec {guard}')}"
        started = self._link.root.shell(f"[ -d /run/systemd/system ] && {in_the_same} && {start}")
        return started.ok and self._await_guard(_GUARD_START_SECONDS)

    def require_guard(self) -> None:
        """Starts the guard unless it is running. RefusedError if it is not running then."""
        guard = f"{self.quoted('guard')} guard {shlex.quote(self._folder)}"
        if self._await_guard(0) or self._start_guard_as_unit(guard):
            return
        started = self._link.root.shell(f"{guard} detached")
        if not (started.ok and self._await_guard(0)):
            raise RefusedError(
                f"the guard that would restore {self._link.label} does not start: {started.text[-300:] or 'it ended'}. "
                f"Root must be able to run programs in {self._folder}. If that is mounted noexec, "
                "set KERNCOST_STATE on the machine to another folder."
            )

    def mark(self) -> int:
        """The number of the newest entry."""
        return max((int(name) for name in self._link.root.names_in(self.path("journal")) if name.isdigit()), default=0)

    def _next_entry(self) -> str:
        return self.path(f"journal/{self.mark() + 1:06}")

    def record(self, line: str, lasting: bool = True) -> None:
        """How to undo a change that is about to be made. One that a reboot undoes is skipped after a reboot."""
        if not lasting:
            this_boot = shlex.quote(self._link.boot_id())
            network = shlex.quote(must(self._link.root, _PRINT_NETWORK))
            line = (
                f'[ "$(cat {self._link.boot_commands.boot_id_file} 2>/dev/null)" = {this_boot} ] || exit 0\n'
                f'[ "$({_PRINT_NETWORK})" = {network} ] || {{ echo This is another network namespace.; exit 1; }}\n'
                + line
            )
        self._link.root.save(self._next_entry(), line + "\n", 0o600)

    def keep(self, path: str) -> None:
        """Records how to bring a file back byte for byte, or to remove it if there is none."""
        file, copy = shlex.quote(path), shlex.quote(f"{self._next_entry()}.kept")
        if must(self._link.root, f"if [ -e {file} ]; then cp {file} {copy} && sync && echo kept; fi"):
            # In place: GRUB knows its environment by the blocks, and the name may be a link.
            self.record(f"cmp -s {copy} {file} || cat {copy} > {file}")
        else:
            self.record(f"rm -f {file} {file}.kerncost-new")

    def add_to(self, path: str, text: str, *, at_start: bool = False) -> None:
        """Adds lines to a file, which need not exist."""
        self.keep(path)
        # The dot keeps the shell from dropping newlines at the end.
        old = 'old=$(cat "$FILE" 2>/dev/null; echo .); printf "%s\\n%s" "$TEXT" "${old%.}" >'
        change = old if at_start else 'printf "\\n%s\\n" "$TEXT" >>'
        must(self._link.root, f'umask 022; {change} "$FILE" && sync', {"FILE": path, "TEXT": text})

    def undo_to(self, mark: int) -> None:
        ok, text = self._link.root.shell(f"/bin/sh {self.quoted('undo')} {mark}")
        if not ok:
            raise RefusedError(f"{self._link.label} is not fully restored: {text[-1000:]}")

    def end(self) -> None:
        self.undo_to(0)
        must(self._link.root, f"cd {shlex.quote(self._folder)} && {_FORGET} && sync")
