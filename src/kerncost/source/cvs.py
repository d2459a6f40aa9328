"""The trunk of a CVS module, by date."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import dropwhile, groupby
from pathlib import Path
from typing import NamedTuple

from kerncost.errors import InputError
from kerncost.model.history import Commit, CommitDetails
from kerncost.secrecy import cvs_password_in, environment_for_others, public_repo
from kerncost.source.repository import Repository, call, complaint, cut_diff, date_of, moment_of

# CVS commits file by file, so a tree between two commits this close may be half of one change.
ONE_STEP_SECONDS = 60
# A checkout by date follows the trunk, and the vendor's branch for files that were only imported.
_ON_TRUNK = re.compile(r"revision (\d+\.\d+|1\.1\.1\.\d+)\s")
_DATE = re.compile(r"date: (\d{4})[-/](\d\d)[-/](\d\d) (\d\d:\d\d:\d\d)(?: ([+-]\d{4}))?;\s+author: ([^;]*);")

_RULES = ("-" * 28 + "\n", "=" * 77 + "\n")
# More than this would not fit a diff's limit anyway.
_MOST_FILES_IN_A_DIFF = 500


class _FileChange(NamedTuple):
    time: int
    author: str
    message: str
    archive: str


def _changes(log: Iterable[str]) -> Iterator[_FileChange]:
    archive = ""
    for is_rule, group in groupby(log, lambda line: line in _RULES):
        lines = [] if is_rule else list(group)
        if len(lines) > 1 and _ON_TRUNK.match(lines[0]) and (found := _DATE.match(lines[1])):
            year, month, day, clock, zone, author = found.groups()
            try:
                moment = datetime.fromisoformat(f"{year}-{month}-{day}T{clock}{zone or 'Z'}")
            except ValueError:
                # A commit message that quotes a log.
                continue
            message = "".join(dropwhile(lambda line: line.startswith("branches:"), lines[2:]))
            yield _FileChange(int(moment.timestamp()), author, message.strip(), archive)
        elif header := next((line for line in lines[:2] if line.startswith("RCS file: ")), None):
            archive = header.removeprefix("RCS file: ").rstrip("\n")


def steps_in(log: Iterable[str]) -> list[Commit]:
    groups: list[list[tuple[int, str, str]]] = []
    for change in sorted({(each.time, each.author, each.message.partition("\n")[0].strip()) for each in _changes(log)}):
        if not groups or change[0] - groups[-1][-1][0] > ONE_STEP_SECONDS:
            groups.append([])
        groups[-1].append(change)
    steps: list[Commit] = []
    for group in groups:
        authors, subjects = (dict.fromkeys(str(change[part]) for change in group) for part in (1, 2))
        parents, end = [each.id for each in steps[-1:]], group[-1][0]
        steps.append(Commit(date_of(end), parents, end, ", ".join(authors), "; ".join(subjects)))
    return steps


def _for_cvs(date: str) -> str:
    return date.replace("T", " ").replace("Z", " UTC")


class Cvs(Repository):
    def __init__(self, root: str, module: str) -> None:
        # -f ignores the user's .cvsrc. -R takes no locks in the repository, and is refused for a remote one.
        is_local = root.startswith(("/", ":local:"))
        self._cvs, self._module = ["cvs", "-f", "-Q", *(["-R"] if is_local else [])], module
        self._root, self._folder = root, root[root.find("/") :]
        self._label = f"{module} in {public_repo(root)}"
        # As an argument, its password would show in ps. A checkout's own root goes before this, so cvs runs in none.
        self._variables = {**environment_for_others(), "CVSROOT": root, "LC_ALL": "C", "TZ": "UTC"}

    def _complaint(self, done: subprocess.CompletedProcess[bytes]) -> str:
        public = public_repo(self._root)
        if password := cvs_password_in(self._root):
            done.stderr = done.stderr.replace(os.fsencode(f":{password}@"), b"@")
        text = complaint(done)
        if not password and public.startswith(":pserver") and "authorization failed" in text:
            text += f"\nkerncost stores no password. Give it once, as the user who runs this: cvs -d {public} login"
        return text

    def _log(self, *options: str) -> Iterator[str]:
        if not shutil.which("cvs"):
            raise InputError("cannot run cvs: it is not installed")
        # The log of a system's tree is too large to hold.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            arguments = [*self._cvs, "rlog", "-N", *options, "--", self._module]
            done = subprocess.run(arguments, cwd="/", env=self._variables, stdout=log, stderr=subprocess.PIPE)
            if done.returncode:
                raise InputError(f"{self._label}: cvs failed: {self._complaint(done)}")
            log.seek(0)
            yield from log

    @cached_property
    def _steps(self) -> list[Commit]:
        return steps_in(self._log())

    def _details(self, commit: Commit, changes: Sequence[_FileChange]) -> CommitDetails:
        since = moment_of(commit.parents[0]) or 0 if commit.parents else 0
        own = sorted(each for each in changes if since < each.time <= commit.time)
        # An archive is ROOT/MODULE/…/NAME,v, and in a folder Attic once its file is removed.
        paths = (each.archive.removeprefix(self._folder).removesuffix(",v").replace("/Attic/", "/") for each in own)
        files = sorted({path.lstrip("/") for path in paths})
        dates = ("-D", _for_cvs(date_of(since + 1 if since else 86400)), "-D", _for_cvs(commit.id))
        arguments = [*self._cvs, "rdiff", "-u", *dates, "--", *files[:_MOST_FILES_IN_A_DIFF]]
        diff = call(arguments, "/", self._variables).stdout if files else b""
        return CommitDetails(commit.id, "\n\n".join(dict.fromkeys(each.message for each in own)), files, cut_diff(diff))

    def details(self, commits: Sequence[Commit]) -> list[CommitDetails]:
        since = min(commit.parents[0] if commit.parents else date_of(86400) for commit in commits)
        changes = list(_changes(self._log("-S", "-d", f">{_for_cvs(since)}")))
        return [self._details(commit, changes) for commit in commits]

    def resolve(self, name: str) -> str:
        if name != "HEAD" and moment_of(name) is None:
            raise InputError(f"CVS is followed by date, and {name!r} is none. Give a date such as 2024-03-01, or HEAD.")
        if not (earlier := self._steps if name == "HEAD" else self.first_parents(name)):
            raise InputError(f"{self._label} has no commit up to {name}")
        return earlier[-1].id

    def commit(self, revision: str) -> Commit:
        # A step that has grown since it was resolved is still checked out as it was then.
        usual = Commit(revision, [], moment_of(revision) or 0, "", "")
        return next((each for each in reversed(self._steps) if each.id == revision), usual)

    def first_parents(self, revision: str) -> list[Commit]:
        moment = moment_of(revision) or 0
        return [each for each in self._steps if each.time <= moment]

    def between(self, good: str, bad: str) -> list[Commit]:
        return [each for each in self.first_parents(bad) if each.id > good]

    def contains(self, revision: str, other: str) -> bool:
        return revision >= other

    def export(self, revision: str, tree: Path) -> None:
        shutil.rmtree(tree, ignore_errors=True)
        date = _for_cvs(revision)
        done = call(
            [*self._cvs, "export", "-D", date, "-d", tree.name, "--", self._module], tree.parent, self._variables
        )
        if done.returncode or not tree.is_dir():
            raise InputError(f"{self._label}: cvs cannot export {revision}: {self._complaint(done)}")

    def uncommitted(self) -> bytes:
        raise InputError(
            "a CVS repository has no work tree. Save the changes with `cvs diff -uN`, and name that patch."
        )
