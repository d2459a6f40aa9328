"""Configs that differ in their build, with a real compiler."""

import os
import shutil
from pathlib import Path

import pytest
from snapshots import snapshot
from sources import BROKEN, PROGRAM, WORKLOAD, CvsRepository, GitRepository, history, source_plan, work
from support import GETPPID, by_config, cli, cli_json, codes, passed, primary, write

import kerncost
from kerncost.experiment.run import runner
from kerncost.source.cvs import Cvs

NO_RELINK = {"relink": None, "build": "make -s && cc -o program *.o"}


@pytest.fixture
def repo():
    return history(GitRepository(), 6, {2: BROKEN, 3: work(1000), 4: work(1100)})


def run(plan, **keys):
    return kerncost.run_plan(kerncost.load_plan(plan, **{"rounds": 3} | keys))


def at(repo, *numbers):
    return {f"r{number}": {"revision": repo.revisions[number]} for number in numbers}


def patch_to(repo, files, name="fix.diff"):
    for path, text in files.items():
        write(repo.path / path, text)
    write(name, repo.git("diff"))
    repo.git("checkout", ".")
    return name


def test_uncommitted_changes_are_tried_and_the_checkout_is_untouched(repo):
    write(repo.path / "work.c", '#include "new.h"\n' + work("STEPS")["work.c"])
    write(repo.path / "new.h", "#define STEPS 1320\n")
    before = snapshot(repo.path)
    (comparison, *_) = cli_json("try", source_plan(repo), "--rounds", 4)["comparisons"]
    assert (comparison["config"], comparison["verdict"], round(comparison["change"])) == (
        "uncommitted",
        "different",
        220,
    )
    assert snapshot(repo.path) == before


def test_each_round_has_a_fresh_layout_and_a_harmless_patch_is_equivalent(repo):
    patch = patch_to(repo, {"pad_a.c": "long extra(long x) { return x * x; }\n" + PROGRAM["pad_a.c"]})
    result = kerncost.run_plan(kerncost.patch_plan(source_plan(repo), [patch], rounds=12))
    assert primary(result.findings).verdict == "equivalent"
    trials = passed(result, "base")
    assert len({trial.layout for trial in trials}) == 12
    assert len({trial.values["score"] for trial in trials}) > 6
    assert any(not trial.state["evidence.moved_since_last_layout"].startswith("0 ") for trial in trials[1:])
    assert "one_layout" not in codes(result.findings)
    # Only the baseline's links stay.
    assert len(list(Path("workspace").glob("*/builds/*"))) == 12


def test_one_layout_a_side_is_warned_of_and_cached(repo):
    build = {"relink": None, "build": f"echo >> {Path('count').absolute()}; {NO_RELINK['build']}"}
    plan = source_plan(repo, source=build, configs=at(repo, 0, 5))
    assert "one_layout" in codes(run(plan).findings)
    run(plan)
    assert Path("count").read_text() == "\n\n"
    run(source_plan(repo, source=build, configs=at(repo, 0) | {"other": {"build.CFLAGS": "-O1"}}))
    assert Path("count").read_text() == "\n\n\n"


def test_only_what_differs_is_compiled_again_in_either_direction(repo, monkeypatch):
    monkeypatch.setenv("MAKELEVEL", "1")
    monkeypatch.setenv("MAKEFLAGS", "B")
    source = NO_RELINK | {"build": f"make >> {Path('made').absolute()} && cc -o program *.o"}
    result = run(source_plan(repo, source=source, configs=at(repo, 5, 1)))
    assert [line.split()[-1] for line in Path("made").read_text().splitlines()][6:] == ["work.c"]
    assert primary(result.findings).change == pytest.approx(-100, abs=10)


def test_a_revision_that_does_not_build_is_recorded_with_its_log(repo):
    result = run(source_plan(repo, configs=at(repo, 0, 2, 5)))
    comparisons = by_config(result)
    assert (comparisons["r2"].status, comparisons["r5"].status) == ("failed", "measured")
    assert "does not build: work.c:1" in comparisons["r2"].reason
    assert "undeclared" in kerncost.load_log("last", next(trial for trial in result.trials if trial.config == "r2"))


