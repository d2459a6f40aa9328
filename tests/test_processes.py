"""What the programs that kerncost starts are given."""

import ast
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest
from sources import GitRepository, history, source_plan
from support import GETPPID, KERNCOST, ROOT, cli, need, run, write

STARTS_A_PROGRAM = re.compile(
    r"subprocess\.(run|Popen|call|check_call|check_output|getoutput|getstatusoutput)"
    r"|os\.(system|popen|exec\w+|spawn\w+|posix_spawnp?)|pty\.spawn|asyncio\.create_subprocess_\w+"
)


def lines_that_start_programs(code):
    """Returns the numbers of the lines that call such a function, under whatever name they import it."""
    nodes = list(ast.walk(ast.parse(code)))
    full_names = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            full_names |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            full_names |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    lines = []
    for node in nodes:
        if isinstance(node, ast.Call):
            first, dot, rest = ast.unparse(node.func).partition(".")
            if STARTS_A_PROGRAM.fullmatch(full_names.get(first, first) + dot + rest):
                lines.append(node.lineno)
    return lines


@pytest.mark.parametrize(
    "code",
    [
        "import subprocess; subprocess.run(x)",
        "import subprocess as sp; sp.check_output(x)",
        "from subprocess import Popen as start; start(x)",
        "import os; os.system(x)",
        "from os import execvp; execvp(x, y)",
    ],
)
def test_each_way_to_start_a_program_is_recognised(code):
    assert lines_that_start_programs(code) == [1]


def test_only_one_module_starts_programs():
    """That module removes the store's password from their environment."""
    package = ROOT / "src/kerncost"
    starters = [path for path in package.rglob("*.py") if lines_that_start_programs(path.read_text())]
    assert [str(path.relative_to(package)) for path in starters] == ["processes.py"]


def test_git_and_a_build_do_not_get_the_stores_password(scratch, monkeypatch):
    repo = history(GitRepository(), 2, {})
    os.chmod(write("bin/git", f'#!/bin/sh\necho "git:$PGPASSWORD" >> {scratch}/seen\nexec {need("git")} "$@"\n'), 0o755)
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    plan = source_plan(repo, source={"build": f'echo "build:$PGPASSWORD" >> {scratch}/seen; make -s'})
    cli("try", plan, "--revision", "HEAD~1", "--rounds", 1)
    assert set(Path("seen").read_text().split()) == {"git:", "build:"}


def test_a_report_under_a_small_address_space_is_refused_in_words():
    run(GETPPID)

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))

    result = subprocess.run([*KERNCOST, "report", "--out", "site"], preexec_fn=limit, capture_output=True, text=True)
    assert (result.returncode, "ulimit -v" in result.stderr) == (2, True)
