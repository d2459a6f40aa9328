"""Shows that a folder was left untouched."""

import hashlib
from pathlib import Path


def snapshot(folder):
    """Returns the time and a digest of every file under a folder."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: (path.stat().st_mtime_ns, hashlib.sha256(path.read_bytes()).digest()) for path in files}
