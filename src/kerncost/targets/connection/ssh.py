"""A machine behind the user's own OpenSSH client. It needs a shell, and `cc` if it is unlike the controller."""

import hashlib
import shlex
import subprocess
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from kerncost.errors import TargetError
from kerncost.formats.text import printable
from kerncost.model.targets import Target
from kerncost.secrecy import environment_for_others
from kerncost.settings.definitions import plain_architecture
from kerncost.settings.host import Output
from kerncost.targets.connection.local import BUILT, LocalTransport
from kerncost.targets.connection.pipes import Pipe
from kerncost.targets.connection.recording import recorded
from kerncost.targets.connection.transport import PRINT_ROOT_TOOL, Identity
from kerncost.targets.connection.uploads import folder_name, removal_of_abandoned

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
_MARK = "kerncost-output"
_COMPILE = "cc -std=gnu11 -D_GNU_SOURCE -O2 -pthread *.c probes/*.c -lm"
_IDENTIFY = f"""uname -s; uname -m; id -u; id -un; echo "$KERNCOST_STATE"
echo "${{XDG_CACHE_HOME:-$HOME/.cache}}/kerncost"
{PRINT_ROOT_TOOL}"""


def _source_script() -> str:
    """Shell that writes the agent's source into the current folder."""
    source = BUILT / "source"
    files = sorted(path for path in source.rglob("*") if path.suffix in (".c", ".h"))
    parts = (f"cat > {path.relative_to(source)} <<'END_OF_FILE'\n{path.read_text()}END_OF_FILE\n" for path in files)
    return "mkdir -p probes\n" + "".join(parts)


