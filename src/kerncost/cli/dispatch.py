"""The table of commands, and the one place that imports a command's code when it is needed.

NumPy, SQLAlchemy and pydantic take many times longer to import than --help or a Tab may take. So there are two steps:
naming a command imports its declaration from `commands/`, and running it imports its work from `actions/`.
"""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple

import click

from kerncost.errors import StoreError

_LAB_PACKAGES = ("croniter", "procrastinate", "psycopg", "psycopg_pool")


class CommandEntry(NamedTuple):
    """A command's name, the module of `commands/` that declares it as NAME_command, and its line in --help."""

    name: str
    module: str
    summary: str


COMMANDS_BY_HEADING = {
    "Prepare": [
        CommandEntry("status", "getting_started", "Show a machine's mitigations and sources of noise."),
        CommandEntry("workloads", "getting_started", "List the built-in probes and benchmarks."),
        CommandEntry("init", "getting_started", "Write an example plan for you to edit."),
        CommandEntry("completion", "getting_started", "Print the script for Tab completion in a shell."),
    ],
    "Measure": [
        CommandEntry("run", "measuring", "Measure what mitigations or a plan's settings cost."),
        CommandEntry("time", "timing", "Time commands, and compare them with each other."),
        CommandEntry("attribute", "measuring", "Measure what each active mitigation costs by itself."),
        CommandEntry("try", "measuring", "Measure what a patch or an uncommitted change costs."),
        CommandEntry("resume", "measuring", "Continue an interrupted run, sweep or bisection."),
        CommandEntry("repeat", "measuring", "Run the plan of a stored run again."),
    ],
    "Decide": [
        CommandEntry("advise", "deciding", "Find the boot line for a threat model, and its gain."),
        CommandEntry("forecast", "deciding", "Forecast what mitigations cost a running service."),
    ],
    "Find the cause": [
        CommandEntry("narrow", "narrowing", "Find which of many options or flags carry a cost."),
        CommandEntry("explain", "explaining", "Find the functions and the counts behind a change."),
    ],
    "Read results": [
        CommandEntry("list", "stored_runs", "List the stored runs."),
        CommandEntry("show", "stored_runs", "Show a run's result, trials, logs, plan or machine."),
        CommandEntry("report", "stored_runs", "Write results as a web site or a single HTML page."),
        CommandEntry("label", "housekeeping", "Give a run a name that works in place of its id."),
        CommandEntry("delete", "housekeeping", "Delete runs from the store."),
    ],
    "Work with other tools": [
        CommandEntry("compare", "files", "Compare results from files or from stored runs."),
        CommandEntry("import", "files", "Store results from files or from another store."),
        CommandEntry("export", "files", "Write a run's values or result for other tools."),
        CommandEntry("ministat", "ministat", "Compare files of numbers as FreeBSD's ministat does."),
    ],
    "Follow a source tree's history": [
        CommandEntry("sweep", "history", "Measure a range of revisions, and find the changes."),
        CommandEntry("changes", "history", "Find the changes in stored sweeps or in a table."),
        CommandEntry("bisect", "history", "Find the commit that made a workload slower or faster."),
        CommandEntry("triage", "housekeeping", "Mark a change as expected, known or fixed."),
    ],
    "Manage test machines": [
        CommandEntry("enroll", "machines", "Let plans change a machine's settings and reboot it."),
        CommandEntry("rehearse", "machines", "Try each step of a run, with no mitigation switched off."),
        CommandEntry("restore", "machines", "Put a machine back as it was before a run."),
    ],
    "Share machines through a queue": [
        CommandEntry("submit", "queue", "Add a plan to the queue."),
        CommandEntry("queue", "queue", "List, cancel and retry the queue's jobs."),
        CommandEntry("worker", "queue", "Run the queue's jobs and the nightly schedules."),
    ],
}


class LazyCommands(Mapping[str, click.Command]):
    """The commands by name. Looking one up imports the module that declares it."""

    def __init__(self) -> None:
        self._entries = {entry.name: entry for entries in COMMANDS_BY_HEADING.values() for entry in entries}

    def __getitem__(self, name: str) -> click.Command:
        entry = self._entries[name]
        command: click.Command = getattr(import_module(f"kerncost.cli.commands.{entry.module}"), f"{name}_command")
        command.short_help = entry.summary
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def run_action(action: str, /, **arguments: Any) -> None:
    """Imports and calls a function of `actions/`, named as "module.function". Exits with the status that it returns."""
    module_name, function_name = action.split(".")
    try:
        module = import_module(f"kerncost.cli.actions.{module_name}")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _LAB_PACKAGES:
            raise
        raise StoreError(
            "the queue needs PostgreSQL and kerncost's extra `lab`. "
            "To install the extra, run this in kerncost's folder: pip install '.[lab]'"
        ) from None
    if status := getattr(module, function_name)(**arguments):
        raise SystemExit(status)
