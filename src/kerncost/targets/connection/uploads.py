"""The folders that hold uploaded files on a machine behind SSH, and which of them a killed controller has left.

A folder is named HOST-CONTROLLER-PID-NUMBER. It has the host because machines may share a home folder.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

# Beside a run, only a command that looks at the machine uploads, and it has used its files long before this.
_MINUTES_KEPT = 60
_NAME = re.compile(r"([0-9a-f]{8})-([0-9a-f]{8})-(\d{1,9})-\d+")
_numbers = count()


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def _controller() -> str:
    """The same for two processes only if a process id means the same to both."""
    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return _digest(f"{os.uname().nodename} {namespace}")


def _has_ended(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def folder_name(host: str) -> str:
    """A new one, for this process."""
    return f"{_digest(host)}-{_controller()}-{os.getpid()}-{next(_numbers)}"


def removal_of_abandoned(names: Sequence[str], own: str) -> str:
    """Shell that removes those among the folders which nobody uses. The run that has `own` must hold the machine."""
    own_host, own_controller = own.split("-")[:2]
    lines = [":"]
    for match in filter(None, map(_NAME.fullmatch, names)):
        name, host, controller, pid = match[0], *match.groups()
        if host != own_host or name == own:
            continue
        if controller != own_controller:
            lines.append(f'[ -z "$(find {name} -prune -mmin +{_MINUTES_KEPT})" ] || rm -rf {name}')
        elif _has_ended(int(pid)):
            lines.append(f"rm -rf {name}")
    return "; ".join(lines)
