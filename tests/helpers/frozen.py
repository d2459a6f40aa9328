"""Run as a program, in an empty folder, this freezes stores of today's format into tests/data/stores."""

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
from kerncost.store.schema import REVISION
from kerncost.store.store import Store

FOLDER = ROOT / "tests/data/stores"


def contents(location):
    """All that a store holds, as JSON would have it. No finding, since a later analysis may correct those."""
    with Store(location) as store:
        campaigns, points = store.campaigns(), store.points()
        ids = [*(each.id for each in store.runs() if each.kind == "run"), *points]
        found = {
            "runs": [store.load(each, with_logs=True) for each in ids],
            "logs": [sorted(store.run_logs(each).items()) for each in ids],
            "campaigns": campaigns,
            "points": points,
            "lines": [(store.line(each.line), store.commit_details(each.history)) for each in campaigns],
        }
    return json.loads(json.dumps(found, default=lambda each: asdict(each) if is_dataclass(each) else str(each)))


def _interrupt(progress):
    if progress.round == 2:
        raise KeyboardInterrupt


def fill():
    """With one run of each kind."""
    score = {"name": "score", "command": "echo score: 1$(echo $SIDE | tr ab 05)", "metrics": SCORE}
    others = {"command": "false"}, {"name": "known bug", "command": "false", "expect": "fail"}
    run(GETPPID, score, *others, configs=SIDES, rounds=3)
    run(score, configs=SIDES, targets={"one": {}, "two": {}})
    with suppress(KeyboardInterrupt):
        kerncost.run_plan(make_plan(score, configs=SIDES), on_progress=_interrupt)
    cli("import", write("old.csv", "config,value (µs)\noff,1\noff,2\non,3\non,4\n"))
    repository = history(GitRepository(), 5, {3: work(1300)})
    plan, revisions = source_plan(repository), repository.revisions
    cli("sweep", plan, "--from", revisions[0], "--step", 2, "--rounds", 3)
    cli("bisect", plan, "--good", revisions[2], "--bad", revisions[4])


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
