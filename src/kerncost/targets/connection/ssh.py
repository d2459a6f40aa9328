"""The transport to a machine behind SSH, through the user's own OpenSSH client.

The machine needs a POSIX shell; and `cc`, if the controller's build of the agent does not run there.
"""

import hashlib
import shlex
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kerncost.errors import TargetError
from kerncost.formats.text import printable
from kerncost.model.targets import Target
from kerncost.processes import run_program
from kerncost.settings.definitions import canonical_architecture
from kerncost.settings.host import ShellResult
from kerncost.targets.connection.local import AGENT_FOLDER, LocalTransport
from kerncost.targets.connection.pipes import Pipe
from kerncost.targets.connection.recording import recorded
from kerncost.targets.connection.transport import PRINT_ROOT_TOOL, Identity
from kerncost.targets.connection.uploads import cleanup_command, new_upload_folder

_OPTIONS = {
    "BatchMode": "yes",
    "StrictHostKeyChecking": "yes",
    "ConnectTimeout": "30",
    "ServerAliveInterval": "10",
    "ServerAliveCountMax": "6",
    # A shared connection would hang across a reboot; and a kernel under test gets nothing of the user's.
    "ControlPath": "none",
    "ForwardAgent": "no",
    "ForwardX11": "no",
    "ClearAllForwardings": "yes",
    "RemoteCommand": "none",
    "LogLevel": "ERROR",
}
_SSH_FAILED = 255
# Whatever a login script prints comes before this line.
_OUTPUT_MARK = "kerncost-output"
_COMPILE = "cc -std=gnu11 -D_GNU_SOURCE -O2 -pthread *.c */*.c -lm"
_IDENTIFY = f"""uname -s; uname -m; id -u; id -un; echo "$KERNCOST_STATE"
echo "${{XDG_CACHE_HOME:-$HOME/.cache}}/kerncost"
{PRINT_ROOT_TOOL}"""


class _SshLogin(NamedTuple):
    """What `_IDENTIFY` finds out about a machine."""

    identity: Identity
    # The login user's folder for the agent and for uploads.
    cache_folder: str


def _source_script() -> str:
    """Returns a shell script that writes the agent's source into the current folder."""
    source = AGENT_FOLDER / "source"
    files = sorted(path for path in source.rglob("*") if path.suffix in (".c", ".h"))
    parts = (f"cat > {path.relative_to(source)} <<'END_OF_FILE'\n{path.read_text()}END_OF_FILE\n" for path in files)
    return "mkdir -p children common probes requests tools\n" + "".join(parts)


def _ssh_command(target: Target) -> list[str]:
    command = ["ssh", "-T"]
    if target.ssh_config:
        command += ["-F", target.ssh_config]
    for name, value in _OPTIONS.items():
        command += ["-o", f"{name}={value}"]
    return [*command, "--", target.host]


def _printable_output(data: bytes) -> str:
    return printable(data.decode(errors="replace")).strip()


