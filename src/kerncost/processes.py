"""Starts programs on the controller. Every child process starts here, so that none inherits the store's password."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from kerncost.secrecy import without_password

Arguments = Sequence[str | Path]
Stream = int | IO[Any] | None
PIPE, STDOUT, DEVNULL = subprocess.PIPE, subprocess.STDOUT, subprocess.DEVNULL


def child_environment(changes: Mapping[str, str | None] | None = None) -> dict[str, str]:
    """Returns this process's environment without the store's password. A change to None removes a variable."""
    variables: dict[str, str | None] = {**os.environ, **(changes or {}), "PGPASSWORD": None}
    if store := variables.get("KERNCOST_STORE"):
        variables["KERNCOST_STORE"] = without_password(store)
    return {name: value for name, value in variables.items() if value is not None}


def start_program(
    arguments: Arguments,
    *,
    cwd: str | Path | None = None,
    env: Mapping[str, str | None] | None = None,
    stdin: Stream = DEVNULL,
    stdout: Stream = PIPE,
    stderr: Stream = PIPE,
    new_session: bool = False,
) -> subprocess.Popen[bytes]:
    """Starts a program with unbuffered pipes. `env` has changes to the environment. Raises OSError."""
    return subprocess.Popen(
        arguments,
        bufsize=0,
        cwd=cwd,
        env=child_environment(env),
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=new_session,
    )


def run_program(
    arguments: Arguments,
    *,
    cwd: str | Path | None = None,
    env: Mapping[str, str | None] | None = None,
    input_data: bytes | None = None,
    stdout: Stream = PIPE,
    stderr: Stream = PIPE,
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Runs a program to its end, and returns its exit status and output. Raises OSError or TimeoutExpired."""
    stdin = DEVNULL if input_data is None else PIPE
    with start_program(arguments, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr) as process:
        try:
            output, errors = process.communicate(input_data, timeout)
        except BaseException:
            process.kill()
            raise
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)
