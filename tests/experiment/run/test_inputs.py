"""A run goes on only with the scripts and programs that it began with."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import SCORE, SIDES, cli, cli_json, codes, make_plan, run, write

import kerncost
from kerncost.formats.shell import paths_in


def interrupted(workload, **keys):
    """Leaves a run that has finished two of its four rounds."""

    def interrupt(progress):
        if progress.round == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kerncost.run_plan(make_plan(workload, rounds=4, **keys), on_progress=interrupt)


@pytest.mark.parametrize(
    ("workload", "edited"),
    [
        ({"command": "sh bench.sh"}, "bench.sh"),
        ({"command": "sh bench.sh"}, "lib/common.sh"),
        ({"command": ["sh", "bench.sh"]}, "lib/common.sh"),
        ({"command": "true --config=data.txt"}, "data.txt"),
        ({"command": "true", "prepare": 'cat < "$DATA"'}, "data.txt"),
        ({"command": "mytool"}, "bin/mytool"),
    ],
)
def test_resume_refuses_once_a_named_file_has_changed(workload, edited, scratch, monkeypatch):
    files = {"bench.sh": '. "$(dirname "$0")/lib/common.sh"', "lib/common.sh": "true", "data.txt": "1"}
    for name, text in (files | {"bin/mytool": "#!/bin/sh"}).items():
        os.chmod(write(name, f"{text}\n"), 0o755)
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("DATA", str(scratch / "data.txt"))
    interrupted(workload)
    original = Path(edited).read_text()
    write(edited, original + "# edited\n")
    assert f"{Path(edited).name} has changed for the workload" in cli("resume", status=2).stderr
    write(edited, original)
    assert cli_json("resume")["rounds"] == 4


def test_resume_refuses_once_a_named_variable_has_changed(monkeypatch):
    monkeypatch.setenv("SIZE", "1")
    interrupted({"command": "echo $SIZE"})
    monkeypatch.setenv("SIZE", "2")
    assert "$SIZE has changed" in cli("resume", status=2).stderr


def test_what_the_workload_writes_and_what_the_plan_ignores_do_not_count(monkeypatch):
    for name in ("state.db", "out.txt", "notes.txt"):
        write(name, "old\n")
    command = "sed -i s/$/$SIDE/ state.db; date +%N > out.txt; cat notes.txt"
    interrupted({"command": command}, configs=SIDES, ignore_changes=["notes.*"])
    write("notes.txt", "new\n")
    monkeypatch.setenv("UNRELATED", "1")
    assert "input_changed" not in codes(kerncost.resume_run().findings)


def test_an_edit_during_a_run_gets_a_warning():
    write("bench.sh", "echo score: 100\n")

    def edit(progress):
        if progress.round == 3:
            write("bench.sh", "echo score: 120\n")

    plan = make_plan({"name": "bench", "command": "sh bench.sh", "metrics": SCORE}, rounds=5)
    (warning,) = (
        warning for warning in kerncost.run_plan(plan, on_progress=edit).findings.warnings if "bench.sh" in warning.text
    )
    assert warning.code == "input_changed"
    assert "changed in round 3" in warning.message


def test_a_run_without_a_record_of_its_inputs_goes_on_and_says_so():
    write("bench.sh", "true\n")
    interrupted({"command": "sh bench.sh"})
    with closing(sqlite3.connect("store.sqlite")) as store, store:
        store.execute("UPDATE targets SET state = json_remove(state, '$.inputs')")
    assert "inputs_unchecked" in codes(kerncost.resume_run().findings)


def test_no_digest_of_a_secret_is_stored(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    monkeypatch.setenv("DATABASE", "postgresql://me:hunter2@localhost/db")
    monkeypatch.setenv("SIZE", "1")
    result = run({"name": "w", "command": ": $API_TOKEN $DATABASE $SIZE"})
    assert list(json.loads(result.run.machines["local"].state["inputs"])["the workload w"]) == ["$SIZE"]


@pytest.mark.parametrize(
    ("text", "read", "written"),
    [
        ("sh a.sh > out 2>&1", "a.sh", "out"),
        ('echo >> "$D"/count; cat $D/data', "/d/data", "/d/count"),
        ("cc -Wl,--script=/x/a.ld -o prog main.c", "/x/a.ld", "prog"),
        ("sh -c 'cat in | tee copy'", "in", "copy"),
        ('TOP="/a b"; . "$TOP/lib.sh"; cp x y # cat z', "/a b/lib.sh", "y"),
        ("dd if=source of=sink", "source", "sink"),
    ],
)
def test_the_files_that_shell_text_names(text, read, written):
    paths = paths_in(text, {"D": "/d"})
    assert (read in paths.read, written in paths.written, written in paths.read) == (True, True, False)
    assert "z" not in paths.read
