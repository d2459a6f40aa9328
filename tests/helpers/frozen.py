"""Fills a store and reads it back. As a program, in an empty folder, it freezes such stores into tests/data/stores."""

import json
import lzma
import os
import sqlite3
import subprocess
from contextlib import closing, suppress
from dataclasses import asdict, is_dataclass
from pathlib import Path

from servers import Postgres
from sources import GitRepository, history, source_plan, work
from support import GETPPID, ROOT, SCORE, SIDES, cli, make_plan, run, write

import kerncost
from kerncost.store.housekeeping import read_triage
from kerncost.store.schema import REVISION
from kerncost.store.store import Store

FOLDER = ROOT / "tests/data/stores"


def contents(location):
    """Returns all that a store holds, as JSON would have it. Findings are left out, since those may be corrected."""
    with Store(location) as store:
        campaigns = store.campaigns()
        points = store.points()
        run_ids = [*(summary.id for summary in store.runs() if summary.kind == "run"), *points]
        everything = {
            "runs": [store.load(run_id, with_logs=True) for run_id in run_ids],
            "logs": [sorted(store.run_logs(run_id).items()) for run_id in run_ids],
            "campaigns": campaigns,
            "points": points,
            "labels": [summary.label for summary in store.runs()],
            "triage": read_triage(store),
            "lines": [
                (store.commit_line(campaign.line), store.commit_details(campaign.history)) for campaign in campaigns
            ],
        }
    return json.loads(
        json.dumps(everything, default=lambda value: asdict(value) if is_dataclass(value) else str(value))
    )


def _interrupt(progress):
    if progress.round == 2:
        raise KeyboardInterrupt


def fill():
    """Fills the default store with one run of every kind."""
    score = {"name": "score", "command": "echo score: 1$(echo $SIDE | tr ab 05)", "metrics": SCORE}
    others = {"command": "false"}, {"name": "known bug", "command": "false", "expect": "fail"}
    run(GETPPID, score, *others, configs=SIDES, rounds=3)
    run(score, configs=SIDES, targets={"one": {}, "two": {}})
    with suppress(KeyboardInterrupt):
        kerncost.run_plan(make_plan(score, configs=SIDES), on_progress=_interrupt)
    cli("import", write("old.csv", "config,value (µs)\noff,1\noff,2\non,3\non,4\n"))
    repository = history(GitRepository(), 5, {3: work(1300)})
    plan = source_plan(repository)
    revisions = repository.revisions
    cli("sweep", plan, "--from", revisions[0], "--step", 2, "--rounds", 3)
    cli("bisect", plan, "--good", revisions[2], "--bad", revisions[4])
    cli("label", "last", "the culprit")
    cli("triage", revisions[3], "--known", "https://bugs.example.org/1", "--note", "a note")


if __name__ == "__main__":
    os.environ["KERNCOST_STORE"] = "store.sqlite"
    fill()
    with closing(sqlite3.connect("store.sqlite")) as connection:
        connection.executescript("UPDATE targets SET state = json_set(state, '$.cmdline', 'quiet'); VACUUM")
    with Postgres() as server:
        kerncost.import_store("store.sqlite", store=(address := server.new_database()))
        dump = subprocess.run(["pg_dump", "--inserts", "--no-owner", address], check=True, capture_output=True).stdout
    files = {
        "sqlite": Path("store.sqlite").read_bytes(),
        "sql": b"".join(
            line for line in dump.splitlines(True) if not line.startswith((b"\\restrict", b"\\unrestrict"))
        ),
        "json": json.dumps(contents(None)).encode(),
    }
    for kind, content in files.items():
        with lzma.open(FOLDER / f"{REVISION}.{kind}.xz", "x") as file:
            file.write(content)