class SshTransport:
    """The `Transport` to a machine behind SSH. Each of its commands is a login of its own."""

    is_remote = True

    def __init__(self, target: Target) -> None:
        self._host = target.host
        self._ssh = _ssh_command(target)
        self._upload_folder = new_upload_folder(target.host)
        self._upload_count = 0
        self._uploaded_paths: dict[Path, str] = {}

    def _run(self, command: str, input_data: bytes) -> ShellResult:
        """Runs a command in the login shell. Returns its output if it succeeds, and else its errors."""
        try:
            result = run_program([*self._ssh, command], input_data=input_data)
        except OSError as error:
            raise TargetError(f"cannot run ssh: {error.strerror}. Install OpenSSH's client.") from None
        if result.returncode == 0:
            return ShellResult(True, _printable_output(result.stdout).rpartition(_OUTPUT_MARK)[2].strip())
        errors = _printable_output(result.stderr)
        if result.returncode != _SSH_FAILED:
            return ShellResult(False, errors)
        message = f"cannot reach {self._host}: {errors or 'ssh failed'}"
        if "host key" in errors.lower():
            message += f"\nCheck its key, and accept it with: ssh {self._host}"
        raise TargetError(message)

    def _run_script(self, script: str) -> ShellResult:
        # On standard input, since the login shell may be csh, which quotes in its own way.
        return self._run("/bin/sh", f"echo {_OUTPUT_MARK}\n{script}\n".encode())

    @recorded("peek")
    def peek(self, line: str) -> ShellResult:
        """Runs a shell command without the agent. If it fails, the text is what it wrote to standard error."""
        return self._run_script(line)

    @cached_property
    def _login(self) -> _SshLogin:
        ok, text = self.peek(_IDENTIFY)
        if not ok or len(text.splitlines()) != 7:
            raise TargetError(f"logging in to {self._host} gives no POSIX shell, which kerncost needs: {text[-300:]}")
        os, architecture, uid, user, state_override, cache_folder, root_tool = text.splitlines()
        identity = Identity(os, canonical_architecture(architecture), uid == "0", user, state_override, root_tool)
        return _SshLogin(identity, cache_folder)

    @property
    def identity(self) -> Identity:
        """The machine's system and user, as the first login found them."""
        return self._login.identity

    @property
    def _uploads_root(self) -> str:
        """The parent of all controllers' upload folders."""
        return f"{self._login.cache_folder}/files"

    def _upload(self, file: Path, path: str) -> None:
        """Copies a file to the machine, whole or not at all."""
        folder = shlex.quote(str(PurePosixPath(path).parent))
        final = shlex.quote(path)
        line = f"mkdir -p {folder} && cat > {final}.$$ && chmod 755 {final}.$$ && mv {final}.$$ {final} && sync"
        ok, text = self._run(f"/bin/sh -c {shlex.quote(line)}", file.read_bytes())
        if not ok:
            raise TargetError(f"cannot write {path} on {self._host}: {text[-300:]}")

    def _compile_agent(self, folder: str, *, static: bool) -> ShellResult:
        """Compiles kerncost-agent-libc into a folder on the machine; with `static`, kerncost-agent too."""
        steps = f"{_COMPILE} -o ../kerncost-agent-libc\n"
        if static:
            steps += f"{_COMPILE} -static -o new || {_COMPILE} -o new\nmv new ../kerncost-agent\n"
        build = f"{shlex.quote(folder)}/build.$$"
        # A trap also runs after a failure, or when the controller is killed and the script ends early.
        removal = shlex.quote(f"cd; rm -rf {build}; sync")
        return self._run_script(f"set -e; trap {removal} EXIT; mkdir -p {build}; cd {build}\n{_source_script()}{steps}")

    def _require_executable_cache(self) -> None:
        folder = shlex.quote(self._login.cache_folder)
        script = f"{folder}/runs.$$"
        make_script = f"mkdir -p {folder} && echo '#!/bin/sh' > {script} && chmod 700 {script}"
        ok, text = self.peek(f"{make_script} && {{ {script} 2>/dev/null || echo noexec; rm {script}; }}")
        if not ok or text == "noexec":
            cause = "it seems to be mounted noexec" if ok else text[-300:]
            raise TargetError(
                f"kerncost's agent cannot run from {self._login.cache_folder} on {self._host}: {cause}\n"
                "Set XDG_CACHE_HOME there, for SSH logins, to a folder from which this user may run programs."
            )

    def _try_agent(self, path: str, suffix: str = "") -> ShellResult:
        """Starts an agent that exits at once, to see whether it runs."""
        return self.peek(f"{shlex.quote(path)}{suffix} exit")

    def _install_agent(self, folder: str) -> None:
        """Uploads the controller's agent if that runs on the machine, and else compiles one there."""
        self._require_executable_cache()
        path = f"{folder}/kerncost-agent"
        controller, machine = LocalTransport().identity, self.identity
        if (controller.os, controller.architecture) == (machine.os, machine.architecture):
            for name in ("kerncost-agent-libc", "kerncost-agent"):
                self._upload(AGENT_FOLDER / name, f"{folder}/{name}")
            if self._try_agent(path).ok:
                # This may fail: only the libc probes need the dynamic build, and they say so if it does not run.
                if not self._try_agent(path, "-libc").ok:
                    self._compile_agent(folder, static=False)
                return
        ok, text = self._compile_agent(folder, static=True)
        if not ok:
            raise TargetError(
                f"{self._host} ({machine.os} on {machine.architecture}) has to compile kerncost's agent with cc, "
                f"and failed: {text[-500:]}"
            )
        ok, text = self._try_agent(path)
        if not ok:
            raise TargetError(f"kerncost's agent compiles on {self._host}, but does not start: {text[-300:]}")

    @cached_property
    def agent_path(self) -> str:
        """The path of the agent in the user's cache on the machine. The first use installs it if need be."""
        digest = hashlib.sha256((AGENT_FOLDER / "kerncost-agent").read_bytes()).hexdigest()[:16]
        folder = f"{self._login.cache_folder}/agent-{self.identity.os}-{self.identity.architecture}-{digest}"
        path = f"{folder}/kerncost-agent"
        if not self._try_agent(path).ok:
            self._install_agent(folder)
        return path

    def spawn(self, arguments: Sequence[str], *, as_root: bool = False) -> Pipe:
        """Starts a program on the machine, through sudo or doas if it needs root."""
        prefix = self.identity.root_prefix if as_root else []
        # The shell reads no further than this line: nothing more is sent until the program has spoken.
        return Pipe([*self._ssh, "/bin/sh"], f"exec {shlex.join([*prefix, *arguments])}\n")

    def place(self, file: Path) -> str:
        """Uploads a file unless it has been uploaded, and returns its path on the machine."""
        if file not in self._uploaded_paths:
            self._upload_count += 1
            path = f"{self._uploads_root}/{self._upload_folder}/{self._upload_count}-{file.name}"
            self._upload(file, path)
            self._uploaded_paths[file] = path
        return self._uploaded_paths[file]

    def discard(self, file: Path) -> None:
        """Removes the uploaded copy of a file, if there is one."""
        if path := self._uploaded_paths.pop(file, None):
            self.peek(f"rm -f {shlex.quote(path)}")

    def fetch(self, path: str, file: Path) -> None:
        """Downloads the file at `path` on the machine to `file`."""
        script = f"echo {_OUTPUT_MARK}; cat {shlex.quote(path)}\n"
        result = run_program([*self._ssh, "/bin/sh"], input_data=script.encode())
        if result.returncode:
            raise TargetError(f"cannot read {path} on {self._host}: {_printable_output(result.stderr)}")
        file.write_bytes(result.stdout.partition(f"{_OUTPUT_MARK}\n".encode())[2])

    def tidy(self) -> None:
        """Removes all that this transport has uploaded, apart from the agent."""
        if self._upload_count:
            root = shlex.quote(self._uploads_root)
            self.peek(f"rm -rf {root}/{self._upload_folder}; rmdir {root}")
            self._uploaded_paths = {}
            self._upload_count = 0

    def remove_abandoned_uploads(self, shell: Callable[[str], ShellResult]) -> None:
        """Removes the uploads of killed controllers. The caller must hold the machine's lock.

        `shell` runs commands through the caller's agent, which saves a login.
        """
        root = shlex.quote(self._uploads_root)
        if (listing := shell(f"ls {root}")).ok:
            cleanup = cleanup_command(listing.text.splitlines(), self._upload_folder)
            shell(f"cd {root} && {{ {cleanup}; cd ..; rmdir files; }}")
