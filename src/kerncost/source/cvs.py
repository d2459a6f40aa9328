"""Reads the trunk of a CVS module as a line of commits.

CVS versions each file by itself. Changes of files that lie close together in time are grouped into one commit,
whose revision is the date of the last of them.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import dropwhile, groupby
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from kerncost.errors import InputError
from kerncost.model.history import Commit, CommitDetails
from kerncost.processes import run_program
from kerncost.secrecy import cvs_password_in, repo_without_password
from kerncost.source.repository import Repository, error_text, format_timestamp, parse_date, run_tool, truncate_diff

# CVS commits file by file, so a tree between two changes this close may be half of one commit.
SAME_COMMIT_SECONDS = 60
# A checkout by date follows the trunk, and the vendor's branch for files that were only imported.
_TRUNK_REVISION = re.compile(r"revision (\d+\.\d+|1\.1\.1\.\d+)\s")
_DATE_LINE = re.compile(r"date: (\d{4})[-/](\d\d)[-/](\d\d) (\d\d:\d\d:\d\d)(?: ([+-]\d{4}))?;\s+author: ([^;]*);")
# The lines between the revisions, and between the files, of a log.
_SEPARATORS = ("-" * 28 + "\n", "=" * 77 + "\n")
# More than this would not fit a diff's limit anyway.
_MAX_FILES_IN_DIFF = 500
# A date before any commit, in seconds since 1970.
_BEFORE_ALL_COMMITS = 86400


class _FileChange(NamedTuple):
    """One revision of one file. `archive` is the path of the file's history in the repository."""

    time: int
    author: str
    message: str
    archive: str

    @property
    def subject(self) -> str:
        """The first line of the message."""
        return self.message.partition("\n")[0].strip()


def _parse_log(log: Iterable[str]) -> Iterator[_FileChange]:
    """Yields the changes on the trunk, from the lines of `cvs rlog`."""
    archive = ""
    for is_separator, group in groupby(log, lambda line: line in _SEPARATORS):
        if is_separator:
            continue
        lines = list(group)
        if len(lines) > 1 and _TRUNK_REVISION.match(lines[0]) and (date_line := _DATE_LINE.match(lines[1])):
            year, month, day, clock, zone, author = date_line.groups()
            try:
                moment = datetime.fromisoformat(f"{year}-{month}-{day}T{clock}{zone or 'Z'}")
            except ValueError:
                # A commit message that quotes a log.
                continue
            message = "".join(dropwhile(lambda line: line.startswith("branches:"), lines[2:]))
            yield _FileChange(int(moment.timestamp()), author, message.strip(), archive)
        elif header := next((line for line in lines[:2] if line.startswith("RCS file: ")), None):
            archive = header.removeprefix("RCS file: ").rstrip("\n")


def commits_in_log(log: Iterable[str]) -> list[Commit]:
    """Returns the commits in the lines of `cvs rlog`, oldest first."""
    # A log may have millions of changes, so only what a commit needs is kept of each.
    changes = sorted({(change.time, change.author, change.subject) for change in _parse_log(log)})
    groups: list[list[tuple[int, str, str]]] = []
    last_time = None
    for time, author, subject in changes:
        if last_time is None or time - last_time > SAME_COMMIT_SECONDS:
            groups.append([])
        groups[-1].append((time, author, subject))
        last_time = time
    commits: list[Commit] = []
    for group in groups:
        times, authors, subjects = zip(*group, strict=True)
        parents = [commits[-1].id] if commits else []
        author = ", ".join(dict.fromkeys(authors))
        subject = "; ".join(dict.fromkeys(subjects))
        commits.append(Commit(format_timestamp(times[-1]), parents, times[-1], author, subject))
    return commits


def _as_cvs_date(date: str) -> str:
    return date.replace("T", " ").replace("Z", " UTC")


