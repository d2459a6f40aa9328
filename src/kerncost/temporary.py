"""The controller's temporary folders. One that a killed kerncost has left is removed by the next.

Beside each is a file FOLDER.claim, locked while the folder is in use. The agent's claims.c does the same.
"""

import fcntl
import os
import secrets
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

_PREFIX, _SUFFIX = "kerncost-", ".claim"


def _claim_text() -> bytes:
    """Returns the text of a claim. It names the host, since a lock may not reach others that share a file system."""
    return os.fsencode(f"kerncost on {os.uname().nodename}\n")


def _remove(folder: Path) -> None:
    """Removes a folder and its claim, even if a part of it, such as a server's data, is closed to its owner."""
    # Root needs no chmod, and must not be led through a link.
    if os.geteuid() != 0 and not folder.is_symlink():
        for top, names, _ in os.walk(folder):
            for path in (Path(top, name) for name in names):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
    Path(f"{folder}{_SUFFIX}").unlink(missing_ok=True)


def _remove_if_abandoned(claim: Path) -> None:
    """Removes a claim's folder if this user made it on this host. Raises OSError if it is in use or unreadable."""
    descriptor = os.open(claim, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        status = os.fstat(descriptor)
        is_ours = stat.S_ISREG(status.st_mode) and status.st_uid == os.geteuid() and status.st_nlink == 1
        if is_ours and os.read(descriptor, 512) == _claim_text():
            _remove(claim.with_suffix(""))
    finally:
        os.close(descriptor)


def remove_abandoned_folders(parent: Path | None = None) -> None:
    """Removes the folders that killed processes of this user and host left in `parent`, or in the system's /tmp."""
    # With no temporary folder, nothing was left in one.
    with suppress(OSError):
        for claim in list(Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*{_SUFFIX}")):
            with suppress(OSError):
                _remove_if_abandoned(claim)


class TemporaryFolder:
    """A new, empty folder with the path `name`, which lasts until `cleanup` or the end of a `with` block."""

    def __init__(self, parent: Path | None = None) -> None:
        remove_abandoned_folders(parent)
        self.name = os.path.abspath(Path(parent or tempfile.gettempdir(), _PREFIX + secrets.token_urlsafe(9)))
        self._claim = open(self.name + _SUFFIX, "xb", buffering=0)  # noqa: SIM115
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX)
            # Written after the lock is held: nobody takes a file without this text for an abandoned claim.
            self._claim.write(_claim_text())
            os.mkdir(self.name, 0o700)
        except BaseException:
            self.cleanup()
            raise

    def cleanup(self) -> None:
        """Removes the folder with all that is in it."""
        try:
            _remove(Path(self.name))
        finally:
            self._claim.close()

    def __enter__(self) -> str:
        return self.name

    def __exit__(self, *_: object) -> None:
        self.cleanup()
