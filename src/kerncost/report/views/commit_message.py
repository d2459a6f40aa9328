"""What patches cost, as a paragraph and a table that are ready for a commit message."""

import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from kerncost.analysis.analysis import Analysis
from kerncost.formats.quantities import count_of
from kerncost.model.findings import Verdict
from kerncost.model.history import short_revision
from kerncost.model.runs import Config, Run
from kerncost.model.workloads import Workload
from kerncost.report.layout import with_blank_lines
from kerncost.report.model import conclusion, diagnostics
from kerncost.report.model.changes import ChangeTableBuilder
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.tables import TableGroup
from kerncost.report.model.warnings import warnings_in_words
from kerncost.report.render.plain import PlainRenderer
from kerncost.report.wording import change_with_interval, describe_machine, join_with_and, verdict_word
from kerncost.secrecy import without_logins
from kerncost.settings import levels

_SOURCE_SETTINGS = ("revision", "patches")
# A commit message is published, so it leaves out a command or a setting that may hold a secret.
_MAY_BE_SECRET = re.compile(r"pass(w|\b)|token|secret|key\w*[= ]|authorization", re.IGNORECASE)
_LONGEST_COMMAND = 200


def _other_settings(config: Config) -> dict[str, str]:
    return {name: value for name, value in config.settings.items() if name not in _SOURCE_SETTINGS}


def _is_series(run: Run) -> bool:
    """True if the configs are those of `try --each`: numbered steps, each against the one before, and the whole."""
    steps = [config.name for config in run.configs[1:-1]]
    return (
        len(steps) > 1
        and all(name.startswith(f"{number}/{len(steps)}") for number, name in enumerate(steps, 1))
        and run.against == {step: before for before, step in pairwise(steps)}
        and run.configs[-1].settings == run.configs[-2].settings
    )


def is_about_patches(run: Run) -> bool:
    """True for a run such as `try` makes: of one change, or of one series, to the source and to nothing else."""
    if not run.builds or run.builds.is_point or not (len(run.configs) == 2 or _is_series(run)):
        return False
    first, last = run.configs[0], run.configs[-1]
    base_patches = levels.patches_in(first.settings)
    return (
        first.name == run.baseline
        and first.settings != last.settings
        and levels.patches_in(last.settings)[: len(base_patches)] == base_patches
        and all(_other_settings(config) == _other_settings(first) for config in run.configs)
    )


def _revision_of(config: Config, source: Mapping[str, Any]) -> str:
    name = config.settings.get("revision", source.get("revision", "HEAD"))
    return short_revision(source.get("pinned", {}).get("revisions", {}).get(name, name))


def _added_patches(run: Run) -> int:
    return len(levels.patches_in(run.configs[-1].settings)) - len(levels.patches_in(run.configs[0].settings))


def _count_of_patches(count: int) -> str:
    return "1 patch" if count == 1 else f"{count} patches"


def _builds_kernels(source: Mapping[str, Any]) -> bool:
    return bool(source.get("kernel") or source.get("preset"))


def _machine_in_words(state: Mapping[str, str], source: Mapping[str, Any]) -> str:
    """Returns a machine's CPU, kernel and hypervisor. A real machine's own kernel is not the one that was built."""
    is_guest = "host.cpu" in state
    if _builds_kernels(source) and not is_guest:
        state = {**state, "kernel": ""}
    text = describe_machine(state)
    return f"{text} on {state['host.cpu']}" if is_guest and state["host.cpu"] != state.get("cpu") else text


def _source_sentence(run: Run, source: Mapping[str, Any]) -> str:
    """Returns what the baseline was built from, and under which settings all configs ran."""
    base = run.configs[0]
    text = f"The baseline is {'the kernel of ' if _builds_kernels(source) else ''}{_revision_of(base, source)}"
    if own_patches := levels.patches_in(base.settings):
        text += f" plus {_count_of_patches(len(own_patches))}"
    if parts := source.get("config"):
        names = [part.rpartition("/")[2] for part in ([parts] if isinstance(parts, str) else parts)]
        text += f", configured with {join_with_and(names)}"
    settings = {f"kconfig.{name}": value for name, value in source.get("kconfig", {}).items()} | _other_settings(base)
    words = [
        name if _MAY_BE_SECRET.search(f"{name}={value}") else without_logins(f"{name}={value}")
        for name, value in settings.items()
    ]
    return f"{text}; all builds have {join_with_and(words)}." if words else f"{text}."


def _workload_in_words(workload: Workload) -> str:
    """Returns a workload's name, with the user's command or a probe's parameters."""
    definition = workload.definition
    command = definition.get("command")
    if isinstance(command, list):
        command = shlex.join(command)
    if command and command != workload.name and len(command) <= _LONGEST_COMMAND and not _MAY_BE_SECRET.search(command):
        return f"{workload.name} (`{without_logins(command)}`)"
    # Of a probe, with its defaults; of a benchmark, those that the plan gives.
    parameters = ", ".join(f"{name}={value}" for name, value in definition.get("params", {}).items())
    return f"{workload.name} ({parameters})" if parameters and not _MAY_BE_SECRET.search(parameters) else workload.name