class SshTransport:
    is_remote = True

    def __init__(self, target: Target) -> None:
        self._host, self._placed, self._uploads = target.host, dict[Path, str](), 0
        self._upload_folder = folder_name(target.host)
        options = [word for name, value in _OPTIONS.items() for word in ("-o", f"{name}={value}")]
        self._ssh = [
            "ssh",
            "-T",
            *(["-F", target.ssh_config] if target.ssh_config else []),
            *options,
            "--",
            target.host,
        ]

    def _run(self, command: str, data: bytes) -> Output:
        try:
            done = subprocess.run([*self._ssh, command], input=data, capture_output=True, env=environment_for_others())
        except OSError as error:
            raise TargetError(f"cannot run ssh: {error.strerror}. Install OpenSSH's client.") from None
        output, errors = (printable(text.decode(errors="replace")).strip() for text in (done.stdout, done.stderr))
        if done.returncode == _SSH_FAILED:
            advice = f"\nCheck its key, and accept it with: ssh {self._host}" * ("ost key" in errors)
            raise TargetError(f"cannot reach {self._host}: {errors or 'ssh failed'}{advice}")
        return Output(done.returncode == 0, errors if done.returncode else output.rpartition(_MARK)[2].strip())

    def _run_script(self, script: str) -> Output:
        # On standard input, since the login shell may be csh, which quotes in its own way.
        return self._run("/bin/sh", f"echo {_MARK}\n{script}\n".encode())

    @recorded
    def peek(self, line: str) -> Output:
        return self._run_script(line)

    @cached_property
    def _answers(self) -> list[str]:
        ok, text = self.peek(_IDENTIFY)
        if not ok or len(text.splitlines()) != 7:
            raise TargetError(f"{self._host} gives no POSIX shell: {text[-300:]}")
        return text.splitlines()

    @property
    def identity(self) -> Identity:
        os, architecture, uid, user, state, _, root_tool = self._answers
        return Identity(os, plain_architecture(architecture), uid == "0", user, state, root_tool)

    @property
    def _cache(self) -> str:
        return self._answers[5]

    def _upload(self, file: Path, path: str) -> None:
        folder, final = shlex.quote(str(PurePosixPath(path).parent)), shlex.quote(path)
        line = f"mkdir -p {folder} && cat > {final}.$$ && chmod 755 {final}.$$ && mv {final}.$$ {final} && sync"
        ok, text = self._run(f"/bin/sh -c {shlex.quote(line)}", file.read_bytes())
        if not ok:
            raise TargetError(f"cannot write {path} on {self._host}: {text[-300:]}")

    def _compile(self, folder: str, *, static: bool) -> Output:
        steps = f"{_COMPILE} -o ../kerncost-agent-libc\n"
        if static:
            steps += f"{_COMPILE} -static -o new || {_COMPILE} -o new\nmv new ../kerncost-agent\n"
        build = f"{shlex.quote(folder)}/build.$$"
        # Also after a failure, or when the controller is killed and the script ends early.
        removal = shlex.quote(f"cd; rm -rf {build}; sync")
        return self._run_script(f"set -e; trap {removal} EXIT; mkdir -p {build}; cd {build}\n{_source_script()}{steps}")

    def _require_executable_cache(self) -> None:
        folder = shlex.quote(self._cache)
        script = f"{folder}/runs.$$"
        made = f"mkdir -p {folder} && echo '#!/bin/sh' > {script} && chmod 700 {script}"
        ok, text = self.peek(f"{made} && {{ {script} 2>/dev/null || echo noexec; rm {script}; }}")
        if not ok or text == "noexec":
            cause = "it seems to be mounted noexec" if ok else text[-300:]
            raise TargetError(
                f"kerncost's agent cannot run from {self._cache} on {self._host}: {cause}\n"
                "Set XDG_CACHE_HOME there, for SSH logins, to a folder from which this user may run programs."
            )

    @cached_property
    def agent_path(self) -> str:
        own, theirs = LocalTransport().identity, self.identity
        digest = hashlib.sha256((BUILT / "kerncost-agent").read_bytes()).hexdigest()[:16]
        folder = f"{self._cache}/agent-{theirs.os}-{theirs.architecture}-{digest}"
        path = f"{folder}/kerncost-agent"
        if self.peek(f"{shlex.quote(path)} exit").ok:
            return path
        self._require_executable_cache()
        if (own.os, own.architecture) == (theirs.os, theirs.architecture):
            for name in ("kerncost-agent-libc", "kerncost-agent"):
                self._upload(BUILT / name, f"{folder}/{name}")
            if self.peek(f"{shlex.quote(path)} exit").ok:
                # Only the libc probes need the twin, and they say so if it does not run.
                if not self.peek(f"{shlex.quote(path)}-libc exit").ok:
                    self._compile(folder, static=False)
                return path
        ok, text = self._compile(folder, static=True)
        if not ok:
            system = f"{theirs.os} on {theirs.architecture}"
            raise TargetError(
                f"{self._host} ({system}) has to compile kerncost's agent with cc, and failed: {text[-500:]}"
            )
        if not (tried := self.peek(f"{shlex.quote(path)} exit")).ok:
            raise TargetError(f"kerncost's agent compiles on {self._host}, but does not start: {tried.text[-300:]}")
        return path

    def spawn(self, arguments: Sequence[str], *, as_root: bool = False) -> Pipe:
        elevate = [self.identity.root_tool, "-n"] if as_root and not self.identity.is_root else []
        # The shell reads no further: nothing more is sent until the program has spoken.
        return Pipe([*self._ssh, "/bin/sh"], f"exec {shlex.join([*elevate, *arguments])}\n")

    def place(self, file: Path) -> str:
        if file not in self._placed:
            self._uploads += 1
            path = f"{self._cache}/files/{self._upload_folder}/{self._uploads}-{file.name}"
            self._upload(file, path)
            self._placed[file] = path
        return self._placed[file]

    def discard(self, file: Path) -> None:
        if path := self._placed.pop(file, None):
            self.peek(f"rm -f {shlex.quote(path)}")

    def fetch(self, path: str, file: Path) -> None:
        script = f"echo {_MARK}; cat {shlex.quote(path)}\n".encode()
        done = subprocess.run([*self._ssh, "/bin/sh"], input=script, capture_output=True, env=environment_for_others())
        if done.returncode:
            raise TargetError(f"cannot read {path} on {self._host}: {printable(done.stderr.decode(errors='replace'))}")
        file.write_bytes(done.stdout.partition(f"{_MARK}\n".encode())[2])

    def tidy(self) -> None:
        if self._uploads:
            files = shlex.quote(f"{self._cache}/files")
            self.peek(f"rm -rf {files}/{self._upload_folder}; rmdir {files}")
            self._placed, self._uploads = {}, 0

    def remove_abandoned_uploads(self, shell: Callable[[str], Output]) -> None:
        """For a run that holds the machine. `shell` is its agent's, which saves a login."""
        files = shlex.quote(f"{self._cache}/files")
        if (listing := shell(f"ls {files}")).ok:
            removal = removal_of_abandoned(listing.text.splitlines(), self._upload_folder)
            shell(f"cd {files} && {{ {removal}; cd ..; rmdir files; }}")
