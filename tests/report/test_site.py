"""Building and updating a report."""

import fcntl
import json
import os
import signal
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sites import Parsed, check_site, files_in
from support import ROOT, SIDES, cli, cli_json, eventually, invented, long_table, spawn, write, write_plan

import kerncost
from kerncost.model.runs import Status
from kerncost.model.targets import Machine
from kerncost.report.site.charts import pictures
from kerncost.report.site.pages import overview, statuses
from kerncost.report.site.pages import trials as trial_pages
from kerncost.report.site.redaction.names import names_in_plan, names_in_state
from kerncost.report.site.redaction.redactor import Redactor
from kerncost.store.store import Store


@pytest.fixture(autouse=True)
def _no_bundle(monkeypatch):
    """Bundling Vega takes seconds, and only a browser needs it."""
    monkeypatch.setattr(pictures, "vega_script", str)


def add_run(number, state=None, **changes):
    """Stores an invented run with this number as its id. The `changes` are to its first trial."""
    run, trials = invented([10, 11, 12], [20, 21, 23], machine=state)
    with Store() as store:
        store.add_run(replace(run, id=f"{number:08x}"), [replace(trials[0], **changes), *trials[1:]])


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
    monkeypatch.setattr(overview, "_RUNS_ON_A_PAGE", 5)
    monkeypatch.setattr(statuses, "_RUNS_ON_A_PAGE", 5)
    monkeypatch.setattr(trial_pages, "_TRIALS_ON_A_PAGE", 4)
    for number in range(13):
        add_run(number)
    kerncost.write_report("site")
    pages = check_site("site")
    assert "This report shows 13 runs on 1 machine." in pages["index.html"].text
    assert "00000000" in pages["lists/runs/3.html"].text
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
    check_site("site")
    (table,) = Path("site/status").glob("*/*.csv")
    rows = [line.replace('"', "") for line in table.read_text().splitlines()[1:]]
    assert rows == ["all,62%,62%", "absent,0%,NORUN", "half,50%,NOEXIT", "known,100%,XFAIL", "fine,100%,PASS"]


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


def test_redaction_leaves_no_name_in_any_file():
    secrets = ["zebra7", "example.net", "mallory", "10.9.8.7", "fe80::1c2", "52:54:00:ab:cd:ef", "peerbox", "walter"]
    state = {"hostname": "zebra7.example.net", "user": "mallory", "peer.p": "peerbox, CPU", "cmdline": "ip=10.9.8.7"}
    log = "ZEBRA7 mallory fe80::1c2%eth0 52:54:00:ab:cd:ef /home/walter/x peerbox:22 kernel 5.15.0.1-generic\n"
    add_run(1, state, log=log * 100, status=Status.NOEXIT, reason="zebra7 is down", values={})
    run, trials = invented([1, 2], [3, 5], name="ping zebra7")
    with Store() as store:
        store.add_run(replace(run, machines={"local": Machine("other", state)}, plan_text="# mallory"), trials)
        store.add_log(run.id, "console", "boot", log)

    def secrets_in(folder):
        content = b"".join(
            path.read_bytes() + os.fsencode(path.name) for path in Path(folder).rglob("*") if path.is_file()
        )
        return [secret for secret in secrets if secret in content.decode().lower()]

    cli("report", "--out", "site")
    assert secrets_in("site") == secrets
    cli("report", "--out", "site", "--redact", "--charts", "svg")
    cli("report", "00000001", "--out", "mail/page.html", "--redact")
    assert secrets_in("site") == secrets_in("mail") == []
    assert "5.15.0.1-generic" in check_site("mail")["page.html"].text
    check_site("site")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lab1 lab10 lab1.corp.example. lab2_x", "[host 1] lab10 [host 1]. [host 2]_x"),
        ("Linux version 6.1 (builder@farm-3) root=/dev/vda", "Linux version 6.1 ([user]@[host]) root=/dev/vda"),
        ("Signed-off-by: Some One <one@example.org>", "Signed-off-by: [person]"),
        ("https://u:secret@git.example.org/x", "https://[host]/x"),
        ("admin@192.168.0.1:22 [2001:db8::1]:80 10.0.0.1.5201", "[user]@[address]:22 [[address]]:80 [address].5201"),
        ("tester in /home/other/src", "[user] in /home/[user]/src"),
        (
            "12:30:45 std::vector @@ -1 +1 @@ 1.5 0.0.0.0 CPU @ 3.00GHz",
            "12:30:45 std::vector @@ -1 +1 @@ 1.5 0.0.0.0 CPU @ 3.00GHz",
        ),
    ],
)
def test_what_is_redacted(text, expected):
    redact = Redactor(
        [*names_in_state({"hostname": "guest on lab1"}), *names_in_plan({"target": {"host": "tester@lab2"}})]
    )
    assert redact(text) == expected == redact(expected)
