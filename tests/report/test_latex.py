"""Results as LaTeX, compiled by pdflatex."""

import csv
from itertools import product
from pathlib import Path

from sources import WORKLOAD, GitRepository, history, source_plan, work
from support import GETPPID, SCORE, cli, write_plan
from typesetting import typeset

from kerncost.model.choices import TABLES

NAMES = ["a_1&b", "50%", r"\input{x}$#~^", "[2pt]*<é>--|"]


def latex(*arguments, **keys):
    return cli(*arguments, "--latex", **keys).stdout


def test_every_table_compiles_with_any_names():
    header = ["target", "workload", "config", "seconds"]
    rows = [
        [machine, name, f"a_1={first},n={second}", 10 + place + 2 * first + 3 * second + repeat / 10]
        for (place, name), machine in product(enumerate(NAMES), ("m_1", "m#2"))
        for first, second, repeat in product((1, 2), (1, 2), range(4))
    ]
    with Path("table.csv").open("w") as file:
        csv.writer(file).writerows([header, *rows])
    outputs = {name: latex("compare", "table.csv", "--table", name) for name in TABLES if name != "all"}
    configs = {NAMES[0]: {"env.A": "1"}, NAMES[1]: {"env.A": "22"}}
    scored = {"name": NAMES[2], "command": "echo score: $((10 + ${#A} + ${#B}))", "metrics": SCORE}
    test = {"name": NAMES[3], "command": "true", "expect": "pass"}
    cli("run", write_plan(GETPPID, scored, test, configs=configs, evidence=True, rounds=3))
    outputs |= {name: latex("show", "--table", name) for name in ("evidence", "status", "method")}
    with Path(write_plan(scored, configs={}, rounds=3)).open("a") as file:
        file.write(f'[attribute]\n"{NAMES[0]}" = ["env.A"]\n"{NAMES[1]}" = ["env.B"]\n')
    outputs["bill"] = latex("attribute", "plan.toml", "--table", "bill")
    without_table = {name for name, output in outputs.items() if r"\toprule" not in output}
    # The first is in the next test, and the second in tests/analysis/test_kernels.py.
    assert without_table == {"variance", "kernels", "ministat", "method"}
    text = typeset(*outputs.values(), latex("show", "--details"), latex("list"))
    # In TeX's default fonts, an underscore is a line that has no text.
    assert "a1&b" in text
    assert "50%" in text
    assert r"\input{x}$#" in text


def test_the_tables_of_builds_and_histories_compile():
    repository = history(GitRepository(), 3, {})
    repository.commit(work(1500), " ".join(NAMES))
    plan = source_plan(repository, WORKLOAD | {"name": NAMES[0]})
    first = repository.revisions[0]
    outputs = [
        latex("try", plan, "--revision", first, "--rounds", 4, "--table", "variance"),
        latex("sweep", plan, "--from", first, "--step", 1, "--rounds", 3),
        latex("bisect", plan, "--good", first),
    ]
    assert all(r"\toprule" in output for output in outputs)
    assert "a1&b50%" in typeset(*outputs)


def test_the_method_names_the_machine_the_rounds_and_the_confidence():
    result = cli("run", write_plan(GETPPID, rounds=3), "--table", "method", "--plain").stdout
    text = " ".join(result.split())
    for part in ("3 rounds", "95%", "kerncost 0.", "Linux"):
        assert part in text
