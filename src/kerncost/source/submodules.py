"""Finds a revision's submodules in the user's clone. Nothing is fetched, so no URL in .gitmodules is ever used."""

import codecs
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kerncost.errors import InputError
from kerncost.model.history import short_revision
from kerncost.source.git_folder import GitFolder

# The part of a patch that adds, moves or removes a submodule's commit. `git apply` skips it without a word.
_GITLINK_CHANGE = re.compile(
    rb"^diff --git .*\n(?:(?:new|deleted) file mode 160000\r?\n)?(?:index \w+\.\.\w+(?: 160000)?\r?\n)?"
    rb"--- (?P<old_path>[^\t\r\n]+).*\n\+\+\+ (?P<new_path>[^\t\r\n]+).*\n@@ -(?:1|0,0) \+(?:1|0,0) @@\r?\n"
    rb"(?=[-+]Subproject commit )"
    rb"(?:-Subproject commit (?P<old>[0-9a-f]{40,64})\r?(?:\n|\Z))?"
    rb"(?:\+Subproject commit (?P<new>[0-9a-f]{40,64})(?P<dirty>-dirty)?\r?(?:\n|\Z))?",
    re.MULTILINE,
)
# What `git mv` of a submodule gives looks like the renaming of a file.
_RENAMED_FROM = re.compile(rb"^rename from ([^\r\n]+)", re.MULTILINE)


@dataclass(frozen=True)
class Submodule:
    """A submodule as one revision records it."""

    # From the top of the whole source.
    path: str
    commit: str
    # The user's clone of it; None if there is none.
    clone: GitFolder | None
    has_commit: bool

    @property
    def problem(self) -> str:
        """Why its files cannot be had, and what to do."""
        if not self.clone:
            return f"the submodule {self.path} is not cloned. Get it with: git submodule update --init --recursive"
        fetch = shlex.join(["git", f"--git-dir={self.clone.path}", "--work-tree=.", "fetch", "origin", self.commit])
        return f"the submodule {self.path} lacks the commit {short_revision(self.commit)}. Get it with: {fetch}"


def _names_by_path(parent: GitFolder, revision: str) -> dict[str, str]:
    """Returns the names that a revision's .gitmodules gives to the submodules."""
    query = ["--no-includes", f"--blob={revision}:.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$"]
    entries = (entry.partition("\n") for entry in os.fsdecode(parent.run("config", *query).stdout).split("\0"))
    return {path: key.removeprefix("submodule.").removesuffix(".path") for key, _, path in entries if path}


def _as_clone(parent: GitFolder, path: str, candidate: Path) -> GitFolder | None:
    """Returns the submodule's clone if `candidate` is a .git folder, or a file that points to one."""
    result = parent.run("rev-parse", "--resolve-git-dir", str(candidate))
    if result.returncode:
        return None
    return GitFolder(Path(os.fsdecode(result.stdout).rstrip("\n")), parent.work_tree / path, f"{parent.prefix}{path}/")


def _find(parent: GitFolder, path: str, name: str, commit: str) -> Submodule:
    """Returns a submodule with the clone that has its commit: in the work tree, or where git keeps it by name."""
    candidates = [parent.work_tree / path / ".git"]
    if ".." not in Path(name).parts and not Path(name).is_absolute():
        # A linked work tree has clones of its own, and may borrow those of the main one.
        shared = parent.path / parent.text("rev-parse", "--git-common-dir")
        candidates += dict.fromkeys(folder / "modules" / name for folder in (parent.path, shared))
    clones = [clone for candidate in candidates if (clone := _as_clone(parent, path, candidate))]
    complete = next((clone for clone in clones if clone.has_commit(commit)), None)
    return Submodule(parent.prefix + path, commit, complete or next(iter(clones), None), complete is not None)


def submodules_of(parent: GitFolder, revision: str) -> Iterator[Submodule]:
    """Yields a revision's submodules, each followed by its own."""
    gitlinks = parent.gitlinks(revision)
    names = _names_by_path(parent, revision) if gitlinks else {}
    for path, commit in gitlinks.items():
        submodule = _find(parent, path, names.get(path, path), commit)
        yield submodule
        if submodule.clone and submodule.has_commit:
            yield from submodules_of(submodule.clone, commit)


def _clone_with(top: GitFolder, known: Sequence[Submodule], path: str, commits: Sequence[str]) -> GitFolder:
    """Returns the clone of the submodule at a path. Raises InputError unless it has all these commits."""
    clones = {submodule.path: submodule.clone for submodule in known}
    clone = clones.get(path) or _find(top, path, path, commits[-1]).clone
    for commit in commits:
        if not (clone and clone.has_commit(commit)):
            raise InputError(Submodule(path, commit, clone, has_commit=False).problem)
    assert clone
    return clone


def _unquoted(written: bytes) -> str:
    """Returns a path in a diff, which git quotes as C does if it has unusual characters."""
    if written.startswith(b'"'):
        written = codecs.decode(written[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(written)


def with_submodule_files(top: GitFolder, known: Sequence[Submodule], patch: bytes) -> bytes:
    """Returns a patch with each change of a submodule's commit replaced by the changes of its files.

    `known` are the submodules of the revision to which it applies. Raises InputError if a commit is missing.
    """

    def as_files(change: re.Match[bytes]) -> bytes:
        old, new = (commit.decode() if commit else None for commit in change.group("old", "new"))
        if not (old or new):
            return change[0]
        path = re.sub("^[abciow]/", "", _unquoted(change["new_path" if new else "old_path"]))
        if change["dirty"]:
            raise InputError(
                f"it only says that files in the submodule {path} have changed. Make it with: git diff --submodule=diff"
            )
        clone = _clone_with(top, known, path, list(filter(None, [old, new])))
        return with_submodule_files(top, known, clone.patch_between(old, new))

    paths = {submodule.path for submodule in known}
    if renamed := paths.intersection(map(_unquoted, _RENAMED_FROM.findall(patch))):
        raise InputError(f"it renames the submodule {min(renamed)}. Commit it, and try that with --revision.")
    return _GITLINK_CHANGE.sub(as_files, patch)


def uncommitted_with_submodules(parent: GitFolder, base: str | None) -> bytes:
    """Returns the patch from a commit to the work tree. A submodule's part starts from its recorded commit."""
    patch = parent.uncommitted(base)
    recorded, staged = parent.gitlinks(base) if base else {}, parent.staged_gitlinks()
    for path in staged:
        if clone := _as_clone(parent, path, parent.work_tree / path / ".git"):
            if (commit := recorded.get(path)) and not clone.has_commit(commit):
                raise InputError(Submodule(parent.prefix + path, commit, clone, has_commit=False).problem)
            patch += uncommitted_with_submodules(clone, commit)
    if base and (removed := recorded.keys() - staged.keys()):
        removals = b""
        known = list(submodules_of(parent, base))
        for submodule in known:
            if submodule.path.removeprefix(parent.prefix) in removed and submodule.clone and submodule.has_commit:
                removals += with_submodule_files(parent, known, submodule.clone.patch_between(submodule.commit, None))
        patch = removals + patch
    return patch
