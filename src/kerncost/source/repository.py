"""The interface to a version control system, and what git and CVS share in implementing it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from subprocess import CompletedProcess
from typing import TYPE_CHECKING

from kerncost.errors import InputError
from kerncost.formats.text import printable
from kerncost.model.history import DIFF_LIMIT, Commit, CommitDetails
from kerncost.processes import run_program
from kerncost.secrecy import without_logins

if TYPE_CHECKING:
    from kerncost.source.submodules import Submodule


def parse_date(text: str) -> int | None:
    """Returns a date as seconds since 1970, or None if the text is no date. Without a zone it is UTC."""
    if not re.match(r"\d{4}-\d\d-\d\d($|[T ]\d)", text):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is no valid date. Write it like 2024-03-01 or 2024-03-01T12:00:00Z.") from None
    if not moment.tzinfo:
        moment = moment.replace(tzinfo=UTC)
    return int(moment.timestamp())


def format_timestamp(timestamp: int) -> str:
    """Returns seconds since 1970 as a date, such as 2024-03-01T12:00:00Z."""
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%dT%H:%M:%SZ}"


def run_tool(
    arguments: Sequence[str], folder: Path | str, env: Mapping[str, str | None], input_data: bytes | None = None
) -> CompletedProcess[bytes]:
    """Runs git, cvs or tar on the controller, with changes to the environment. Raises InputError if it cannot start."""
    try:
        return run_program(arguments, cwd=folder, env=env, input_data=input_data)
    except OSError as error:
        cause = "it is not installed" if error.filename == arguments[0] else f"{error.filename}: {error.strerror}"
        raise InputError(f"cannot run {arguments[0]}: {cause}") from None


def error_text(result: CompletedProcess[bytes]) -> str:
    """Returns the end of a failed tool's error output, without logins in its URLs; or else its exit status."""
    errors = without_logins(printable(result.stderr.decode(errors="replace")))
    return errors.strip()[-500:] or f"exit status {result.returncode}"


def truncate_diff(diff: bytes) -> str:
    """Returns a diff as text. One longer than DIFF_LIMIT is cut, with a note that says so."""
    text = diff[:DIFF_LIMIT].decode(errors="replace")
    if len(diff) > DIFF_LIMIT:
        text += f"\n[{len(diff) - DIFF_LIMIT:,} more bytes are left out]\n"
    return text


class Repository(ABC):
    """The user's repository, to which only `fetch` writes. A revision is a full id, as `resolve` returns it."""

    @abstractmethod
    def resolve(self, name: str) -> str:
        """Returns the revision that a name stands for. A date stands for the newest revision up to then."""

    @abstractmethod
    def commit(self, revision: str) -> Commit:
        """Returns the parents, time, author and subject of a revision."""

    @abstractmethod
    def details(self, commits: Sequence[Commit]) -> list[CommitDetails]:
        """Returns the message, files and diff of each commit."""

    @abstractmethod
    def first_parents(self, revision: str) -> list[Commit]:
        """Returns the line of first parents, from the very first commit up to this one."""

    @abstractmethod
    def between(self, good: str, bad: str) -> list[Commit]:
        """Returns the commits that `bad` has and `good` lacks, parents before children."""

    @abstractmethod
    def contains(self, revision: str, other: str) -> bool:
        """True if `other` is the revision itself, or one of its ancestors."""

    def count_between(self, good: str, bad: str) -> int:
        """Returns how many commits `bad` has that `good` lacks."""
        return len(self.between(good, bad))

    def merge_base(self, first: str, second: str) -> str:
        """Returns the newest revision that both contain."""
        return second if self.contains(first, second) else first

    def tags(self) -> dict[str, list[str]]:
        """Returns the names of the tags, by revision."""
        return {}

    def tags_between(self, start: str, end: str) -> tuple[list[str], list[str]]:
        """Returns the tags after `start`: those that `end` contains, and those on branches that it never merged."""
        return [], []

    def submodules(self, revision: str) -> Sequence["Submodule"]:
        """Returns the submodules that the revision records."""
        return []

    def for_plain_tree(self, patch: bytes, revision: str) -> bytes:
        """Returns a patch to this revision in a form that needs only its files. Raises InputError if it has none."""
        return patch

    @abstractmethod
    def export(self, revision: str, tree: Path) -> None:
        """Makes the folder `tree` hold the revision's files, and nothing else."""

    @abstractmethod
    def uncommitted(self) -> bytes:
        """Returns the changes in the user's work tree, as a patch."""

    def fetch(self, branch: str) -> str:
        """Fetches new commits from the remotes, and returns the name that the branch's newest revision now has."""
        return branch

    def has_reached(self, revision: str, bound: str) -> bool:
        """True if the revision is at or after the bound of a range: a revision's name, or a date, even a future one."""
        timestamp = parse_date(bound)
        if timestamp is None:
            return self.contains(revision, self.resolve(bound))
        return self.commit(revision).time >= timestamp
