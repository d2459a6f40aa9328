"""The plan of `kerncost time`, in which each command is a config."""

import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kerncost.errors import InputError
from kerncost.formats.text import printable
from kerncost.plan.load import with_overrides
from kerncost.plan.resolve import Plan, resolve
from kerncost.workloads.commands import CommandLine

_BUDGET = "10s"
_LONGEST_NAME = 50
# What only a shell understands, outside of quotes.
_SHELL_OPERATORS = set("|&;<>()")


@dataclass(frozen=True, kw_only=True)
class TimingRequest:
    """The commands to time, and how. The fields are the options of `kerncost time`."""

    commands: Sequence[str]
    names: Sequence[str] = ()
    # One for all commands, or one for each.
    prepare: Sequence[str] = ()
    warmup: int = 1
    scan: str | None = None
    no_shell: bool = False
    ignore_failure: bool = False
    timeout: str | None = None


def _parse_scan(request: TimingRequest) -> tuple[str, list[str]]:
    """Returns the name and the values of --scan; without it, no name and one empty value."""
    if request.scan is None:
        return "", [""]
    name, _, listed = request.scan.partition("=")
    values = [value.strip() for value in listed.split(",")]
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or not all(values):
        raise InputError(f"--scan: {request.scan!r} is not a name and its values, such as N=1,2,4")
    if len(set(values)) < len(values):
        raise InputError("--scan: a value is listed twice")
    if not any(f"{{{name}}}" in line for line in (*request.commands, *request.prepare)):
        raise InputError(f"--scan: no command has {{{name}}}, which stands for each of the values")
    return name, values


def _words_of(command: str) -> list[str]:
    """Returns a command's words, for running it without a shell."""
    lexer = shlex.shlex(command, punctuation_chars=True)
    try:
        operators = [word for word in lexer if set(word) <= _SHELL_OPERATORS]
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"--no-shell: {command!r} cannot be split into words: {str(error).lower()}") from None
    if operators:
        raise InputError(f"--no-shell: the {operators[0]} in {command!r} takes a shell")
    return words


def _config_names(request: TimingRequest) -> list[str]:
    """Returns a name for each command: the one given, or else its text. A repeated one gets a number."""
    if len(request.names) > len(request.commands):
        raise InputError(f"--name is given {len(request.names)} times, which is more often than there are commands")
    seen: Counter[str] = Counter()
    names = []
    for text in (*request.names, *request.commands[len(request.names) :]):
        name = " ".join(printable(text).split())
        seen[name] += 1
        names.append(f"{name} #{seen[name]}" if seen[name] > 1 else name)
    return names


def _lines_of(request: TimingRequest, index: int, name: str, value: str) -> dict[str, CommandLine]:
    """Returns the keys `command` and `prepare` of one command, with a value of the scan filled in."""

    def filled_in(line: str) -> str:
        return line.replace(f"{{{name}}}", value) if name else line

    command = filled_in(request.commands[index])
    if request.ignore_failure:
        command = f"( {command}\n) || :"
    lines: dict[str, CommandLine] = {"command": _words_of(command) if request.no_shell else command}
    if request.prepare:
        lines["prepare"] = filled_in(request.prepare[index % len(request.prepare)])
    return lines


def _check(request: TimingRequest) -> None:
    if not request.commands or not all(map(str.strip, (*request.commands, *request.names, *request.prepare))):
        raise InputError("a command or a name is empty")
    if len(request.prepare) not in (0, 1, len(request.commands)):
        raise InputError("give --prepare once for all commands, or once for each")
    if request.ignore_failure and request.no_shell:
        raise InputError("--ignore-failure takes a shell, so it cannot be combined with --no-shell")


def timing_plan(request: TimingRequest, overrides: Mapping[str, object]) -> Plan:
    """Returns the plan that compares the commands with the first.

    The values of a scan are the configs of a single command. Several commands are compared at each value by itself.
    """
    _check(request)
    scanned, values = _parse_scan(request)
    names = _config_names(request)
    configs: dict[str, Any]
    if scanned and len(names) == 1:
        configs = {f"{scanned}={value}": {f"env.{scanned}": value} for value in values}
        lines = {names[0]: {f"{scanned}={value}": _lines_of(request, 0, scanned, value) for value in values}}
    elif len(names) == 1:
        configs, lines = {names[0]: {}}, {names[0]: {names[0]: _lines_of(request, 0, "", "")}}
    else:
        configs = {name: {} for name in names}
        lines = {
            f"{scanned}={value}" if scanned else "command": {
                name: _lines_of(request, index, scanned, value) for index, name in enumerate(names)
            }
            for value in values
        }
    common: dict[str, Any] = {"prime": request.warmup, "discard_output": True}
    if request.timeout:
        common["timeout"] = request.timeout
    workloads = [
        {"name": name, "command": next(iter(by_config.values()))["command"], "under": by_config, **common}
        for name, by_config in lines.items()
    ]
    tables = ["means", "changes"] if len(configs) > 1 else ["means"]
    document = {
        "name": textwrap.shorten(f"time {' / '.join(names)}", _LONGEST_NAME, placeholder=" …"),
        "configs": configs,
        "workloads": workloads,
        "tables": tables,
        "stop": {"budget": _BUDGET},
    }
    return resolve(with_overrides(document, overrides), source="command line", folder=Path.cwd())
