"""Reads a git repository in place, without touching the user's work tree, index or branches."""

import fcntl
import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess

from kerncost.errors import InputError
from kerncost.model.history import Commit, CommitDetails, short_revision
from kerncost.secrecy import without_logins
from kerncost.source.git_folder import GitFolder, git_environment
from kerncost.source.repository import Repository, error_text, parse_date, run_tool, truncate_diff
from kerncost.source.submodules import Submodule, submodules_of, uncommitted_with_submodules, with_submodule_files


class Git(Repository):
    """A git clone on the controller. Dates are looked up along `branch`."""

    def __init__(self, path: str, branch: str) -> None:
        self._path = path
        self._branch = "HEAD" if parse_date(branch) else branch
        if not os.path.isdir(path):
            # It may be a URL or a CVS root with a password, to which the plan's folder was prefixed.
            shown = re.sub(r":[^:/]*@", "@", without_logins(path))
            raise InputError(f"source.repo: {shown} is no folder. Name a clone on this machine.")
        if os.path.isdir(f"{path}/CVSROOT"):
            raise InputError(f'source.repo: {path} is a CVS repository. Name what to check out with module = "NAME".')
        self.folder = GitFolder(Path(self._text("rev-parse", "--absolute-git-dir")), Path(path).absolute())
        if self._text("rev-parse", "--show-prefix"):
            raise InputError(f"source.repo: {path} is not the top of a git repository. Name the folder that has .git.")
        self._resolved: dict[str, str] = {}
        self._submodules: dict[str, list[Submodule]] = {}

    def _run(self, *arguments: str, **variables: str) -> CompletedProcess[bytes]:
        """Runs git in the clone, and returns the result even if it fails."""
        return run_tool(["git", *arguments], self._path, git_environment(**variables))

    def _output(self, *arguments: str, **variables: str) -> bytes:
        """Runs git and returns its output. Raises InputError if it fails."""
        result = self._run(*arguments, **variables)
        if result.returncode:
            raise InputError(f"{self._path}: git failed: {error_text(result)}")
        return result.stdout

    def _text(self, *arguments: str) -> str:
        return self._output(*arguments).decode(errors="replace").rstrip("\n")

    def _list_commits(self, *arguments: str) -> list[Commit]:
        line_format = "--format=%H%x00%P%x00%ct%x00%an%x00%s"
        commits = []
        for line in self._text("rev-list", "--encoding=UTF-8", line_format, *arguments, "--").split("\n"):
            if "\0" in line:
                revision, parents, timestamp, author, subject, *_ = line.split("\0")
                commits.append(Commit(revision, parents.split(), int(timestamp or 0), author, subject))
        return commits

    def _look_up(self, name: str) -> str:
        if (timestamp := parse_date(name)) is not None:
            earlier = [commit for commit in self.first_parents(self.resolve(self._branch)) if commit.time <= timestamp]
            if not earlier:
                raise InputError(f"{self._path} has no commit up to {name}")
            return earlier[-1].id
        result = self._run("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if result.returncode:
            ambiguity = ", or several" if b"ambiguous" in result.stderr else ""
            raise InputError(f"{self._path} has no revision {name!r}{ambiguity}")
        return result.stdout.decode().strip()

    def resolve(self, name: str) -> str:
        """Returns the hash that a name or a date stands for. The answer stays the same until `fetch`."""
        if name not in self._resolved:
            self._resolved[name] = self._look_up(name)
        return self._resolved[name]

    def commit(self, revision: str) -> Commit:
        """Returns the commit that has this hash."""
        return self._list_commits("-1", revision)[0]

    def _details_of(self, commit: Commit) -> CommitDetails:
        message = self._text("rev-list", "-1", "--encoding=UTF-8", "--format=%B", commit.id, "--").partition("\n")[2]
        base = commit.parents[0] if commit.parents else "--root"
        names = self._text("diff-tree", "-r", "--no-commit-id", "--name-only", "-z", base, commit.id, "--")
        diff = self._output("diff-tree", "--no-commit-id", "--patch", base, commit.id, "--")
        return CommitDetails(commit.id, message, names.split("\0")[:-1], truncate_diff(diff))

    def details(self, commits: Sequence[Commit]) -> list[CommitDetails]:
        """Returns each commit's message, and its files and diff against its first parent."""
        return [self._details_of(commit) for commit in commits]

    def first_parents(self, revision: str) -> list[Commit]:
        """Returns the line of first parents that ends at the revision, oldest first."""
        return self._list_commits("--first-parent", "--reverse", revision)

    def between(self, good: str, bad: str) -> list[Commit]:
        """Returns the commits of good..bad, parents before children."""
        return self._list_commits("--topo-order", "--reverse", bad, f"^{good}")

    def count_between(self, good: str, bad: str) -> int:
        """Returns the number of commits in good..bad."""
        return int(self._text("rev-list", "--count", bad, f"^{good}", "--"))

    def contains(self, revision: str, other: str) -> bool:
        """True if `other` is the revision itself, or one of its ancestors."""
        return self._run("merge-base", "--is-ancestor", other, revision).returncode == 0

    def fetch(self, branch: str) -> str:
        """Fetches all remotes. No local branch moves, so this returns the name of the branch's upstream, if any."""
        try:
            # The nightly jobs of several machines begin at the same moment.
            with open(self.folder.path / "kerncost-fetch", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                stall_limit = ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=600"]
                self._output(*stall_limit, "fetch", "--all", "--quiet", GIT_TERMINAL_PROMPT="0")
        except OSError as error:
            raise InputError(f"cannot fetch into {self._path}: {error.strerror}") from None
        self._resolved.clear()
        self._submodules.clear()
        upstream = f"{branch}@{{upstream}}"
        has_upstream = self._run("rev-parse", "--verify", "--end-of-options", upstream).returncode == 0
        return upstream if has_upstream else branch

    def merge_base(self, first: str, second: str) -> str:
        """Returns the newest commit that both contain. Raises InputError if there is none."""
        result = self._run("merge-base", first, second)
        if result.returncode:
            is_shallow = self._text("rev-parse", "--is-shallow-repository") == "true"
            advice = " The clone is shallow; get the rest with: git fetch --unshallow" if is_shallow else ""
            raise InputError(f"{short_revision(first)} and {short_revision(second)} have no commit in common.{advice}")
        return result.stdout.decode().strip()

    def _tagged_revisions(self, *filters: str) -> dict[str, str]:
        """Returns the commit of each tag that passes the filters of `git for-each-ref`, in the order of versions."""
        # The last word is the commit: an annotated tag points to it, and a lightweight tag is it.
        line_format = "--format=%(refname:strip=2) %(objectname) %(*objectname)"
        lines = self._text("for-each-ref", "--sort=version:refname", line_format, *filters, "refs/tags").splitlines()
        return {name: revision for name, *_, revision in map(str.split, lines)}

    def tags(self) -> dict[str, list[str]]:
        """Returns the names of all tags, by revision."""
        tags: dict[str, list[str]] = {}
        for name, revision in self._tagged_revisions().items():
            tags.setdefault(revision, []).append(name)
        return tags

    def tags_between(self, start: str, end: str) -> tuple[list[str], list[str]]:
        """Returns the tags after `start`: those merged into `end`, and those on branches that it never merged."""
        merged = self._tagged_revisions(f"--merged={end}", f"--no-merged={start}")
        unmerged = self._tagged_revisions(f"--contains={start}", f"--no-merged={end}", f"--no-contains={end}")
        return list(merged), list(unmerged)

    def submodules(self, revision: str) -> list[Submodule]:
        """Returns the submodules that the revision records, each followed by its own."""
        if revision not in self._submodules:
            self._submodules[revision] = list(submodules_of(self.folder, revision))
        return self._submodules[revision]

    def for_plain_tree(self, patch: bytes, revision: str) -> bytes:
        """Returns the patch with each change of a submodule's commit replaced by the changes of its files."""
        return with_submodule_files(self.folder, self.submodules(revision), patch)

    def export(self, revision: str, tree: Path) -> None:
        """Checks the revision out into `tree`. A submodule whose commit is not at hand is left empty."""
        self.folder.export(revision, tree, tree.with_name("index"))
        for submodule in self.submodules(revision):
            folder = tree / submodule.path
            if submodule.clone and submodule.has_commit:
                name = hashlib.sha256(os.fsencode(submodule.path)).hexdigest()[:16]
                submodule.clone.export(submodule.commit, folder, tree.with_name(f"index-{name}"))
            elif folder.exists():
                # Git cleans no submodule's folder of what an earlier checkout or patch has left.
                shutil.rmtree(folder)
                folder.mkdir()

    def uncommitted(self) -> bytes:
        """Returns the work tree's changes and new files as a patch, those in submodules too."""
        if self._text("rev-parse", "--is-inside-work-tree") != "true":
            raise InputError(f"{self._path} has no work tree, so no uncommitted changes. Name a patch or a revision.")
        return uncommitted_with_submodules(self.folder, "HEAD")