class Cvs(Repository):
    """The trunk of one module of a local or remote CVS repository. Its revisions are dates."""

    def __init__(self, root: str, module: str) -> None:
        self._root = root
        self._module = module
        self._label = f"{module} in {repo_without_password(root)}"
        # -f ignores the user's .cvsrc. -R takes no locks in the repository, and is refused for a remote one.
        self._command = ["cvs", "-f", "-Q"]
        if root.startswith(("/", ":local:")):
            self._command.append("-R")
        # As an argument, the root's password would show in ps. A checkout's root overrides this, so cvs runs in none.
        self._variables = {"CVSROOT": root, "LC_ALL": "C", "TZ": "UTC"}

    def _error_text(self, result: CompletedProcess[bytes]) -> str:
        """Returns why cvs failed, without the password, and with advice if a login is missing."""
        public_root = repo_without_password(self._root)
        if password := cvs_password_in(self._root):
            result.stderr = result.stderr.replace(os.fsencode(f":{password}@"), b"@")
        text = error_text(result)
        if not password and public_root.startswith(":pserver") and "authorization failed" in text:
            text += (
                f"\nkerncost stores no password. Give it once, as the user who runs this: cvs -d {public_root} login"
            )
        return text

    def _read_log(self, *options: str) -> Iterator[str]:
        if not shutil.which("cvs"):
            raise InputError("cannot run cvs: it is not installed")
        # The log of an operating system's tree is too large to hold in memory.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            arguments = [*self._command, "rlog", "-N", *options, "--", self._module]
            result = run_program(arguments, cwd="/", env=self._variables, stdout=log)
            if result.returncode:
                raise InputError(f"{self._label}: cvs failed: {self._error_text(result)}")
            log.seek(0)
            yield from log

    @cached_property
    def _commits(self) -> list[Commit]:
        return commits_in_log(self._read_log())

    def _path_of(self, archive: str) -> str:
        """Returns MODULE/…/NAME for the archive ROOT/MODULE/…/NAME,v. That of a removed file is in a folder Attic."""
        root_folder = self._root[self._root.find("/") :]
        return archive.removeprefix(root_folder).removesuffix(",v").replace("/Attic/", "/").lstrip("/")

    def _details_of(self, commit: Commit, all_changes: Sequence[_FileChange]) -> CommitDetails:
        parent_time = parse_date(commit.parents[0]) if commit.parents else None
        changes = sorted(change for change in all_changes if (parent_time or 0) < change.time <= commit.time)
        files = sorted({self._path_of(change.archive) for change in changes})
        diff = b""
        if files:
            start = format_timestamp(parent_time + 1 if parent_time else _BEFORE_ALL_COMMITS)
            dates = ("-D", _as_cvs_date(start), "-D", _as_cvs_date(commit.id))
            arguments = [*self._command, "rdiff", "-u", *dates, "--", *files[:_MAX_FILES_IN_DIFF]]
            diff = run_tool(arguments, "/", self._variables).stdout
        message = "\n\n".join(dict.fromkeys(change.message for change in changes))
        return CommitDetails(commit.id, message, files, truncate_diff(diff))

    def details(self, commits: Sequence[Commit]) -> list[CommitDetails]:
        """Returns each commit's messages, files and diff. The log is read once for all of them."""
        earliest = format_timestamp(_BEFORE_ALL_COMMITS)
        since = min(commit.parents[0] if commit.parents else earliest for commit in commits)
        changes = list(_parse_log(self._read_log("-S", "-d", f">{_as_cvs_date(since)}")))
        return [self._details_of(commit, changes) for commit in commits]

    def resolve(self, name: str) -> str:
        """Returns the date of the newest commit up to a date, or of the newest of all for HEAD."""
        if name != "HEAD" and parse_date(name) is None:
            raise InputError(
                f"CVS is followed by date, and {name!r} is not one. Give a date such as 2024-03-01, or HEAD."
            )
        earlier = self._commits if name == "HEAD" else self.first_parents(name)
        if not earlier:
            raise InputError(f"{self._label} has no commit up to {name}")
        return earlier[-1].id

    def commit(self, revision: str) -> Commit:
        """Returns the commit that ends at this date."""
        for commit in reversed(self._commits):
            if commit.id == revision:
                return commit
        # A commit that has grown since it was resolved is still checked out as it was then.
        return Commit(revision, [], parse_date(revision) or 0, "", "")

    def first_parents(self, revision: str) -> list[Commit]:
        """Returns all commits up to this date, oldest first."""
        timestamp = parse_date(revision) or 0
        return [commit for commit in self._commits if commit.time <= timestamp]

    def between(self, good: str, bad: str) -> list[Commit]:
        """Returns the commits after `good` and up to `bad`, oldest first."""
        return [commit for commit in self.first_parents(bad) if commit.id > good]

    def contains(self, revision: str, other: str) -> bool:
        """True if `other` is not later than the revision."""
        return revision >= other

    def export(self, revision: str, tree: Path) -> None:
        """Replaces `tree` with the module as it was at this date."""
        shutil.rmtree(tree, ignore_errors=True)
        arguments = [*self._command, "export", "-D", _as_cvs_date(revision), "-d", tree.name, "--", self._module]
        result = run_tool(arguments, tree.parent, self._variables)
        if result.returncode or not tree.is_dir():
            raise InputError(f"{self._label}: cvs cannot export {revision}: {self._error_text(result)}")

    def uncommitted(self) -> bytes:
        """Raises InputError, since kerncost knows of no CVS checkout."""
        raise InputError(
            "a CVS repository has no work tree. Save the changes with `cvs diff -uN`, and name that patch."
        )
