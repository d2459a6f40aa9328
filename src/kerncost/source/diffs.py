"""The diff between the sources of two configs."""

import os
from pathlib import Path

from kerncost.errors import InputError
from kerncost.model.runs import Config
from kerncost.plan.resolve import Plan
from kerncost.source.git import Git
from kerncost.source.git_folder import GitFolder
from kerncost.source.pinned import PinnedSource, Variant
from kerncost.source.repository import Repository
from kerncost.source.workspace import BuildError, apply_patch
from kerncost.temporary import TemporaryFolder

# Git's default would take a label such as "out:" for the start of a function.
_FUNCTION_PATTERNS = {"cpp": "c h cc cpp cxx hh hpp", "rust": "rs", "golang": "go", "python": "py"}


def _new_repository(folder: Path, repository: Repository) -> GitFolder:
    """Returns an empty repository that can hold the source's objects, so that nothing is written to the user's."""
    scratch = GitFolder(folder / ".git", folder)
    (scratch.path / "info").mkdir(parents=True)
    hash_name = repository.folder.text("rev-parse", "--show-object-format") if isinstance(repository, Git) else "sha1"
    scratch.output("init", "--quiet", "--template=", f"--object-format={hash_name}", GIT_WORK_TREE=str(folder))
    lines = [
        f"*.{suffix} diff={language}\n"
        for language, suffixes in _FUNCTION_PATTERNS.items()
        for suffix in suffixes.split()
    ]
    (scratch.path / "info/attributes").write_text("".join(lines))
    return scratch


def _borrow_objects(scratch: GitFolder, clone: GitFolder) -> None:
    with (scratch.path / "objects/info/alternates").open("ab") as alternates:
        alternates.write(os.fsencode(clone.file("objects")) + b"\n")


def _stage_revision(scratch: GitFolder, repository: Repository, revision: str) -> None:
    """Makes the scratch repository's index hold a revision, with its submodules as plain files."""
    if not isinstance(repository, Git):
        tree = scratch.work_tree / "export"
        repository.export(revision, tree)
        scratch.output("read-tree", "--empty")
        scratch.output("-c", "core.autocrlf=false", "add", "--all", "--force", GIT_WORK_TREE=str(tree))
        return
    _borrow_objects(scratch, repository.folder)
    scratch.output("read-tree", revision)
    for submodule in repository.submodules(revision):
        if submodule.clone and submodule.has_commit:
            _borrow_objects(scratch, submodule.clone)
            scratch.output("update-index", "--force-remove", "--", submodule.path)
            scratch.output("read-tree", f"--prefix={submodule.path}/", submodule.commit)


def _tree_of(variant: Variant, source: PinnedSource, scratch: GitFolder) -> str:
    """Writes a variant's files into the scratch repository, and returns the id of their tree."""
    _stage_revision(scratch, source.repository, variant.revision)
    quirk_patches = [quirk.patch for quirk in source.quirks_at(variant.revision) if quirk.patch]
    for name in (*quirk_patches, *variant.patches):
        for label, diff in source.diffs(name, variant.revision):
            try:
                apply_patch(label, diff, scratch.work_tree, "--cached")
            except BuildError as error:
                raise InputError(f"{variant.short_name}: {error}") from None
    return scratch.text("write-tree", "--missing-ok")


def config_diff(plan: Plan, old_config: Config, new_config: Config) -> str:
    """Returns the unified diff from one config's source to another's; empty if they have the same, or the plan none.

    It covers revisions, submodules and patches, those of quirks too, but not what a quirk's command does. For a stored
    run, pass its stored plan: the patches are then read from that. Raises InputError if the repository has gone.

    The hunks have no context, so that each header names the function in which its lines change, and not the one
    before. Only for a change to a function's first line or above it does the header name the function before.
    """
    if not plan.source:
        return ""
    source = PinnedSource(plan)
    old, new = source.variant(old_config.settings), source.variant(new_config.settings)
    if (old.revision, old.patches) == (new.revision, new.patches):
        return ""
    with TemporaryFolder() as folder:
        scratch = _new_repository(Path(folder), source.repository)
        trees = [_tree_of(variant, source, scratch) for variant in (old, new)]
        diff = scratch.output("-c", "core.quotePath=false", "diff-tree", "--find-renames", "--unified=0", *trees)
    return diff.decode(errors="replace")
