"""Installed outside the checkout, by a user other than root."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import ROOT, need

NOBODY = 65534


@pytest.fixture(scope="module")
def home():
    """A folder with a copy of the source as a git repository, and a function that runs commands there."""
    need("git")
    as_root = os.geteuid() == 0
    with tempfile.TemporaryDirectory(prefix="kerncost-") as name:
        folder = Path(name)
        for part in ("src", "agent", "scripts"):
            shutil.copytree(ROOT / part, folder / "source" / part, ignore=shutil.ignore_patterns("bin", "__pycache__"))
        for part in ("pyproject.toml", "constraints.txt", "README.md", "LICENSE", ".gitignore"):
            shutil.copy(ROOT / part, folder / "source")
        if as_root:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], check=True)
        kept = {key: value for key, value in os.environ.items() if not key.startswith(("KERNCOST", "XDG", "PYTHON"))}
        environment = kept | {
            "HOME": name,
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "PIP_CONSTRAINT": "source/constraints.txt",
        }
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if as_root else {}

        def call(*command):
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, **user)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        call("git", "-C", "source", "init", "-q")
        call("git", "-C", "source", "add", ".")
        call("git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "x")
        call("/usr/bin/python3" if as_root else sys.executable, "-m", "venv", "venv")
        yield folder, call


@pytest.mark.parametrize("way", ["wheel", "git"])
@pytest.mark.slow
def test_kerncost_run_works(home, way):
    folder, call = home
    source = f"git+file://{folder}/source"
    if way == "wheel":
        call("venv/bin/pip", "wheel", "--no-deps", "./source")
        (source,) = folder.glob("kerncost-*-linux_*.whl")
    call("venv/bin/pip", "uninstall", "-y", "kerncost")
    call("venv/bin/pip", "install", "--no-compile", source)
    assert json.loads(call("venv/bin/kerncost", "run", "--rounds", "2", "--json"))["complete"]
    assert "sqrt" in call("venv/bin/kerncost", "run", "--rounds", "2", "-w", "sqrt")
    call("venv/bin/kerncost", "report", "last", "--out", "page.html")
    assert "<svg" in (folder / "page.html").read_text()
    assert "[[workloads]]" in call("venv/bin/kerncost", "init", "--out", "-")
    assert (folder / ".local/share/kerncost/store.sqlite").stat().st_uid != 0
