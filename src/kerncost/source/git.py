"""A git repository, read in place."""

import fcntl
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from kerncost.errors import InputError
from kerncost.model.history import Commit, CommitDetails, short_revision
from kerncost.secrecy import environment_for_others, without_logins
from kerncost.source.repository import Repository, call, complaint, cut_diff, moment_of
from kerncost.temporary import TemporaryFolder

# What the user has set for their own work tree must not shape ours, or make git write to theirs.
_PLAIN = ("core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false", "core.autocrlf=false")
_PLAIN_GIT = ["git", *(word for each in (*_PLAIN, "core.hooksPath=/dev/null") for word in ("-c", each))]
# Set when kerncost is started by one of git's hooks.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX", "GIT_COMMON_DIR")


def environment(**more: str) -> dict[str, str]:
    return (
        {name: value for name, value in environment_for_others().items() if name not in _OF_A_HOOK}
        | {"LC_ALL": "C"}
        | more
    )


class Git(Repository):
    def __init__(self, path: str, branch: str) -> None:
        """Dates are looked up along `branch`."""
        self._path, self._branch = path, "HEAD" if moment_of(branch) else branch
        if not os.path.isdir(path):
            # It may be a URL or a CVS root, which the plan's folder was put before.
            shown = re.sub(r":[^:/]*@", "@", without_logins(path))
            raise InputError(f"source.repo: {shown} is no folder. Name a clone on this machine.")
        if os.path.isdir(f"{path}/CVSROOT"):
            raise InputError(f'source.repo: {path} is a CVS repository. Name what to check out with module = "NAME".')
        self._git_folder = self._text("rev-parse", "--absolute-git-dir")
        if self._text("rev-parse", "--show-prefix"):
            raise InputError(f"source.repo: {path} is not the top of a git repository.")
        self._resolved: dict[str, str] = {}

    def _output(self, *arguments: str, folder: Path | None = None, **variables: str) -> bytes:
        # The user's own settings decide what counts as a change in their work tree.
        program = _PLAIN_GIT if folder else ["git"]
        done = call([*program, *arguments], folder or self._path, environment(**variables))
        if done.returncode:
            raise InputError(f"{self._path}: git failed: {complaint(done)}")
        return done.stdout

    def _text(self, *arguments: str) -> str:
        return self._output(*arguments).decode(errors="replace").rstrip("\n")

    def _log(self, *arguments: str) -> list[Commit]:
        layout = "--format=%H%x00%P%x00%ct%x00%an%x00%s"
        lines = self._text("rev-list", "--encoding=UTF-8", layout, *arguments, "--").split("\n")
        rows = (line.split("\0") for line in lines if "\0" in line)
        return [Commit(row[0], row[1].split(), int(row[2] or 0), row[3], row[4]) for row in rows]

    def _look_up(self, name: str) -> str:
        if (moment := moment_of(name)) is not None:
            earlier = [each for each in self.first_parents(self.resolve(self._branch)) if each.time <= moment]
            if not earlier:
                raise InputError(f"{self._path} has no commit up to {name}")
            return earlier[-1].id
        done = call(
            ["git", "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"], self._path, environment()
        )
        if done.returncode:
            raise InputError(f"{self._path} has no revision {name!r}" + ", or several" * (b"ambiguous" in done.stderr))
        return done.stdout.decode().strip()

    def resolve(self, name: str) -> str:
        if name not in self._resolved:
            self._resolved[name] = self._look_up(name)
        return self._resolved[name]

    def commit(self, revision: str) -> Commit:
        return self._log("-1", revision)[0]

    def _details(self, commit: Commit) -> CommitDetails:
        message = self._text("rev-list", "-1", "--encoding=UTF-8", "--format=%B", commit.id, "--").partition("\n")[2]
        sides = (*(commit.parents[:1] or ["--root"]), commit.id, "--")
        files = self._text("diff-tree", "-r", "--no-commit-id", "--name-only", "-z", *sides).split("\0")[:-1]
        diff = self._output("diff-tree", "--no-commit-id", "--patch", *sides)
        return CommitDetails(commit.id, message, files, cut_diff(diff))

    def details(self, commits: Sequence[Commit]) -> list[CommitDetails]:
        return [self._details(commit) for commit in commits]

    def first_parents(self, revision: str) -> list[Commit]:
        return self._log("--first-parent", "--reverse", revision)

    def between(self, good: str, bad: str) -> list[Commit]:
        return self._log("--topo-order", "--reverse", bad, f"^{good}")

    def contains(self, revision: str, other: str) -> bool:
        return not call(["git", "merge-base", "--is-ancestor", other, revision], self._path, environment()).returncode

    def fetch(self, branch: str) -> str:
        """No local branch or work tree moves, so a branch's upstream stands in for it."""
        try:
            # The nights of several machines begin at the same moment.
            with open(f"{self._git_folder}/kerncost-fetch", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                options = ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=600"]
                self._output(*options, "fetch", "--all", "--quiet", folder=None, GIT_TERMINAL_PROMPT="0")
        except OSError as error:
            raise InputError(f"cannot fetch into {self._path}: {error.strerror}") from None
        self._resolved.clear()
        upstream = f"{branch}@{{upstream}}"
        found = call(["git", "rev-parse", "--verify", "--end-of-options", upstream], self._path, environment())
        return branch if found.returncode else upstream

    def count_between(self, good: str, bad: str) -> int:
        return int(self._text("rev-list", "--count", bad, f"^{good}", "--"))

    def merge_base(self, first: str, second: str) -> str:
        done = call(["git", "merge-base", first, second], self._path, environment())
        if done.returncode:
            is_shallow = self._text("rev-parse", "--is-shallow-repository") == "true"
            advice = " The clone is shallow; get the rest with: git fetch --unshallow" if is_shallow else ""
            raise InputError(f"{short_revision(first)} and {short_revision(second)} have no commit in common.{advice}")
        return done.stdout.decode().strip()

    def _tag_rows(self, *filters: str) -> list[list[str]]:
        """Each tag's name, its object, and last the commit."""
        layout = "--format=%(refname:strip=2) %(objectname) %(*objectname)"
        lines = self._text("for-each-ref", "--sort=version:refname", layout, *filters, "refs/tags").splitlines()
        return [line.split() for line in lines]

    def tags(self) -> dict[str, list[str]]:
        tags: dict[str, list[str]] = {}
        for name, *_, revision in self._tag_rows():
            tags.setdefault(revision, []).append(name)
        return tags

    def tags_between(self, start: str, end: str) -> tuple[list[str], list[str]]:
        merged = self._tag_rows(f"--merged={end}", f"--no-merged={start}")
        unmerged = self._tag_rows(f"--contains={start}", f"--no-merged={end}", f"--no-contains={end}")
        return [row[0] for row in merged], [row[0] for row in unmerged]

    def export(self, revision: str, tree: Path) -> None:
        tree.mkdir(exist_ok=True)
        # With an index of our own, only the files that differ are written.
        index = tree.with_name("index")
        index.with_suffix(".lock").unlink(missing_ok=True)
        ours = {"GIT_DIR": self._git_folder, "GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": str(index)}
        self._output("read-tree", "--reset", "-u", "--no-recurse-submodules", revision, folder=tree, **ours)
        self._output("clean", "-ffdxq", folder=tree, **ours)

    def uncommitted(self) -> bytes:
        """With the new files that are not ignored."""
        with TemporaryFolder() as scratch:
            theirs = {
                name: Path(self._path, self._text("rev-parse", "--git-path", name)) for name in ("index", "objects")
            }
            if theirs["index"].exists():
                shutil.copy2(theirs["index"], scratch)
            ours = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_OBJECT_DIRECTORY": scratch}
            self._output("-c", "core.splitIndex=false", "add", "--all", folder=None, **ours)
            # Only now, or git would touch those of the user's objects that it was about to write.
            ours["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(theirs["objects"])
            compare = ("diff-index", "--cached", "--patch", "--binary", "--ignore-submodules", "HEAD", "--")
            return self._output(*compare, folder=None, **ours)
