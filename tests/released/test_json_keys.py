"""The keys of every command's JSON. Here an added key fails too, so that none gets in by accident."""

import json
import lzma
import subprocess
from pathlib import Path

import pytest
from frozen import FOLDER
from golden import promised
from slowed_programs import slowed_program
from sources import BROKEN, GitRepository, history, source_plan, work
from support import GETPPID, SCORE, SIDES, cli, cli_json, missing, need, write, write_plan

# The keys of these objects are names that a user or a machine has chosen.
NAMED_BY_OTHERS = {"about", "counts", "definitions", "groups", "moved_by_config", "moved_by_layout", "parameters"}
NAMED_BY_OTHERS |= {"per_second", "plan", "repeats", "settings", "state", "values", "cases", "params", "quick"}
# The same, but each of their values is an object of ours.
OBJECTS_BY_NAME = {"machines", "targets"}
# These lists are empty on some machines, or in some runs.
MAY_BE_EMPTY = ("warnings[]", "conditions[]", "noise[]", "variances[].sources[]", "functions[]", "counts[]")


def keys_in(value, path):
    """Each key of each object, by its path."""
    name = path.rpartition(".")[2]
    if isinstance(value, list):
        for item in value:
            yield from keys_in(item, f"{path}[]")
    elif isinstance(value, dict) and name in OBJECTS_BY_NAME:
        for item in value.values():
            yield from keys_in(item, f"{path}.*")
    elif isinstance(value, dict) and name not in NAMED_BY_OTHERS:
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys_in(item, f"{path}.{key}")


def parent(path):
    return path.rpartition(".")[0]


def assert_keys(name, documents):
    found = {path for command, document in documents.items() for path in keys_in(document, command)}
    expected = set(promised(f"json_{name}", dict.fromkeys(found, "key")))
    on_both_sides = set(map(parent, found)) & set(map(parent, expected))
    differences = {
        path for path in found ^ expected if parent(path) in on_both_sides or not parent(path).endswith(MAY_BE_EMPTY)
    }
    assert differences == set()


def test_runs():
    plan = write_plan(GETPPID, {"command": "true", "expect": "pass"}, evidence=True, rounds=3)
    documents = {"run": cli_json("run", plan, "--fail-if-worse", "1000"), "resume": cli_json("resume")}
    documents["run --dry-run"] = cli_json("run", plan, "--dry-run")
    documents |= {command: cli_json(command) for command in ("show", "list", "workloads")}
    documents |= {f"show {flag}": cli_json("show", *flag.split()) for flag in ("--trials", "--plan", "--machine")}
    documents["show --log"] = cli_json("show", "--log", "1")
    documents["status"] = cli_json("status", plan)
    documents["report"] = cli_json("report", "--out", "site")
    documents["export"] = json.loads(cli("export", "--format", "json").stdout)
    cli("export", "--format", "store", "--out", "copy.sqlite")
    documents["import STORE"] = cli_json("import", "copy.sqlite")
    assert_keys("runs", documents)


def test_files():
    rows = [
        f'"pti={pti},mds={mds}",{10 + 5 * (pti == "on") + 2 * (mds == "on") + n / 10}\n'
        for pti in ("off", "on")
        for mds in ("off", "on")
        for n in range(6)
    ]
    table = write("grid.csv", "config,seconds\n" + "".join(rows))
    steps = "".join(f"c{n},{1 + (n >= 10) + n % 3 / 100}\n" for n in range(20))
    documents = {"compare": cli_json("compare", table, "--posthoc", "tukey"), "import": cli_json("import", table)}
    documents["changes"] = cli_json("changes", write("steps.csv", f"commit,seconds\n{steps}"), "--fail-if-worse", "500")
    assert_keys("files", documents)


