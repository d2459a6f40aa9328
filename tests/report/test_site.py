"""Building and updating a report."""

import csv
import fcntl
import json
import os
import re
import signal
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sites import Parsed, add_run, check_site, files_in
from support import ROOT, SIDES, cli, cli_json, eventually, invented, long_table, spawn, write, write_plan

import kerncost
from kerncost.report.site import paths
from kerncost.report.site.pages import statuses
from kerncost.report.site.pages import trials as trial_pages
from kerncost.store.store import Store

pytestmark = pytest.mark.usefixtures("no_bundle")


def test_an_update_writes_only_the_new_run_and_equals_a_new_build():
    add_run(1)
    assert kerncost.write_report("site").runs_written == 1
    write("site/CNAME", "mine")
    add_run(2)
    assert cli_json("report", "--out", "site") == {"schema": 1, "page": "site/index.html", "runs": 2, "runs_written": 1}
    kerncost.write_report("fresh")
    assert files_in("site") == files_in("fresh") | {"CNAME": b"mine"}
    Path("site/runs/00000001/machine.html").unlink()
    assert kerncost.write_report("site").runs_written == 1
    assert kerncost.write_report("site", "00000002").page == Path("site/runs/00000002/index.html")
    assert not Path("site/runs/00000001").exists()
    check_site("site")


def test_an_unfinished_run_is_shown_as_such_and_written_again():
    run, trials = invented([1, 2], [3, 4])
    with Store() as store:
        store.add_run(replace(run, stop_reason=None, rounds=run.rounds[:1]), trials)
    assert [kerncost.write_report("site").runs_written for _ in range(2)] == [1, 1]
    pages = check_site("site")
    assert "Incomplete." in pages["index.html"].text
    assert pages[f"runs/{run.id}/trials-1.html"].text.count("not counted") == 2


