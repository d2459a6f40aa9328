"""The commands in the manual and the templates exist, and those that need no other machine work."""

import os
import re
import shlex
import subprocess
from itertools import groupby
from pathlib import Path

import click
import pytest
from sources import GitRepository, source_plan
from support import GETPPID, ROOT, SCORE, cli, long_table, need, write, write_plan

import kerncost
from kerncost.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEMPLATES = sorted((ROOT / "src/kerncost/plan/templates").iterdir())
# These take servers, guests, a Linux tree, root or a worker.
ONLY_PARSED = re.compile(r"-w pgbench|^\w+ ([qs]|server)\.toml|^enroll|^worker|--wait|--unit|\./app")
SHORTER = {"run": ["--rounds", "2", "--seed", "1"], "try": ["--rounds", "3"], "sweep": ["--rounds", "2"]}
SHORTER["time"] = ["--rounds", "2"]
GO = "".join(f"BenchmarkSum-8 100 {value} ns/op\n" for value in (10, 11, 13))


def blocks(page):
    return "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))


def commands(script):
    """The words of each simple command, without redirections."""
    for line in script.replace("\\\n", "").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = list(lexer)
        words = [word for at, word in enumerate(words) if ">" not in words[max(at - 1, 0) : at + 1]]
        groups = groupby(words, lambda word: set(word) <= set("|&;()"))
        yield from (list(group) for is_operator, group in groups if not is_operator)


def calls(script):
    return [words[1:] for words in commands(script) if Path(words[0]).name == "kerncost"]


def parse(arguments):
    command, context = main, None
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        context = click.Context(command, context)
        _, command, arguments = command.resolve_command(context, arguments)
    command.make_context(command.name, list(arguments), context)


@pytest.mark.parametrize("line", ["rnu", "run --round 2", "queue cancel", "export --format xml", "bisect plan.toml"])
def test_a_wrong_command_is_noticed(line):
    (arguments,) = calls(f"id=$(kerncost {line} | cat > file)  # kerncost list")
    with pytest.raises(click.UsageError):
        parse(arguments)


def test_the_blocks_parse():
    for page in PAGES:
        subprocess.run([need("bash"), "-n"], input=blocks(page), text=True, check=True)
        for arguments in calls(blocks(page)):
            parse(arguments)
        for target in (words[1] for words in commands(blocks(page)) if words[0] == "make"):
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()


def test_commands_in_prose_and_in_templates_have_their_flags():
    """They are often partial, so click cannot parse them."""
    found = [(page, text) for page in PAGES for text in re.findall(r"`kerncost ([a-z][^`]*)`", page.read_text())]
    found += [
        (file, text) for file in TEMPLATES for text in re.findall(r"(?:#  +|`|: )kerncost ([^`\n]+)", file.read_text())
    ]
    assert len(found) > 50
    for file, text in found:
        name, *words = text.split("  ")[0].split(" -- ")[0].split()
        assert name in main.commands, f"{file.name}: {text}"
        command = main.commands[name]
        if isinstance(command, click.Group) and words and words[0].isalpha():
            command = command.commands[words[0]]
        flags = {flag for parameter in command.params for flag in parameter.opts} | {"--help"}
        assert {word for word in words if re.match(r"--?[a-z]", word)} <= flags, f"{file.name}: {text}"


def a_source():
    """Its score rises by a fifth between v6.1 and v6.2. It has a branch, two patches and an uncommitted change."""
    repository = GitRepository()
    for number, score in enumerate((100, 100, 120, 120)):
        repository.commit({"score": f"score: {score}\n", "a": "a\n", "b": "b\n"}, f"Step {number}")
    for name, revision in {"tags/v6.1": 0, "tags/v6.2": 3, "heads/topic": 1, "remotes/origin/main": 2}.items():
        repository.git("update-ref", f"refs/{name}", repository.revisions[revision])
    for name in "ab":
        write(repository.path / name, "changed\n")
        write(f"{name}.diff", repository.git("diff", name))
        write(f"outgoing/{name}.patch", repository.git("diff", name))
    workload, recipe = {"command": "cat score", "metrics": SCORE}, dict.fromkeys(["relink", "symbols", "outputs"])
    for name, more in {"plan.toml": {}, "ci.toml": {"revision": "origin/main"}}.items():
        source_plan(repository, workload, name=name, source=recipe | {"build": "true"} | more, configs={"base": {}})


@pytest.fixture
def stand_ins(page, request, scratch, monkeypatch):
    """Makes the files that the page speaks of. Gives the words to replace."""
    # Whatever a page comes to say, its example hosts are not contacted.
    Path(write("bin/ssh", "#!/bin/sh\nexit 255\n")).chmod(0o755)
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(scratch))
    write("Makefile", "all clean:\n\t@:\n")
    write("old.txt", GO)
    write("file", GO)
    for number, name in enumerate(["before", "after", "a1", "a2", "b1"]):
        write(f"{name}.txt", f"{10 + number}\n{11 + number}\n{13 + number}\n")
    long_table({"off": [10, 11, 13], "on": [20, 21, 23]}, "results.csv")
    for plan, name in re.findall(r"```toml\n(# (\w+\.toml)\n.*?)```", page.read_text(), re.DOTALL):
        write(name, plan)
    if page.name in ("source.md", "history.md", "lab.md"):
        a_source()
    else:
        write_plan(GETPPID)
    if page.name == "lab.md":
        kerncost.import_files("results.csv", store=scratch / ".local/share/kerncost/store.sqlite")
        request.getfixturevalue("postgres")
        write_plan(GETPPID)
    first = kerncost.import_files("before.txt")
    kerncost.import_files("after.txt")
    return {"07230442": first.run.id, "$run": "last"}


@pytest.mark.parametrize("page", [page for page in PAGES if calls(blocks(page))], ids=lambda page: page.name)
def test_a_pages_commands_run(page, stand_ins):
    for arguments in calls(blocks(page)):
        if not ONLY_PARSED.search(" ".join(arguments)):
            name, *rest = (os.path.expanduser(stand_ins.get(word, word)) for word in arguments)
            cli(name, *SHORTER.get(name, []), *rest, input=GO)
