"""What kerncost needs of a version control system. Only `fetch` writes to the user's repository."""

import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from kerncost.errors import InputError
from kerncost.formats.text import printable
from kerncost.model.history import DIFF_LIMIT, Commit, CommitDetails
from kerncost.secrecy import without_logins


def moment_of(text: str) -> int | None:
    """The seconds since 1970, if the text is a date. Without a zone it is UTC."""
    if not re.match(r"\d{4}-\d\d-\d\d($|[T ]\d)", text):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is no valid date. Write it like 2024-03-01 or 2024-03-01T12:00:00Z.") from None
    return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def date_of(moment: int) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"


def call(
    arguments: Sequence[str], folder: Path | str, variables: Mapping[str, str], data: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(arguments, cwd=folder, env=variables, input=data, capture_output=True)
    except OSError as error:
        cause = "it is not installed" if error.filename == arguments[0] else f"{error.filename}: {error.strerror}"
        raise InputError(f"cannot run {arguments[0]}: {cause}") from None


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    errors = without_logins(printable(done.stderr.decode(errors="replace")))
    return errors.strip()[-500:] or f"exit status {done.returncode}"


def cut_diff(diff: bytes) -> str:
    rest = f"\n[{len(diff) - DIFF_LIMIT:,} more bytes are left out]\n" if len(diff) > DIFF_LIMIT else ""
    return diff[:DIFF_LIMIT].decode(errors="replace") + rest


class Repository(ABC):
    """A revision is a full id, as `resolve` gives it."""

    @abstractmethod
    def resolve(self, name: str) -> str:
        """A date stands for the newest revision up to then."""

    @abstractmethod
    def commit(self, revision: str) -> Commit: ...

    @abstractmethod
    def details(self, commits: Sequence[Commit]) -> list[CommitDetails]: ...

    @abstractmethod
    def first_parents(self, revision: str) -> list[Commit]:
        """From the very first commit up to this one."""

    @abstractmethod
    def between(self, good: str, bad: str) -> list[Commit]:
        """What `bad` has and `good` lacks, parents before children."""

    @abstractmethod
    def contains(self, revision: str, other: str) -> bool: ...

    def count_between(self, good: str, bad: str) -> int:
        """How many commits `bad` has that `good` lacks."""
        return len(self.between(good, bad))

    def merge_base(self, first: str, second: str) -> str:
        """The newest revision that both contain."""
        return second if self.contains(first, second) else first

    def tags(self) -> dict[str, list[str]]:
        """The names of the tags, by revision."""
        return {}

    def tags_between(self, start: str, end: str) -> tuple[list[str], list[str]]:
        """The tags that came after `start`: those that `end` contains, and those on branches that it never merged."""
        return [], []

    @abstractmethod
    def export(self, revision: str, tree: Path) -> None:
        """Makes the folder hold the revision's files, and nothing else."""

    @abstractmethod
    def uncommitted(self) -> bytes:
        """The changes of the user's work tree, as a patch."""

    def fetch(self, branch: str) -> str:
        """Gets what is new elsewhere, and returns the name that the branch's newest revision now has."""
        return branch

    def has_reached(self, revision: str, name: str) -> bool:
        """For a bound of a range, which may lie in the future if it is a date."""
        moment = moment_of(name)
        return self.contains(revision, self.resolve(name)) if moment is None else self.commit(revision).time >= moment
