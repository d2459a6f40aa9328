"""What the programs that kerncost starts are given."""

import ast
import os
import resource
import subprocess
from pathlib import Path

from sources import GitRepository, history, source_plan
from support import GETPPID, KERNCOST, ROOT, cli, need, run, write


def test_every_child_process_gets_an_environment_of_our_choosing():
    calls = [
        (f"{path.name}:{node.lineno}", node)
        for path in (ROOT / "src/kerncost").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("subprocess.run", "subprocess.Popen")
    ]
    assert len(calls) > 5
    assert [place for place, call in calls if "env" not in [keyword.arg for keyword in call.keywords]] == []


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

    done = subprocess.run([*KERNCOST, "report", "--out", "site"], preexec_fn=limit, capture_output=True, text=True)
    assert (done.returncode, "ulimit -v" in done.stderr) == (2, True)
