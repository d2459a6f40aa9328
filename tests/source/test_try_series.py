"""`kerncost try` with a series of patches, `--each` and `--plain`, with a real compiler."""

import io
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from sources import BROKEN, PROGRAM, GitRepository, source_plan, work
from support import SCORE, cli, cli_json, passed, primary, write

import kerncost
from kerncost.errors import PlanError

ONE_LAYOUT = {"between": "sort"}
STEPS = ["1/3 Work more", "2/3 Add a note", "3/3 Work less"]


def branch(*commits):
    """Returns a repository at its main branch. The commits are on the branch `topic`, and in the folder `out`."""
    repo = GitRepository()
    repo.commit(PROGRAM | work(1000))
    repo.git("checkout", "-qb", "topic")
    for subject, files in commits:
        repo.commit(files, subject)
    repo.git("format-patch", "--cover-letter", "-o", "../out", "main")
    repo.git("checkout", "-q", "main")
    return repo


@pytest.fixture
def repo():
    return branch(("Work more", work(1500)), ("Add a note", {"note": "x\n"}), ("Work less", work(1200)))


def changes(document):
    comparisons = [comparison for comparison in document["comparisons"] if comparison["primary"]]
    return [(row["baseline"], row["config"], round(row["change"], -2)) for row in comparisons]


@pytest.mark.parametrize("form", ["folder", "glob", "plan"])
def test_a_folder_with_its_cover_letter(repo, form):
    plan = source_plan(repo, source=ONE_LAYOUT, configs={"base": {}, "patched": {"patches": ["out"]}})
    command = {"folder": ["try", plan, "out"], "glob": ["try", plan, *sorted(Path("out").iterdir())]}
    assert changes(cli_json(*command.get(form, ["run", plan]), "--rounds", 1)) == [("base", "patched", 200)]


def test_a_run_from_standard_input_is_resumed_and_repeated_with_the_same_patches(repo, monkeypatch):
    def interrupt(progress):
        if progress.round == 2:
            raise KeyboardInterrupt

    mbox = repo.git("format-patch", "--stdout", "--cover-letter", "main..topic").encode()
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(mbox)))
    with pytest.raises(KeyboardInterrupt):
        kerncost.run_plan(
            kerncost.patch_plan(source_plan(repo, source=ONE_LAYOUT), ["-"], rounds=3), on_progress=interrupt
        )
    stored = write("again.toml", cli("show", "--plan").stdout)
    shutil.rmtree("workspace")
    assert changes(cli_json("resume")) == [("base", "patched", 200)]
    assert kerncost.load_run().run.plan["source"]["pinned"] == kerncost.load_plan(stored).document["source"]["pinned"]
    # New input does not pass for the stored one.
    other = repo.git("format-patch", "--stdout", "main..topic~")
    assert changes(cli_json("try", stored, "-", "--rounds", 1, input=other)) == [("base", "patched", 500)]


@pytest.mark.parametrize("arguments", [["out"], pytest.param(["--revision", "main..topic"], marks=pytest.mark.slow)])
def test_each_patch_is_compared_with_the_one_before(repo, arguments):
    document = cli_json("try", source_plan(repo, source=ONE_LAYOUT), *arguments, "--each", "--rounds", 2)
    assert changes(document) == [
        ("base", STEPS[0], 500),
        (STEPS[0], STEPS[1], 0),
        (STEPS[1], STEPS[2], -300),
        ("base", "whole series", 200),
    ]
    assert document["family_size"] == 4
    identical = [
        warning["about"]["config"] for warning in document["warnings"] if warning["code"] == "identical_builds"
    ]
    assert identical == [STEPS[1]]
    assert f"{STEPS[2]} against {STEPS[1]}" in cli("show").stdout
    text = " ".join(cli("show", "--plain").stdout.split())
    assert "3/3 Work less" in text
    assert f"{'HEAD' if arguments == ['out'] else repo.revisions[-1][:12]} --each" in text
    assert re.search(r"3/3 1\.50\d s 1\.20\d s -19\.9.* all 1\.00\d s 1\.20\d s \+19\.", text)
    assert [change for *_, change in changes(cli_json("compare", "last"))] == [500, 500, 200, 200]