def _setup_sentences(run: Run) -> list[str]:
    source = run.plan["source"]
    machines = [_machine_in_words(machine.state, source) for machine in run.machines.values()]
    workloads = [_workload_in_words(workload) for workload in run.workloads]
    size = ", at the quick size" if run.plan.get("size") == "quick" else ""
    return [
        f"Measured with kerncost {run.version} on {'; and on '.join(machines)}.",
        _source_sentence(run, source),
        f"The {'workloads were' if workloads[1:] else 'workload was'} {join_with_and(workloads)}{size}, "
        f"in {count_of(len(run.rounds), 'interleaved round')}.",
    ]


def _change_name(run: Run) -> str:
    """Returns what the whole change is called in a sentence, such as "this patch"."""
    source, patches = run.plan["source"], _added_patches(run)
    if run.against:
        return "the whole series"
    if (revision := _revision_of(run.configs[-1], source)) != _revision_of(run.configs[0], source):
        return f"{revision} plus {_count_of_patches(patches)}" if patches else revision
    return "this patch" if patches == 1 else f"these {patches} patches"


def _outcome_sentence(analysis: Analysis, run: Run) -> str:
    """Returns the whole change's effect on one measurement, or the count of its verdicts on several."""
    labels = ResultLabels(analysis.dataset)
    comparisons = [
        comparison
        for comparison in analysis.findings.comparisons
        if comparison.primary and comparison.config == run.configs[-1].name
    ]
    if not comparisons:
        return ""
    if len(comparisons) > 1:
        verdicts = conclusion.count_words(map(verdict_word, comparisons))
        return f"With {_change_name(run)}, of {len(comparisons)} results {verdicts}."
    (comparison,) = comparisons
    name = labels.measurement_of(comparison)
    if comparison.verdict is None:
        return f"With {_change_name(run)}, {name} could not be measured."
    outcome = (
        "may or may not change" if comparison.verdict is Verdict.INCONCLUSIVE else f"is {verdict_word(comparison)}"
    )
    return f"With {_change_name(run)}, {name} {outcome}: {change_with_interval(comparison)}."


def _change_tables(analysis: Analysis, run: Run, *, details: bool) -> TableGroup:
    builder = ChangeTableBuilder(analysis, details=details, both_means=True)
    if run.against:
        # The subjects would leave no room for the figures, so they are listed apart.
        numbers = {config.name: config.name.partition(" ")[0] for config in run.configs} | {run.configs[-1].name: "all"}
        group = builder.by_measurement("before and after each patch", numbers)
    elif len(run.machines) > 1:
        group = builder.by_config(with_geometric_mean=False)
    else:
        group = builder.for_config(run.configs[-1].name, f"Before and after {_change_name(run)}")
    tables = [replace(table, header=["", "before", "after", *table.header[3:]]) for table in group.tables]
    return replace(group, tables=tables)


def _plan_file(run: Run) -> str:
    """Returns the name of the plan's file. A run is named after that, unless the plan has a name of its own."""
    with suppress(tomllib.TOMLDecodeError):
        if run.plan_text and "name" not in tomllib.loads(run.plan_text):
            return f"{run.name}.toml"
    return "PLAN"


def _try_command(run: Run, revisions: str) -> list[str]:
    """Returns the parts of the command that repeats a run: its start, and each option with its value."""
    stop = run.plan.get("stop", {})
    parts = [shlex.join(["kerncost", "try", _plan_file(run)]), shlex.join(["--revision", revisions])]
    if run.against:
        parts.append("--each")
    if run.plan.get("size") == "quick":
        parts.append("--quick")
    if "margin" in run.plan:
        parts.append(shlex.join(["--margin", run.plan["margin"]]))
    if stop.get("rounds") or run.rounds:
        parts.append(f"--rounds {stop.get('rounds') or len(run.rounds)}")
    return parts


def _repeat_lines(run: Run, renderer: PlainRenderer) -> list[str]:
    """Returns how a reader repeats the run, who has the commits and not the files or the store."""
    base, tip = (_revision_of(config, run.plan["source"]) for config in (run.configs[0], run.configs[-1]))
    how = "To repeat it"
    if patches := _added_patches(run):
        how += f", commit {'the patch' if patches == 1 else 'the patches'} on top of {tip} and run"
        tip = "HEAD"
    return [
        *renderer.paragraph(f"{how}:"),
        "",
        *renderer.command(_try_command(run, f"{base}..{tip}")),
        "",
        *renderer.paragraph(f"The author's `kerncost show {run.short_id} --plan` prints the whole plan."),
    ]


def _warning_lines(warnings: Sequence[str], renderer: PlainRenderer) -> list[str]:
    return [line for text in warnings for line in renderer.paragraph(f"Warning: {text}.")]


def commit_message_lines(analysis: Analysis, run: Run, *, details: bool = False) -> list[str]:
    """Returns the change with its interval, where and on what it was measured, its warnings, and how to repeat it."""
    renderer = PlainRenderer()
    sentences = [_outcome_sentence(analysis, run), *conclusion.pass_fail_summary(analysis.dataset.tallies)]
    if not analysis.findings.complete:
        sentences.insert(0, "This result is incomplete.")
    blocks = [
        renderer.paragraph(" ".join(filter(None, [*sentences, *_setup_sentences(run)]))),
        renderer.list_items([config.name for config in run.configs[1:-1]]),
        renderer.tables(_change_tables(analysis, run, details=details)),
    ]
    if any(tally.is_test for tally in analysis.dataset.tallies):
        blocks.append(renderer.tables(diagnostics.status_tables(analysis)))
    blocks += [
        _warning_lines(warnings_in_words(analysis.findings, details=details), renderer),
        _repeat_lines(run, renderer),
    ]
    return with_blank_lines(blocks)