def test_a_bill():
    plan = write_plan({"command": "echo score: $(( 10 + ${#A} + ${#B} ))", "metrics": SCORE}, configs={})
    with Path(plan).open("a") as file:
        file.write('[attribute]\nfirst = ["env.A"]\nsecond = ["env.B"]\n')
    documents = {"attribute": cli_json("attribute", plan), "shares": cli_json("attribute", plan, "--shares")}
    assert_keys("bill", documents | {"shares --dry-run": cli_json("attribute", plan, "--shares", "--dry-run")})


def test_builds_and_histories():
    repository = history(GitRepository(), 7, {2: BROKEN, 3: work(1000), 5: work(1500)})
    first, last = repository.revisions[0], repository.revisions[-1]
    releases = [{"name": "1.0", "at": repository.revisions[1]}]
    plan = source_plan(repository, source={"releases": releases})
    documents = {"try": cli_json("try", plan, "--revision", first, "--rounds", "4")}
    documents["sweep"] = cli_json("sweep", plan, "--from", first, "--step", "1", "--fail-if-worse", "500")
    documents["changes"] = cli_json("changes")
    documents["bisect"] = cli_json("bisect", plan, "--good", first, "--bad", last)
    assert_keys("histories", documents)


def test_a_narrowing():
    workload = {"command": '[ -z "$A" ] || [ -n "$B" ] || exit 1; echo score: $((10 + C))', "metrics": SCORE}
    plan = write_plan(workload, configs={"old": {}, "new": {"env.A": "1", "env.B": "1", "env.C": "5"}})
    assert_keys("narrowing", {"narrow": cli_json("narrow", plan)})


def test_everyday_commands():
    documents = {"time": cli_json("time", "true", "--rounds", 3), "label": cli_json("label", "last", "one")}
    documents |= {"repeat": cli_json("repeat"), "delete": cli_json("delete", "one", "--yes")}
    write("frozen.sqlite", lzma.decompress((FOLDER / "0005.sqlite.xz").read_bytes()))
    (change,) = cli_json("changes", "--store", "frozen.sqlite")["changes"]
    documents["triage"] = cli_json("triage", change["id"], "--fixed", "--store", "frozen.sqlite")
    assert_keys("everyday", documents)


def test_an_explanation():
    if subprocess.run([need("perf"), "stat", "-e", "task-clock", "true"], capture_output=True).returncode:
        missing("perf is not allowed to run here")
    program = slowed_program(".", 1, 200, steps=5000)
    configs = {"old": {"env.EXTRA": "0"}, "new": {"env.EXTRA": str(program.extra)}}
    cli("run", write_plan({"name": "work", "command": [str(program.path)]}, configs=configs, rounds=3))
    assert_keys("explanation", {"explain": cli_json("explain", "--budget", "5s")})


def test_a_frozen_store():
    write("store.sqlite", lzma.decompress((FOLDER / "0004.sqlite.xz").read_bytes()))
    runs = cli_json("list")["runs"]
    statuses = (3, 0, 3, 0, 0, 0)
    shown = {
        f"show {number}": cli_json("show", run["id"], status=status)
        for number, (run, status) in enumerate(zip(runs, statuses, strict=True))
    }
    assert_keys("frozen_store", shown)


def test_machines(machine):
    setting = {"flag": {"set": "true", "check": "echo on", "undo": "true"}}
    configs = {"a": {}, "b": {"custom.flag": "on"}}
    plan = write_plan(GETPPID, configs=configs, custom=setting, target=machine | {"allow": ["runtime"]})
    cli("enroll", plan)
    documents = {"rehearse": cli_json("rehearse", plan), "restore": cli_json("restore", plan)}
    several = write_plan(GETPPID, targets={"here": {}, "there": machine}, name="several.toml")
    documents["status of several"] = cli_json("status", several)
    assert_keys("machines", documents)


@pytest.mark.usefixtures("postgres")
def test_the_queue():
    plan = write_plan({"command": "true"}, configs=SIDES, targets={"lab1": {}})
    assert_keys("queue", {"submit": cli_json("submit", plan), "queue": cli_json("queue")})
