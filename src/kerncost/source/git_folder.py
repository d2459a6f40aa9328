"""Runs git on one .git folder: the clone's, a submodule's, or a temporary one. It writes to no index of the user's."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from kerncost.errors import InputError
from kerncost.source.repository import error_text, run_tool
from kerncost.temporary import TemporaryFolder

# What the user has configured for their work tree must not shape ours, or make git write to theirs.
_NEUTRAL_CONFIG = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.autocrlf=false",
    "core.hooksPath=/dev/null",
)
_NEUTRAL_OPTIONS = [word for setting in _NEUTRAL_CONFIG for word in ("-c", setting)]
# These are set when kerncost is started by one of git's hooks.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX", "GIT_COMMON_DIR")
# The mode of a tree's entry for a submodule.
_GITLINK_MODE = "160000"


def git_environment(**variables: str) -> dict[str, str | None]:
    """Returns the changes to the environment for git: English messages, nothing from a hook, and these variables."""
    return {**dict.fromkeys(_HOOK_VARIABLES), "LC_ALL": "C", **variables}


def _gitlinks_in(listing: bytes, id_column: int) -> dict[str, str]:
    """Returns the commit of each submodule, by path, from the output of `ls-tree -z` or `ls-files --stage -z`."""
    entries = (entry.partition("\t") for entry in os.fsdecode(listing).split("\0") if entry.startswith(_GITLINK_MODE))
    return {path: columns.split()[id_column] for columns, _, path in entries}


@dataclass(frozen=True)
class GitFolder:
    """A .git folder, and the user's work tree that goes with it. That need not exist."""

    path: Path
    work_tree: Path
    # Where its files lie in the whole source: "" for the clone itself, or such as "lib/zlib/" for a submodule.
    prefix: str = ""

    def run(self, *arguments: str, input_data: bytes | None = None, **variables: str) -> CompletedProcess[bytes]:
        """Runs git, and returns the result even if it fails. It starts in GIT_WORK_TREE, if that is given."""
        # Without a work tree, git would enter the one in its config, which `git rm` of a submodule has removed.
        variables = {"GIT_DIR": str(self.path), "GIT_WORK_TREE": str(self.path), **variables}
        return run_tool(["git", *arguments], variables["GIT_WORK_TREE"], git_environment(**variables), input_data)

    def output(self, *arguments: str, **variables: str) -> bytes:
        """Runs git and returns its output. Raises InputError if it fails."""
        result = self.run(*arguments, input_data=None, **variables)
        if result.returncode:
            raise InputError(f"{self.work_tree}: git failed: {error_text(result)}")
        return result.stdout

    def text(self, *arguments: str) -> str:
        """Runs git and returns its one line of output."""
        return os.fsdecode(self.output(*arguments)).rstrip("\n")

    def file(self, name: str) -> Path:
        """Returns the path of a part of the folder, such as "objects", which work trees may share."""
        return self.path / self.text("rev-parse", "--git-path", name)

    def has_commit(self, revision: str) -> bool:
        """True if the commit is here."""
        return self.run("cat-file", "-e", f"{revision}^{{commit}}").returncode == 0

    def gitlinks(self, revision: str) -> dict[str, str]:
        """Returns the commit that a revision records for each submodule, by path."""
        return _gitlinks_in(self.output("ls-tree", "-r", "-d", "-z", revision), id_column=2)

    def staged_gitlinks(self) -> dict[str, str]:
        """Returns the commit that the user's index records for each submodule, by path."""
        return _gitlinks_in(self.output("ls-files", "--stage", "-z", GIT_WORK_TREE=str(self.work_tree)), id_column=1)

    def export(self, revision: str, tree: Path, index: Path) -> None:
        """Checks the revision out into `tree`. With an index of its own, only the files that differ are written."""
        tree.mkdir(exist_ok=True)
        index.with_suffix(".lock").unlink(missing_ok=True)
        for command in (["read-tree", "--reset", "-u", "--no-recurse-submodules", revision], ["clean", "-ffdxq"]):
            self.output(*_NEUTRAL_OPTIONS, *command, GIT_WORK_TREE=str(tree), GIT_INDEX_FILE=str(index))

    def _or_empty_tree(self, revision: str | None) -> str:
        return revision or self.text("hash-object", "-t", "tree", os.devnull)

    @property
    def _patch_options(self) -> list[str]:
        return ["--patch", "--binary", f"--src-prefix=a/{self.prefix}", f"--dst-prefix=b/{self.prefix}"]

    def patch_between(self, old: str | None, new: str | None) -> bytes:
        """Returns the patch from one commit to another, for the whole source's tree. None stands for no files."""
        ends = map(self._or_empty_tree, (old, new))
        return self.output("diff-tree", *self._patch_options, "--ignore-submodules=none", *ends, "--")

    def uncommitted(self, base: str | None) -> bytes:
        """Returns the patch from a commit to the work tree, without submodules. The user's config says what counts."""
        user_index = self.file("index")
        with TemporaryFolder() as scratch:
            if user_index.exists():
                shutil.copy2(user_index, scratch)
            variables = {
                "GIT_WORK_TREE": str(self.work_tree),
                "GIT_INDEX_FILE": f"{scratch}/index",
                "GIT_OBJECT_DIRECTORY": scratch,
                # Or the `git status` that looks into a submodule would rewrite its index.
                "GIT_OPTIONAL_LOCKS": "0",
            }
            self.output("-c", "core.splitIndex=false", "add", "--all", **variables)
            # Only now, or git would touch those of the user's objects that it was about to write.
            variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(self.file("objects"))
            options = ["--cached", *self._patch_options, "--ignore-submodules"]
            return self.output("diff-index", *options, self._or_empty_tree(base), "--", **variables)
