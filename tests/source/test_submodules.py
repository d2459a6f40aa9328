"""Submodules in checkouts, in the keys of builds, in patches, and in the diff between two configs."""

import shutil
from pathlib import Path

import pytest
from snapshots import snapshot
from sources import PROGRAM, CvsRepository, GitRepository, source_plan, work
from support import cli, cli_json, write

import kerncost
from kerncost.errors import InputError
from kerncost.source.diffs import config_diff
from kerncost.source.pinned import PinnedSource
from kerncost.source.workspace import Workspace

LOCAL = ["-c", "protocol.file.allow=always"]
FUNCTIONS = "int before(void)\n{\n\treturn 0;\n}\n\nint cost(void)\n{\nout:\n\treturn %d;\n}\n"


def record(repo):
    """Commits what is staged."""
    repo.git("commit", "-qm", "Change a submodule")
    repo.revisions.append(repo.git("rev-parse", "HEAD").strip())


@pytest.fixture
def repo():
    """Revision 0 has no submodule. 1 has "my lib", which has "deep". In 2, both have moved on."""
    deep, library, repo = GitRepository("deep"), GitRepository("library"), GitRepository()
    deep.commit({"steps.h": "#define STEPS 1000\n"})
    library.commit({"cost.c": FUNCTIONS % 1})
    library.git(*LOCAL, "submodule", "add", str(deep.path), "deep")
    record(library)
    repo.commit(PROGRAM | {"work.c": '#include "my lib/deep/steps.h"\n' + work("STEPS")["work.c"]})
    repo.git(*LOCAL, "submodule", "add", "--name", "named", str(library.path), "my lib")
    record(repo)
    deep.commit({"steps.h": "#define STEPS 1300\n"})
    library.git(*LOCAL, "submodule", "update", "--remote")
    library.commit({"cost.c": FUNCTIONS % 2})
    library.commit({})
    repo.git(*LOCAL, "submodule", "update", "--init", "--recursive")
    repo.git(*LOCAL, "submodule", "update", "--remote")
    repo.git("add", "my lib")
    record(repo)
    repo.git(*LOCAL, "submodule", "update", "--recursive")
    # Nothing can be fetched from now on.
    shutil.rmtree("deep")
    shutil.rmtree("library")
    return repo


def checked_out(repo, revision, *patches):
    """Returns the files in the submodules' folder, the key of the whole tree, and the warnings."""
    plan = kerncost.load_plan(
        source_plan(repo, configs={"a": {"revision": repo.revisions[revision], "patches": patches}})
    )
    source, steps = PinnedSource(plan), []
    workspace, variant = Workspace(source, lambda *step: steps.append(step)), source.variant(plan.configs[0].settings)
    workspace.check_patches([variant])
    with workspace.locked():
        folder = workspace.check_out(variant) / "my lib"
    files = {path.name: path.read_text() for path in folder.rglob("*.[ch]")}
    return files, source.files_key(variant), [text for text, *kind in steps if kind == ["warning"]]


OLD = {"cost.c": FUNCTIONS % 1, "steps.h": "#define STEPS 1000\n"}
NEW = {"cost.c": FUNCTIONS % 2, "steps.h": "#define STEPS 1300\n"}


def test_each_revision_gets_its_recorded_commits_and_the_clone_is_untouched(repo):
    write("add.diff", "--- /dev/null\n+++ b/my lib/left.c\t\n@@ -0,0 +1 @@\n+x\n")
    before = snapshot(repo.path)
    assert checked_out(repo, 1, "add.diff")[0] == OLD | {"left.c": "x\n"}
    assert [checked_out(repo, revision)[0] for revision in (2, 0, 1)] == [NEW, {}, OLD]
    document = cli_json("try", source_plan(repo), "--revision", "HEAD~..HEAD", "--rounds", 1)
    assert round(document["comparisons"][0]["change"], -2) == 300
    assert snapshot(repo.path) == before
    # Git keeps the clone of a submodule that is removed.
    repo.git("rm", "-q", "my lib")
    assert checked_out(repo, 2, "uncommitted")[0] == {}
    record(repo)
    assert checked_out(repo, 1)[0] == OLD


