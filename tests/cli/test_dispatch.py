"""Commands are imported only when they are needed."""

import re
import subprocess
import sys
from importlib import import_module

import pytest
from support import ROOT, cli

from kerncost.cli import main

HEAVY_MODULES = {"numpy", "scipy", "sqlalchemy", "pydantic", "rich", "kerncost.cli.actions"}


def test_declaring_the_commands_imports_nothing_heavy():
    script = "import sys; from kerncost.cli import main; list(main.commands.values()); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "kerncost.cli.commands.queue" in modules
    assert not modules & HEAVY_MODULES


def test_help_lists_every_command_under_the_name_that_it_declares():
    listed = re.findall(r"(?m)^  ([a-z]+)  ", cli("--help").stdout)
    assert listed == [command.name for command in main.commands.values()]


def test_every_action_that_a_command_names_exists():
    declarations = "".join(path.read_text() for path in (ROOT / "src/kerncost/cli/commands").glob("*.py"))
    actions = re.findall(r'run_action\(\s*"(\w+)\.(\w+)"', declarations)
    assert len(actions) >= len(main.commands)
    for module, function in actions:
        assert callable(getattr(import_module(f"kerncost.cli.actions.{module}"), function))


@pytest.mark.parametrize("command", ["queue", "worker"])
def test_the_queue_says_how_to_install_its_missing_packages(command):
    script = "import sys; sys.modules['procrastinate'] = None; from kerncost.cli import main; main()"
    process = subprocess.run([sys.executable, "-c", script, command], capture_output=True, text=True)
    assert process.returncode == 2
    assert "pip install '.[lab]'" in process.stderr