@pytest.mark.slow
def test_a_killed_build_leaves_the_old_site_whole():
    add_run(0)
    kerncost.write_report("site")
    before = files_in("site")
    for number in range(1, 100):
        add_run(number)
    with spawn("report", "--out", "site") as process:
        eventually(lambda: any(Path("site/.kerncost").glob("drafts/*")), pause=0.001)
        process.send_signal(signal.SIGKILL)
    # Its copies hold the lock, so they are gone once it is free.
    with open("site/.kerncost/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert files_in("site") == before
    with spawn("report", "--out", "site") as process:
        assert process.communicate() == ("site/index.html\n", "")
    assert len(check_site("site")) > 300


def test_no_link_is_dead_however_far_the_last_step_gets(monkeypatch):
    add_run(1)
    kerncost.write_report("site")
    add_run(2)
    move = os.replace

    def checked(source, target):
        move(source, target)
        top = Path("site").absolute()
        pages = [top / "index.html"]
        seen = set()
        while pages:
            page = pages.pop()
            seen.add(page)
            links = [link for link in Parsed(page).links if link[0] != "#" and ":" not in link]
            files = {(page.parent / link.partition("#")[0]).resolve() for link in links}
            assert all(file.exists() for file in files)
            pages += {file for file in files if file.suffix == ".html"} - seen

    monkeypatch.setattr(os, "replace", checked)
    assert kerncost.write_report("site").runs_written == 1


@pytest.mark.parametrize(
    "content",
    ["", "[]", '{"a": 1}', json.dumps({"a": {"stamp": 1, "note": 1, "files": ["../mine.html", "mine.html"]}})],
)
def test_a_damaged_list_of_files_costs_nothing_of_the_users(content):
    add_run(1)
    for name, text in (("site/.kerncost/parts.json", content), ("mine.html", "x"), ("site/mine.html", "x")):
        write(name, text)
    assert kerncost.write_report("site").runs_written == 1
    assert Path("mine.html").read_text() == Path("site/mine.html").read_text() == "x"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "theirs"], "is not kerncost's"),
        (["--out", "theirs/index.html/site"], "Not a directory"),
        (["last", "--out", "theirs/index.html/page.html"], "cannot write the report"),
        (["--out", "page.html"], "kerncost report last --out page.html"),
        (["last", "--out", "page.html", "--charts", "svg"], "name a folder"),
        (["ffff", "--out", "site"], "has no run"),
        (["--out", "site", "--store", "new.sqlite"], "no runs yet"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    add_run(1)
    write("theirs/index.html", "mine")
    assert message in cli("report", *arguments, status=2).stderr
    assert sorted(os.listdir()) == ["store.sqlite", "theirs"]
    assert files_in("theirs") == {"index.html": b"mine"}


def test_long_lists_are_split_into_linked_pages(monkeypatch):
    monkeypatch.setattr(statuses, "_RUNS_ON_A_PAGE", 5)
    monkeypatch.setattr(trial_pages, "_TRIALS_ON_A_PAGE", 4)
    for number in range(13):
        add_run(number)
    kerncost.write_report("site")
    pages = check_site("site")
    assert "This report shows 13 runs on 1 machine." in pages["index.html"].text
    assert "00000000" in pages[paths.RUN_LIST].text
    assert sum(path.startswith("status/") for path in pages) == 3
    assert "trial-6" in pages["runs/00000000/trials-2.html"].ids


def test_charts_and_tables_are_files_and_a_name_is_no_formula():
    cli("import", long_table({"=cmd()": [1, 2, 3], "<b>&": [4, 5, 7]}))
    cli("report", "--out", "site", "--charts", "svg", "--charts", "png")
    check_site("site")
    files = files_in("site")
    by_kind = {kind: [data for name, data in files.items() if name.endswith(kind)] for kind in ("svg", "png", "csv")}
    assert len(by_kind["svg"]) == len(by_kind["png"]) == 3
    assert all(png.startswith(b"\x89PNG") for png in by_kind["png"])
    assert any("<b>&" in set(ElementTree.fromstring(svg).itertext()) for svg in by_kind["svg"])
    assert b"var(--" not in b"".join(by_kind["svg"])
    assert b'"\'=cmd()"' in b"".join(by_kind["csv"])
    assert b'"=' not in b"".join(by_kind["csv"])


def test_the_matrix_puts_the_worst_first():
    tests = {"fine": "true", "known": "false", "half": '[ "$SIDE" = a ]', "absent": "nonesuch"}
    workloads = [
        {"name": name, "command": line, "expect": "fail" if name == "known" else "pass"} for name, line in tests.items()
    ]
    cli("run", write_plan(*workloads, configs=SIDES), status=3)
    cli("report", "--out", "site")
    (text,) = (page.text for path, page in check_site("site").items() if path.startswith("status/"))
    assert re.findall("|".join(tests), text) == ["absent", "half", "known", "fine"]
    (table,) = Path("site/status").glob("*/*.csv")
    rows = {row[0]: row[2:] for row in csv.reader(table.read_text().splitlines()[1:])}
    assert rows == {
        "absent": ["NORUN", "0", "4"],
        "half": ["NOEXIT", "2", "4"],
        "known": ["XFAIL", "4", "4"],
        "fine": ["PASS", "4", "4"],
    }


def test_a_trial_shows_how_its_state_differs_and_a_long_log_has_its_own_page():
    cli("run", write_plan({"command": "seq 3000"}, configs=SIDES))
    cli("report", "--out", "site")
    pages = check_site("site")
    assert sum("\n2999\n3000" in page.text for page in pages.values()) == 4
    tables = b"".join(files_in("site").values()).decode()
    assert '"b","env.SIDE","b","a"' in tables
    assert '"b","env.SIDE","b","b in 2 trials"' in tables


def test_published_means_are_shown_side_by_side():
    columns = {"target": ["cpu", "environment"], "workload": "benchmark", "value": "mean"}
    kerncost.import_files(ROOT / "tests/data/published/means.csv", columns=columns, baseline="off")
    text = Parsed(kerncost.write_report("site", "last").page).text
    assert all(
        words in text for words in ("Machines side by side", "Losses per interval", "Single values give no intervals")
    )


def test_the_repeats_of_several_targets_are_told_apart_in_the_csv():
    kerncost.import_files(write("two.csv", "target,workload,config,value\nx,w,a,1\nx,w,a,2\ny,w,a,3\ny,w,a,4\n"))
    kerncost.write_report("site")
    (table,) = Path("site/runs").glob("*/index-*-repeats.csv")
    assert [line.partition(",")[0] for line in table.read_text().splitlines()[1:]] == ['"w on x"', '"w on y"']
