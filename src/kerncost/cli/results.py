"""Prints a result, and turns it into an exit status."""

from collections.abc import Sequence
from dataclasses import dataclass

import click

from kerncost.analysis.verdicts import not_surely_within, surely_worse
from kerncost.api import Analysed, Bisected, Changes, Result
from kerncost.cli import console
from kerncost.cli.console import Exit
from kerncost.errors import InputError
from kerncost.formats.text import printable
from kerncost.model import Findings
from kerncost.report import history
from kerncost.report.comparisons import warnings_in_words
from kerncost.report.layout import paragraph
from kerncost.report.results import result_lines
from kerncost.report.styles import Style
from kerncost.report.wording import verdict_in_words


@dataclass(frozen=True)
class View:
    as_json: bool = False
    markdown: bool = False
    plain: bool = False
    tables: Sequence[str] = ()
    details: bool = False
    fail_if_worse: float | None = None
    require_within: float | None = None

    def __post_init__(self) -> None:
        if self.as_json + self.markdown + self.plain > 1:
            raise click.UsageError("give only one of --json, --markdown and --plain.")

    @property
    def style(self) -> Style:
        return "markdown" if self.markdown else "plain" if self.plain else "terminal"

    @property
    def has_gate(self) -> bool:
        return self.fail_if_worse is not None or self.require_within is not None


def _check_gates_can_judge(findings: Findings) -> None:
    """A gate that could never trip would pass everything."""
    primary = [each for each in findings.comparisons if each.primary]
    if not primary:
        raise InputError("a gate needs two configs to compare")
    if undirected := next((each for each in primary if each.mean and not each.better), None):
        raise InputError(
            f"a gate must know which way is worse for {undirected.workload}. Give --better lower or higher."
        )


def _gates_trip(findings: Findings, view: View) -> bool:
    gates = (
        ("--fail-if-worse", view.fail_if_worse, surely_worse),
        ("--require-within", view.require_within, not_surely_within),
    )
    has_targets = len({each.target for each in findings.comparisons}) > 1
    tripped = [
        printable(
            f"{flag} {percent:g}%: {each.workload} under {each.config}{f' on {each.target}' * has_targets}: "
            + verdict_in_words(each)
        )
        for flag, percent, offenders in gates
        if percent is not None
        for each in offenders(findings.comparisons, percent)
    ]
    console.tell(*tripped)
    return bool(tripped)


def _warn(text: str) -> None:
    console.tell(" ".join(printable(f"warning: {text}").split()))


def warn(findings: Findings, *, details: bool = False) -> None:
    for text in warnings_in_words(findings, details=details):
        _warn(text)


def _history_lines(result: Changes | Bisected, details: bool) -> list[str]:
    width = console.width()
    lines = paragraph(history.heading(result.campaign), width) if result.campaign else []
    if isinstance(result, Bisected):
        return lines + history.blame_lines(result, width, details=details)
    for track in result.series:
        lines += [""] * bool(lines) + history.track_lines(track, width, details=details)
    return lines


def _changes_trip(result: Changes, percent: float) -> bool:
    if undirected := next((track for track in result.series if not track.metric.better), None):
        raise InputError(
            f"a gate must know which way is worse for {undirected.workload}. Give --better lower or higher."
        )
    worse = [each for each in result.changes if each.loss_percent is not None and each.loss_percent > percent]
    console.tell(*(printable(f"--fail-if-worse {percent:g}%: {each.workload} at {each.revision}") for each in worse))
    return bool(worse)


def _present_history(result: Changes | Bisected, view: View) -> Exit:
    if view.style != "terminal" or view.tables or view.require_within is not None:
        raise click.UsageError("a sweep or a bisection has only --json and --details; its runs have the rest.")
    if view.has_gate and isinstance(result, Bisected):
        raise click.UsageError("a bisection has no gate.")
    tripped = (
        isinstance(result, Changes) and view.fail_if_worse is not None and _changes_trip(result, view.fail_if_worse)
    )
    if view.as_json:
        console.show_json(result.to_json())
    else:
        console.show(_history_lines(result, view.details))
    for caveat in result.warnings:
        _warn(caveat.text)
    if (campaign := result.campaign) and not campaign.is_done:
        console.tell(*[f"For the same budget again: kerncost resume {campaign.id[:8]}"] * bool(campaign.outcome))
        return Exit.INCOMPLETE
    if isinstance(result, Bisected) and result.status == "ends_fail":
        return Exit.INCOMPLETE
    return Exit.GATE if tripped else Exit.DONE


def present(result: Analysed | Changes | Bisected, view: View, footer: Sequence[str] = ()) -> Exit:
    if not isinstance(result, Analysed):
        return _present_history(result, view)
    findings = result.findings
    if view.has_gate:
        _check_gates_can_judge(findings)
    footer = footer if any(each.mean for each in findings.comparisons) else ()
    measured = isinstance(result, Result) and not result.run.imported
    if view.as_json:
        console.show_json(result.to_json())
    else:
        console.show(
            result_lines(
                result.analysis,
                result.run,
                style=view.style,
                width=console.width(),
                wanted=view.tables,
                details=view.details,
                measured=measured,
            )
        )
    if view.as_json or view.style != "terminal":
        console.tell(*footer)
    else:
        console.show(footer)
    if view.style == "terminal":
        warn(findings, details=view.details)
    if isinstance(result, Result) and measured:
        failed = [number for number, trial in enumerate(result.trials, 1) if trial.status.failed]
        if failed:
            console.tell(f"The log of the last failed trial: kerncost show {result.run.short_id} --log {failed[-1]}")
    tripped = _gates_trip(findings, view)
    return Exit.INCOMPLETE if not findings.complete else Exit.GATE if tripped else Exit.DONE
