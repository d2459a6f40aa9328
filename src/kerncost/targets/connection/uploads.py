"""The folders that hold uploaded files on a machine behind SSH, and which of them a killed controller has left.

A folder is named HOST-CONTROLLER-PID-NUMBER. It has the host because machines may share a home folder.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

# While a run holds the machine, only commands that look at it upload, and they are done long before this.
_MINUTES_KEPT = 60
_FOLDER_NAME = re.compile(r"([0-9a-f]{8})-([0-9a-f]{8})-(\d{1,9})-\d+")
_folder_numbers = count()


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def _controller_id() -> str:
    """Returns an id that two processes share only if a process id means the same to both."""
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


def new_upload_folder(host: str) -> str:
    """Returns an unused name for a folder of this process's uploads to a host."""
    return f"{_digest(host)}-{_controller_id()}-{os.getpid()}-{next(_folder_numbers)}"


def cleanup_command(folders: Sequence[str], our_folder: str) -> str:
    """Returns a shell command that removes those of the folders which nobody uses any more.

    The run that uploads to `our_folder` must hold the machine's lock.
    """
    our_host, our_controller = our_folder.split("-")[:2]
    commands = [":"]
    for folder in folders:
        if folder == our_folder or not (match := _FOLDER_NAME.fullmatch(folder)):
            continue
        host, controller, pid = match.groups()
        if host != our_host:
            continue
        if controller != our_controller:
            # Another controller's processes cannot be seen from here, so the folder's age decides.
            commands.append(f'[ -z "$(find {folder} -prune -mmin +{_MINUTES_KEPT})" ] || rm -rf {folder}')
        elif _has_ended(int(pid)):
            commands.append(f"rm -rf {folder}")
    return "; ".join(commands)