def test_patches_and_uncommitted_changes_reach_submodules(repo):
    repo.git("format-patch", "-1", "--output=../move.patch")
    repo.git("format-patch", "-1", "--output=../add.patch", "HEAD~")
    assert checked_out(repo, 1, "move.patch")[0] == NEW
    repo.git("reset", "-q", "HEAD~")
    write(repo.path / "my lib/deep/new.h", "new\n")
    before = snapshot(repo.path)
    assert checked_out(repo, 1, "uncommitted")[0] == NEW | {"new.h": "new\n"}
    assert snapshot(repo.path) == before
    assert checked_out(repo, 0, "add.patch")[0] == OLD
    write(repo.path / "my lib/cost.c", "edited\n")
    with pytest.raises(InputError, match="git diff --submodule=diff"):
        checked_out(repo, 1, str(write("dirty.diff", repo.git("diff"))))
    repo.git("mv", "my lib", "other")
    with pytest.raises(InputError, match="renames the submodule my lib"):
        checked_out(repo, 1, str(write("rename.diff", repo.git("diff", "--cached"))))


@pytest.mark.slow
def test_a_linked_work_tree_uses_the_clones_of_the_main_one_and_a_bare_clone_has_none(repo):
    repo.git("worktree", "add", "-q", "../linked")
    repo.git("clone", "-q", "--bare", ".", "../bare")
    repo.source = {"repo": "linked"}
    assert checked_out(repo, 1)[0] == OLD
    repo.source = {"repo": "bare"}
    assert checked_out(repo, 1)[0] == {}
    with pytest.raises(InputError, match="has no work tree"):
        checked_out(repo, 1, "uncommitted")


def test_what_the_clone_lacks_is_named_and_never_fetched(repo):
    _, whole_key, _ = checked_out(repo, 2)
    repo.git("update-index", "--cacheinfo", f"160000,{'1' * 40},my lib")
    record(repo)
    assert (
        "my lib lacks the commit 111111111111" in cli("try", source_plan(repo), "--revision", "HEAD~", status=2).stderr
    )
    repo.git("format-patch", "-1", "--output=../move.patch")
    with pytest.raises(InputError, match="lacks the commit 111111111111"):
        checked_out(repo, 2, "move.patch")
    shutil.rmtree(repo.path / ".git/modules")
    files, key, (warning,) = checked_out(repo, 2)
    assert (files, key != whole_key) == ({}, True)
    assert "git submodule update --init --recursive" in warning


def hunks(plan):
    diff = config_diff(plan, *plan.configs)
    return [line.rstrip() for line in diff.splitlines() if line.startswith(("@@", "+"))]


def test_the_diff_of_two_configs_covers_revisions_submodules_and_stored_patches(repo):
    write(
        "fix.diff",
        "--- a/my lib/cost.c\t\n+++ b/my lib/cost.c\t\n@@ -8,3 +8,3 @@\n out:\n-\treturn 2;\n+\treturn 3;\n }\n",
    )
    plan = kerncost.patch_plan(source_plan(repo), ["fix.diff"], revision="HEAD~..HEAD")
    Path("fix.diff").unlink()
    before = snapshot(repo.path)
    assert hunks(plan) == [
        "+++ b/my lib/cost.c",
        "@@ -9 +9 @@ int cost(void)",
        "+\treturn 3;",
        "+++ b/my lib/deep/steps.h",
        "@@ -1 +1 @@",
        "+#define STEPS 1300",
    ]
    assert config_diff(plan, plan.configs[1], plan.configs[1]) == ""
    assert snapshot(repo.path) == before


def test_the_diff_of_two_dates_in_cvs():
    repo = CvsRepository()
    old, new = (repo.commit({"cost.c": FUNCTIONS % cost}) for cost in (1, 2))
    plan = kerncost.load_plan(source_plan(repo, configs={"old": {"revision": old}, "new": {"revision": new}}))
    assert hunks(plan) == ["+++ b/cost.c", "@@ -9 +9 @@ int cost(void)", "+\treturn 2;"]
