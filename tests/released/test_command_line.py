"""The commands, flags and exit statuses that scripts rely on."""

import click
import pytest
from golden import assert_kept
from support import SCORE, SIDES, cli, write, write_plan

from kerncost.cli import main


def flags_of(command):
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            continue
        takes = "nothing" if parameter.is_flag else "a value, repeatedly" if parameter.multiple else "a value"
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield flag, takes
            for choice in getattr(parameter.type, "choices", ()):
                yield f"{flag} {choice}", "nothing"


def test_commands_and_flags():
    context = click.Context(main)
    found = dict(flags_of(main))
    for name in main.list_commands(context):
        command = main.get_command(context, name)
        arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
        found[name] = [{"required": argument.required, "count": argument.nargs} for argument in arguments]
        found |= {f"{name} {flag}": takes for flag, takes in flags_of(command)}
    assert_kept("command_line", found)


@pytest.fixture
def _inputs():
    write("old.txt", "10.0\n10.1\n9.9\n10.0\n")
    write("new.txt", "12.0\n12.1\n11.9\n12.0\n")
    write("steps.csv", "commit,seconds\n" + "".join(f"c{n},{1 + (n >= 10) + n % 3 / 100}\n" for n in range(20)))
    write("mistake.toml", "workload = 3\n")
    score = {"command": '[ "$SIDE" = a ] && echo score: 10 || echo score: 20', "metrics": SCORE}
    write_plan(score, configs=SIDES, name="slower.toml")
    write_plan({"command": '[ "$SIDE" = a ]'}, configs=SIDES, name="failing.toml")
    write_plan({"command": "no-such-program"}, name="lacking.toml")


@pytest.mark.usefixtures("_inputs")
@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--help", 0),
        ("no-such-command", 2),
        ("compare old.txt new.txt", 0),
        ("compare old.txt new.txt --better lower --fail-if-worse 5", 1),
        ("compare old.txt new.txt --better lower --fail-if-worse 50", 0),
        ("compare old.txt new.txt --better lower --fail-if-worse 20", 0),
        ("compare old.txt new.txt --better lower --require-within 20", 1),
        ("compare old.txt absent.txt", 2),
        ("changes steps.csv", 0),
        ("changes steps.csv --better lower --fail-if-worse 5", 1),
        ("ministat old.txt new.txt", 0),
        ("ministat absent.txt", 2),
        ("show", 2),
        ("list", 0),
        ("run mistake.toml", 2),
        ("run slower.toml", 0),
        ("run slower.toml --fail-if-worse 5", 1),
        ("run slower.toml --dry-run", 0),
        ("run failing.toml", 3),
        ("run lacking.toml --dry-run", 3),
        ("sweep slower.toml", 2),
        ("queue", 2),
    ],
)
def test_exit_statuses(line, status):
    cli(*line.split(), status=status)
