"""Builds and stored points are reused only while all that shapes them is the same."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sources import GitRepository, source_plan
from support import SCORE, by_config, cli, cli_json, codes, primary, write

import kerncost

MAIN = """#include <stdio.h>
#include "cost.h"
#ifndef EXTRA
#define EXTRA 0
#endif
int main(void) { printf("score: %d\\n", COST + EXTRA); }
"""
PROGRAM = {"name": "work", "command": "./program", "metrics": SCORE}
NO_LAYOUTS = {"relink": None, "symbols": None}


@pytest.fixture
def repo(monkeypatch):
    monkeypatch.delenv("CFLAGS", raising=False)
    repository = GitRepository()
    makefile = "program: main.c\n\tcc $(CFLAGS) main.c -o program\n"
    repository.commit({"main.c": MAIN, "cost.h": "#define COST 100\n", "Makefile": makefile})
    return repository


def plan_for(repo, build="make -s", workload=PROGRAM, **tables):
    """Each build adds a line to the file `builds`."""
    counted = f"{build}; echo >> {Path('builds').absolute()}"
    return source_plan(repo, workload, source=NO_LAYOUTS | {"build": counted}, **tables)


def builds():
    return len(Path("builds").read_text())


def tried(plan, **keys):
    return kerncost.run_plan(kerncost.patch_plan(plan, rounds=2, **keys))


def test_the_environment_is_part_of_a_builds_key_but_a_sessions_variables_are_not(repo, monkeypatch):
    plan = plan_for(repo)
    write(repo.path / "cost.h", "#define COST 110\n")
    assert (primary(tried(plan).findings).mean, builds()) == ((100, 110), 2)
    for name in ("TERM", "SSH_TTY", "GITHUB_RUN_ID", "OLDPWD", "JOBS", "NPM_TOKEN"):
        monkeypatch.setenv(name, "2")
    assert (primary(tried(plan).findings).mean, builds()) == ((100, 110), 2)
    monkeypatch.setenv("CFLAGS", "-DEXTRA=1000")
    assert (primary(tried(plan).findings).mean, builds()) == ((1100, 1110), 4)
    monkeypatch.delenv("CFLAGS")
    assert (primary(tried(plan).findings).mean, builds()) == ((100, 110), 4)


def test_a_plan_can_name_a_variable_that_does_not_matter(repo, monkeypatch):
    plan = plan_for(repo, ignore_changes=["TICKET_*"])
    write(repo.path / "cost.h", "#define COST 110\n")
    for number in "12":
        monkeypatch.setenv("TICKET_NUMBER", number)
        tried(plan)
    assert builds() == 2


@pytest.mark.parametrize("edited", ["build.sh", "flags"])
def test_an_outside_file_is_part_of_a_builds_key(repo, scratch, edited):
    write("build.sh", f"cc $(cat {scratch}/flags) main.c -o program\n")
    write("flags", "-O1\n")
    plan = plan_for(repo, f"sh {scratch}/build.sh")
    write(repo.path / "cost.h", "#define COST 110\n")
    tried(plan)
    write(edited, {"flags": "-DEXTRA=1000\n", "build.sh": "cc -DEXTRA=1000 main.c -o program\n"}[edited])
    assert primary(tried(plan).findings).mean == (1100, 1110)


def test_an_outside_file_that_the_build_writes_costs_no_further_build(repo, scratch):
    plan = plan_for(repo, f"make -s; sed -i s/$/x/ {scratch}/tally")
    write("tally", "x\n")
    write(repo.path / "cost.h", "#define COST 110\n")
    assert "input_changed" in codes(tried(plan).findings)
    tried(plan)
    before = builds()
    assert "input_changed" not in codes(tried(plan).findings)
    assert builds() == before


def test_a_build_whose_script_is_edited_under_it_is_not_kept(repo, scratch):
    write("build.sh", f"make -s; sed -i 1s/^/:\\;/ {scratch}/build.sh\n")
    write(repo.path / "cost.h", "#define COST 110\n")
    errors = cli("try", plan_for(repo, f"sh {scratch}/build.sh"), "--rounds", 2, status=2).stderr
    assert "build.sh changed while kerncost was building with it" in errors
    assert not list(Path("workspace").glob("*/builds/*"))


def test_a_header_that_the_makefile_does_not_track_still_reaches_the_build(repo):
    write(repo.path / "cost.h", "#define COST 150\n")
    assert primary(tried(plan_for(repo)).findings).mean == (100, 150)


@pytest.mark.parametrize("outputs", [["program"], None])
def test_identical_builds_are_reported_and_never_equivalent(repo, outputs):
    write(repo.path / "main.c", MAIN + "/* a comment */\n")
    plan = source_plan(repo, PROGRAM, source=NO_LAYOUTS | {"outputs": outputs})
    document = cli_json("try", plan, "--rounds", 3, "--fail-if-worse", 1)
    assert (document["comparisons"][0]["verdict"], document["gate"]) == ("inconclusive", "undecided")
    assert "identical_builds" in [warning["code"] for warning in document["warnings"]]
    write("export.json", cli("export", "--format", "json").stdout)
    assert primary(kerncost.compare("export.json").findings).verdict == "inconclusive"


def test_a_control_and_a_changed_script_are_no_identical_builds(repo):
    repo.commit({"run.sh": "./program\n"})
    patch = write("p.diff", "--- a/run.sh\n+++ b/run.sh\n@@ -1 +1,2 @@\n ./program\n+true\n")
    configs = {"a": {}, "twin": {}, "script": {"patches": [patch]}}
    plan = source_plan(repo, PROGRAM | {"command": "sh run.sh"}, source=NO_LAYOUTS | {"outputs": None}, configs=configs)
    result = kerncost.run_plan(kerncost.load_plan(plan, rounds=2))
    assert [comparison.verdict for comparison in by_config(result).values()] == ["equivalent"] * 2


def test_a_branch_is_tried_against_its_merge_base_or_gets_a_warning(repo):
    repo.git("checkout", "-qb", "topic")
    repo.commit({"main.c": MAIN.replace("EXTRA 0", "EXTRA 5")})
    repo.git("checkout", "-q", "main")
    repo.commit({"cost.h": "#define COST 50\n"})
    plan = plan_for(repo)
    behind = tried(plan, revision="topic").findings
    assert (primary(behind).mean, "behind_baseline" in codes(behind)) == ((50, 105), True)
    for revision in ("main...topic", "...topic"):
        forked = tried(plan, revision=revision).findings
        assert (primary(forked).mean, "behind_baseline" in codes(forked)) == ((100, 105), False)
    assert "behind_baseline" not in codes(tried(plan, revision="main~1").findings)


def test_resume_refuses_another_build_environment(repo, monkeypatch):
    def interrupt(progress):
        if progress.round == 2:
            raise KeyboardInterrupt

    write(repo.path / "cost.h", "#define COST 110\n")
    with pytest.raises(KeyboardInterrupt):
        kerncost.run_plan(kerncost.patch_plan(plan_for(repo), rounds=3), on_progress=interrupt)
    monkeypatch.setenv("CFLAGS", "-O3")
    assert "$CFLAGS has changed for the build" in cli("resume", status=2).stderr


@pytest.fixture
def stepped(repo, scratch):
    """A history whose second commit costs 40%, and a plan whose outside script does not yet show that."""
    repo.commit({"cost.h": "#define COST 140\n"})
    repo.commit({"note": "1"})
    write("harness.sh", "echo score: 100\n")
    return plan_for(repo, workload=PROGRAM | {"command": f"sh {scratch}/harness.sh"})


def sweep(repo, plan, *options, **keys):
    return cli_json("sweep", plan, "--from", repo.revisions[0], "--step", 1, "--rounds", 2, *options, **keys)


def levels(document):
    return [[point["value"] for point in series["points"]] for series in document["series"]]


def test_points_from_before_an_edit_are_kept_apart_and_join_again_when_it_is_undone(repo, stepped):
    sweep(repo, stepped, "--to", repo.revisions[1])
    write("harness.sh", "./program\n")
    edited = sweep(repo, stepped, "--fail-if-worse", 10, status=1)
    assert levels(edited) == [[100, 140, 140]]
    assert any("harness.sh has changed" in warning["message"] for warning in edited["warnings"])
    write("harness.sh", "echo score: 100\n")
    assert levels(undone := sweep(repo, stepped)) == [[100, 100, 100]]
    assert len(kerncost.list_runs(undone["run"])) == 1
    assert [series["name"] for series in cli_json("changes")["series"]] == ["plan, with other inputs", "plan"]


def test_a_sweep_does_not_go_on_after_an_edit(repo, stepped):
    sweep(repo, stepped, "--budget", "1ms", status=3)
    write("harness.sh", "./program\n")
    assert "harness.sh has changed for the workload work since the sweep" in cli("resume", status=2).stderr


def test_points_that_have_no_record_of_their_inputs_are_kept_with_a_warning(repo, stepped):
    sweep(repo, stepped, "--to", repo.revisions[1])
    with closing(sqlite3.connect("store.sqlite")) as store, store:
        store.execute("UPDATE campaigns SET request = json_remove(request, '$.inputs', '$.generations')")
    document = sweep(repo, stepped)
    assert (levels(document), len(kerncost.list_runs(document["run"]))) == ([[100] * 3], 1)
    assert "inputs_unchecked" in [warning["code"] for warning in document["warnings"]]
    afresh = sweep(repo, stepped, "--afresh")
    assert len(kerncost.list_runs(afresh["run"])) == 3
    assert "inputs_unchecked" not in [warning["code"] for warning in afresh["warnings"]]


def test_points_are_measured_again_where_a_quirk_has_changed(repo):
    for number in range(3):
        repo.commit({"note": str(number)})

    def swept(extra):
        quirk = {"name": "flags", "from": repo.revisions[2], "prepare": f"export CFLAGS=-DEXTRA={extra}"}
        return sweep(repo, source_plan(repo, PROGRAM, source=NO_LAYOUTS | {"quirks": [quirk]}))

    assert levels(swept(50)) == [[100, 100, 150, 150]]
    assert levels(document := swept(0)) == [[100] * 4]
    assert (document["changes"], len(kerncost.list_runs(document["run"]))) == ([], 2)
