"""Marking the changes of sweeps, and what `changes` and the pages then say of them."""

import pytest
from sites import check_site
from sources import GitRepository, history, source_plan, work
from support import cli, cli_json

import kerncost

LINK = "https://bugs.example.org/1?a=1&b=<2>"


@pytest.fixture
def swept():
    """A repository of seven commits, of which the fourth is slower. Every third has been measured."""
    repository = history(GitRepository(), 7, {3: work(1500)})
    cli("sweep", source_plan(repository), "--from", repository.revisions[0], "--step", 3, "--rounds", 3)
    return repository


def steps():
    return [change for change in cli_json("changes")["changes"] if change["status"] == "confirmed"]


def site_text():
    cli("report", "--out", "site")
    return check_site("site", ["https://bugs.example.org/"])["index.html"].text


@pytest.mark.usefixtures("either_store", "swept")
def test_a_triaged_change_trips_no_gate_until_it_is_cleared():
    (change,) = steps()
    cli("changes", "--fail-if-worse", 5, status=1)
    for mark in (["--expected"], ["--fixed"], ["--known", LINK, "--note", "the price of the fix"]):
        cli("triage", change["id"], *mark)
        cli("changes", "--fail-if-worse", 5)
    triage = steps()[0]["triage"]
    assert (triage["state"], triage["link"], triage["note"]) == ("known", LINK, "the price of the fix")
    assert LINK in cli("changes").stdout
    assert "the price of the fix" in site_text()
    cli("triage", change["id"], "--clear")
    cli("changes", "--fail-if-worse", 5, status=1)
    assert "the price of the fix" not in site_text()


def test_a_mark_holds_when_its_change_is_narrowed_down_but_not_for_the_next_change(swept):
    kerncost.triage(swept.revisions[3][:10], "expected")
    cli("sweep", "plan.toml", "--from", swept.revisions[0], "--step", 1, "--rounds", 3, "--fail-if-worse", 5)
    swept.commit(work(2500))
    cli("sweep", "plan.toml", "--from", swept.revisions[0], "--step", 1, "--rounds", 3, "--fail-if-worse", 5, status=1)
    marks = {change["revision"]: change["triage"] and change["triage"]["state"] for change in steps()}
    assert marks == {swept.revisions[3]: "expected", swept.revisions[7]: None}


def test_changes_show_a_bisections_culprit_and_its_revert(swept):
    culprit = swept.revisions[3]
    assert steps()[0]["culprit"] is None
    cli("bisect", "plan.toml", "--good", swept.revisions[0], "--bad", swept.revisions[3])
    assert steps()[0]["culprit"]["id"] == culprit
    revert = swept.commit(work(1000), 'Revert "Change 3"')
    swept.commit({"note": "later"})
    swept.commit({"note": "last"})
    cli("sweep", "plan.toml", "--from", swept.revisions[0], "--step", 3, "--rounds", 3)
    assert steps()[0]["revert"]["id"] == revert
    for text in (cli("changes").stdout, site_text()):
        assert culprit[:12] in text
        assert f"reverted by {revert[:12]}" in " ".join(text.lower().split())


@pytest.mark.usefixtures("swept")
def test_a_mistake_is_named_and_marks_nothing():
    change = steps()[0]["id"]
    mistakes = {
        ("ffffffff", "--expected"): "no sweep has a change",
        (change,): "--expected",
        (change, "--expected", "--fixed"): "--expected",
        (change, "--known", "javascript:alert(1)"): "is no web address",
    }
    for arguments, message in mistakes.items():
        assert message in cli("triage", *arguments, status=2).stderr
    assert steps()[0]["triage"] is None