@pytest.mark.parametrize("order", [(0, 2, 3), (3, 2, 0), (2, 3, 0)])
def test_a_quirk_holds_in_its_range_in_any_order(repo, order):
    quirks = [
        {
            "name": "mend",
            "from": "2024-01-03",
            "until": repo.revisions[3],
            "command": "sed -i s/undeclared/2000/ work.c",
        }
    ]
    quirks += [{"name": "future", "from": "2999-01-01", "command": "false"}]
    result = run(source_plan(repo, source={"quirks": quirks}, configs=at(repo, *order)), rounds=1)
    assert {trial.config: trial.values["score"] // 100 for trial in result.trials} == {"r0": 10, "r2": 20, "r3": 10}


def test_a_stored_plan_means_the_same_when_the_branch_and_the_patch_have_gone(repo):
    cli("try", source_plan(repo), patch_to(repo, work(1500)), "--rounds", 1)
    write("again.toml", cli("show", "--plan").stdout)
    os.remove("fix.diff")
    repo.commit(work(7))
    shutil.rmtree("workspace")
    assert primary(run("again.toml").findings).change == pytest.approx(400)


@pytest.mark.parametrize(
    "resave", [lambda text: text.replace("\n", "\r\n").encode(), lambda text: text.encode("utf-16"), str.rstrip]
)
def test_a_patch_that_was_saved_on_another_system_applies(repo, resave):
    write("it's $(odd).diff", resave(Path(patch_to(repo, work(1500))).read_text()))
    assert cli_json("try", source_plan(repo), "it's $(odd).diff", "--rounds", 1)["comparisons"][0][
        "change"
    ] == pytest.approx(400)


def test_variance_is_split_among_repeats_rounds_and_layouts(repo):
    source = {"repeats": 2, "boots": 2}
    document = cli_json("run", source_plan(repo, source=source, configs=at(repo, 0, 5)), "--rounds", 12)
    assert document["comparisons"][0]["n"] == [6, 6]
    (variance,) = document["variances"]
    assert [(part["levels"], round(part["share_percent"])) for part in variance["sources"]] == [
        (["repeats"], 0),
        (["rounds"], 0),
        (["layouts"], 100),
    ]
    assert "repeats = 1 and boots = 1 under [source]" in cli("show").stdout


def test_sort_holds_the_layout_still(repo):
    result = run(source_plan(repo, source={"between": "sort"}, configs=at(repo, 0)))
    assert len({(trial.layout, trial.values["score"]) for trial in result.trials}) == 1


def test_a_single_config_runs_until_its_own_mean_is_precise(repo):
    result = run(source_plan(repo, configs=at(repo, 0)), rounds=None, precision="0.1%")
    assert result.run.stop_reason == "precision"
    assert len(result.run.rounds) > 20


def test_looking_builds_nothing(repo):
    plan = source_plan(repo, GETPPID, source={"kernel": "k", "outputs": None}, target={"kind": "qemu"})
    assert "untried" in cli("try", plan, "--revision", "HEAD~", "--dry-run").stdout
    cli("status", plan)
    assert not Path("workspace").exists()


def test_cvs_commits_within_a_minute_are_one_step():
    repo = history(CvsRepository(), 3, {1: work(5)})
    steps = Cvs(str(repo.path), "src").first_parents("2030-01-01")
    assert [step.id for step in steps] == repo.revisions


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ({}, [], "has no uncommitted changes"),
        ({}, ["missing.diff"], "missing.diff: No such file"),
        ({}, ["plan.toml"], "does not apply"),
        ({}, ["--revision", "nowhere"], "has no revision 'nowhere'"),
        ({}, ["--revision=--all"], "has no revision '--all'"),
        ({}, ["--revision", "2024-02-30"], "no valid date"),
        ({}, ["--revision", "2001-01-01"], "no commit up to"),
        ({"repo": "nowhere"}, [], "is no folder"),
        ({"repo": "."}, [], "not a git repository"),
        ({"build": None}, [], "this needs build"),
        ({"outputs": ["../x"]}, [], "inside the source tree"),
        ({"relink": None, "between": "gap"}, [], "needs relink"),
        ({"biuld": "make"}, [], "Did you mean 'build'"),
        (
            {"releases": [{"name": "1", "at": "HEAD"}], "install": {"command": "x", "check": "y"}},
            [],
            '"install" in its',
        ),
    ],
)
def test_a_mistake_is_named_before_anything_is_built(repo, source, arguments, message):
    assert message in cli("try", source_plan(repo, source=source), *arguments, status=2).stderr
    assert kerncost.list_runs() == []


def test_a_probe_cannot_measure_programs(repo):
    assert "only a `command`" in cli("try", source_plan(repo, WORKLOAD, GETPPID), status=2).stderr


def test_no_release_is_installed_for_a_patch_that_does_not_apply(repo, monkeypatch):
    monkeypatch.setattr(runner, "install_release", lambda *_: pytest.fail("it went to the target first"))
    assert "does not apply" in cli("try", source_plan(repo), "plan.toml", status=2).stderr
