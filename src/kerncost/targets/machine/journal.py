"""The undo journal on a real machine, and the guard that undoes it if the controller goes silent.

Before each change, a shell script that undoes it is saved on the machine, so restoring needs no controller.
During a run the state folder holds:

    journal/N   the entries: one script for each change, numbered from 1
    undo        a script that runs entries, the newest first
    owner       the run's record, as JSON
    guard       a copy of the agent, which waits until no controller has held `lock` for `grace` seconds
    rescue      the script that the guard then runs: it undoes everything, and reboots out of a test boot
    rebooted    a line for each test boot that `rescue` has tried to leave
"""

import json
import math
import shlex

from kerncost.settings.host import RefusedError, read_host_file, run_shell_checked
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.machine.run_record import RunRecord

# The scripts `undo` and `rescue`, and the start of both.
_SCRIPT_PREFACE = """#!/bin/sh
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
_PRINT_NETWORK_NAMESPACE = "readlink /proc/self/ns/net 2>/dev/null || true"
_REMOVE_RUN_FILES = "rm -rf owner itinerary boots grace guard journal rebooted undo rescue"
_RESCUE = """# Puts the machine back as it was. The guard runs this again and again, for as long as the file is there.
exec >>log 2>&1
echo "$(date): restoring the machine, since the controller of run {run} is gone"
rm -f itinerary
if [ -z "$({print_token})" ]; then
	{{ [ ! -e undo ] || /bin/sh undo 0; }} && {remove_run_files}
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
    """The journal, the owner's record and the guard of one machine. All their state is on the machine."""

    def __init__(self, connection: MachineConnection) -> None:
        self._connection = connection
        self._folder = connection.folder

    def path(self, name: str) -> str:
        """Returns the path of a file in the machine's state folder."""
        return f"{self._folder}/{name}"

    def quoted_path(self, name: str) -> str:
        """Returns the path of a file in the machine's state folder, quoted for the shell."""
        return shlex.quote(self.path(name))

    def begin(self, owner: RunRecord) -> None:
        """Creates an empty journal for a run, with the guard's program and scripts. It does not start the guard."""
        root = self._connection.root
        guard = self.quoted_path("guard")
        agent = shlex.quote(self._connection.transport.agent_path)
        run_shell_checked(root, f"mkdir -p -m 700 {self.quoted_path('journal')}")
        run_shell_checked(
            root, f"rm -f {guard} {self.quoted_path('rebooted')}; cp {agent} {guard} && chmod 700 {guard} && sync"
        )
        self._save_script("undo", _UNDO)
        self.set_owner(owner)

    def _save_script(self, name: str, body: str) -> None:
        preface = _SCRIPT_PREFACE.format(folder=shlex.quote(self._folder))
        self._connection.root.save(self.path(name), preface + body, 0o700)

    def owner(self) -> RunRecord | None:
        """Returns the record of the run that has changes on this machine, with the state before it; or None."""
        text = read_host_file(self._connection.root, self.path("owner"))
        return RunRecord.from_json(json.loads(text)) if text else None

    def set_owner(self, owner: RunRecord) -> None:
        """Saves the run's record, and the script that the guard runs for it."""
        boot_commands = self._connection.boot_commands
        rescue = _RESCUE.format(
            run=owner.run_id,
            hooks=owner.last_hook_entry,
            print_token=boot_commands.print_token,
            reboot=boot_commands.reboot.ignoring_inhibitors,
            remove_run_files=_REMOVE_RUN_FILES,
            most_reboots=_MOST_RESCUE_REBOOTS,
            retry_seconds=_RESCUE_RETRY_SECONDS,
        )
        self._save_script("rescue", rescue)
        self._connection.root.save(self.path("owner"), json.dumps(owner.to_json()))

    # The guard.

    def is_being_rescued(self) -> bool:
        """True if the guard has begun to take the machine out of a test boot."""
        return "rebooted" in self._connection.root.list_folder(self._folder)

    def set_grace(self, seconds: float) -> None:
        """Sets how long the guard waits for a controller before it restores the machine."""
        self._connection.root.save(self.path("grace"), f"{math.ceil(seconds)}\n")

    def _await_guard(self, seconds: int) -> bool:
        """True as soon as a guard is running; False if none is within `seconds`."""
        command = [self._connection.transport.agent_path, "await-guard", self._folder, str(seconds)]
        return self._connection.root.shell(shlex.join(command)).ok

    def _start_guard_as_unit(self, guard_command: str) -> bool:
        """Tries to start the guard as a systemd unit, and returns whether it runs.

        As a unit, it outlives a login session or a service that is ended with all its processes.
        """
        root = self._connection.root
        if root.os != "Linux" or self._connection.transport.identity.state_override:
            return False
        # A unit would undo in systemd's namespaces what was changed in ours.
        in_same_namespaces = " && ".join(
            f'[ "$(readlink /proc/1/ns/{kind})" = "$(readlink /proc/$$/ns/{kind})" ]' for kind in ("net", "mnt")
        )
        # SELinux lets systemd run a shell, but no file of the state folder. systemd-run succeeds either way.
        start = f"systemd-run --quiet /bin/sh -c {shlex.quote(f'exec {guard_command}')}"
        started = root.shell(f"[ -d /run/systemd/system ] && {in_same_namespaces} && {start}")
        return started.ok and self._await_guard(_GUARD_START_SECONDS)

    def ensure_guard_runs(self) -> None:
        """Starts the guard unless it is running. Raises RefusedError if it does not start."""
        guard_command = f"{self.quoted_path('guard')} guard {shlex.quote(self._folder)}"
        if self._await_guard(0) or self._start_guard_as_unit(guard_command):
            return
        ok, text = self._connection.root.shell(f"{guard_command} detached")
        if not (ok and self._await_guard(0)):
            raise RefusedError(
                f"the guard that would restore {self._connection.label} does not start: {text[-300:] or 'it ended'}. "
                f"Root must be able to run programs in {self._folder}. If that is mounted noexec, "
                "set KERNCOST_STATE on the machine to another folder."
            )

    # The entries.

    def newest_entry(self) -> int:
        """Returns the number of the newest entry, or 0. Given to `undo_to`, it leads back to the present state."""
        names = self._connection.root.list_folder(self.path("journal"))
        return max((int(name) for name in names if name.isdigit()), default=0)

    def _next_entry_path(self) -> str:
        return self.path(f"journal/{self.newest_entry() + 1:06}")

    def record_undo(self, line: str, lasting: bool = True) -> None:
        """Adds an entry: the shell command that undoes a change which is about to be made.

        If the change is not `lasting`, a reboot undoes it, and the entry does nothing in a later boot.
        """
        if not lasting:
            this_boot = shlex.quote(self._connection.boot_id())
            namespace = shlex.quote(run_shell_checked(self._connection.root, _PRINT_NETWORK_NAMESPACE))
            line = (
                f'[ "$(cat {self._connection.boot_commands.boot_id_file} 2>/dev/null)" = {this_boot} ] || exit 0\n'
                f'[ "$({_PRINT_NETWORK_NAMESPACE})" = {namespace} ] || '
                "{ echo This is another network namespace.; exit 1; }\n" + line
            )
        self._connection.root.save(self._next_entry_path(), line + "\n", 0o600)

    def back_up_file(self, path: str) -> None:
        """Adds an entry that brings a file back byte for byte, or removes it if it does not exist now."""
        file = shlex.quote(path)
        backup = shlex.quote(f"{self._next_entry_path()}.kept")
        if run_shell_checked(
            self._connection.root, f"if [ -e {file} ]; then cp {file} {backup} && sync && echo kept; fi"
        ):
            # It is restored in place: GRUB knows its environment by the blocks, and the name may be a link.
            self.record_undo(f"cmp -s {backup} {file} || cat {backup} > {file}")
        else:
            self.record_undo(f"rm -f {file} {file}.kerncost-new")

    def add_to_file(self, path: str, text: str, *, at_start: bool = False) -> None:
        """Backs a file up, and then adds lines at its end or start. The file need not exist."""
        self.back_up_file(path)
        if at_start:
            # The dot keeps the shell from dropping newlines at the end.
            edit = 'old=$(cat "$FILE" 2>/dev/null; echo .); printf "%s\\n%s" "$TEXT" "${old%.}" > "$FILE"'
        else:
            edit = 'printf "\\n%s\\n" "$TEXT" >> "$FILE"'
        run_shell_checked(self._connection.root, f"umask 022; {edit} && sync", {"FILE": path, "TEXT": text})

    def undo_to(self, entry_number: int) -> None:
        """Undoes the entries after this one, the newest first. Raises RefusedError if any fails; those stay."""
        ok, text = self._connection.root.shell(f"/bin/sh {self.quoted_path('undo')} {entry_number}")
        if not ok:
            raise RefusedError(f"{self._connection.label} is not fully restored: {text[-1000:]}")

    def undo_and_remove(self) -> None:
        """Undoes every entry, and removes the run's files from the state folder, which ends the guard."""
        self.undo_to(0)
        run_shell_checked(self._connection.root, f"cd {shlex.quote(self._folder)} && {_REMOVE_RUN_FILES} && sync")