@pytest.mark.slow
def test_the_gate_sees_what_small_costs_add_up_to():
    repo = branch(("One", work(1040)), ("Two", work(1080)))
    plan = source_plan(repo, source=ONE_LAYOUT)
    errors = cli("try", plan, "out", "--each", "--rounds", 3, "--fail-if-worse", 5, "--quiet", status=1).stderr
    assert ("whole series" in errors, "2/2 Two" in errors) == (True, False)


@pytest.mark.slow
def test_a_patch_that_does_not_build_costs_only_its_two_comparisons():
    repo = branch(("Break", BROKEN), ("Mend", work(1100)), ("More", work(1300)))
    document = cli_json("try", source_plan(repo, source=ONE_LAYOUT), "out", "--each", status=3)
    rows = [row for row in document["comparisons"] if row["primary"]]
    assert [row["change"] and round(row["change"], -2) for row in rows] == [None, None, 200, 300]


@pytest.mark.slow
def test_a_config_stays_in_the_rounds_while_the_next_patch_needs_it():
    pad = {"pad_a.c": "long extra(long x) { return x * x; }\n" + PROGRAM["pad_a.c"]}
    repo = branch(("Cheap", work(9000)), ("Noisy", {"note": "x\n"} | pad))
    # Only the last patch is noisy, so the first is known well enough after the fewest rounds.
    turns = Path("turns").absolute()
    noisy_score = f"echo >>{turns}; echo score: $((9450 + $(wc -l <{turns}) * 7919 % 301))"
    command = f"if nm program | grep -q extra; then {noisy_score}; else ./program; fi"
    workload = {"name": "work", "command": command, "metrics": SCORE}
    plan = source_plan(repo, workload, source=ONE_LAYOUT)
    result = kerncost.run_plan(kerncost.patch_plan(plan, ["out"], each=True))
    assert result.run.stop_reason == "precision"
    assert len(passed(result, "1/2 Cheap")) == len(passed(result, "2/2 Noisy")) > len(passed(result, "whole series"))


def test_plain_text_survives_git_and_its_command_repeats_the_run(repo):
    plan, patch = source_plan(repo, source=ONE_LAYOUT), "out/0001-Work-more.patch"
    text = cli("try", plan, patch, "--rounds", 3, "--plain").stdout
    words, state = " ".join(text.split()), next(iter(kerncost.load_run().run.machines.values())).state
    for fact in ("With this patch, work score is slower: +49.", state["kernel"], "work (`./program`)", "3 interleaved"):
        assert fact in words
    assert " ".join(state["cpu"].split()) in words
    assert "Warning: " in text
    assert max(map(len, text.splitlines())) <= 72
    stripped = subprocess.run(["git", "stripspace", "--strip-comments"], input=text, capture_output=True, text=True)
    assert stripped.stdout == text
    before = primary(kerncost.load_run().findings).change
    repo.git("am", f"../{patch}")
    _, *command = shlex.split(text.split("run:\n\n")[1].split("\n\n")[0].replace("\\\n", ""))
    assert cli_json(*command)["comparisons"][0]["change"] == pytest.approx(before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out/0000-cover-letter.patch"], "there is no patch in out/0000-cover-letter.patch"),
        (["repo"], "there is no patch in"),
        (["-"], "stdin is empty"),
        (["-", "-"], "only once"),
        (["out/0003-Work-less.patch"], "0003-Work-less.patch does not apply"),
        (["--each"], "--each needs a series"),
        (["--each", "--revision", "main"], "no commits beyond"),
        (["--each", "--revision", "topic..main"], "does not descend"),
    ],
)
def test_a_mistake_is_named(repo, arguments, message):
    assert message in cli("try", source_plan(repo), *arguments, status=2, input="").stderr


@pytest.mark.parametrize(
    ("against", "message"),
    [({"b": "z"}, "named 'z'"), ({"b": "c"}, "must come after"), ({"b": "b"}, "must come after")],
)
def test_against_must_name_an_earlier_config(against, message):
    plan = source_plan(GitRepository(), configs={"a": {}, "b": {}, "c": {}}, against=against)
    with pytest.raises(PlanError, match=message):
        kerncost.load_plan(plan)
