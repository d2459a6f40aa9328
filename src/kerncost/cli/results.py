"""Prints a result, and turns it into an exit status."""

from collections.abc import Sequence
from dataclasses import dataclass

import click

from kerncost.analysis.gates import Flag, Gate, gate_on_findings, gate_on_history
from kerncost.api import Analysed, Bisected, Changes, Result
from kerncost.cli import console
from kerncost.cli.console import Exit
from kerncost.errors import InputError
from kerncost.formats.text import printable
from kerncost.model.findings import Findings
from kerncost.records import as_dict
from kerncost.report import gates as gate_report
from kerncost.report import history
from kerncost.report.comparisons import warnings_in_words
from kerncost.report.layout import paragraph
from kerncost.report.results import result_lines
from kerncost.report.styles import Style, sentence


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
    def limits(self) -> dict[Flag, float]:
        """The gates that were asked for, with their percentages."""
        given: dict[Flag, float | None] = {
            "--fail-if-worse": self.fail_if_worse,
            "--require-within": self.require_within,
        }
        return {flag: percent for flag, percent in given.items() if percent is not None}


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


def _show_json(result: Analysed | Changes | Bisected, gates: Sequence[Gate], *, with_target: bool = False) -> None:
    document = result.to_json()
    if gates:
        document |= gate_report.gate_keys(gates, with_target=with_target)
        document["warnings"] += map(as_dict, gate_report.undecided_warnings(gates, with_target=with_target))
    console.show_json(document)


def _show_gates(gates: Sequence[Gate], view: View, *, with_target: bool = False) -> None:
    """The outcomes go with the result, and their reasons to standard error."""
    if gates and not view.as_json:
        outcomes = (sentence(gate_report.outcome_line(gate), view.style, console.width()) for gate in gates)
        console.show(["", *(line for lines in outcomes for line in lines)])
    for warning in gate_report.undecided_warnings(gates, with_target=with_target):
        _warn(warning.text)
    for gate in gates:
        console.tell(*gate_report.offender_lines(gate, with_target=with_target))


def _present_history(result: Changes | Bisected, view: View) -> Exit:
    if view.style != "terminal" or view.tables or view.require_within is not None:
        raise click.UsageError("a sweep or a bisection has only --json and --details; its runs have the rest.")
    if view.limits and isinstance(result, Bisected):
        raise click.UsageError("a bisection has no gate.")
    gates = []
    if isinstance(result, Changes) and view.fail_if_worse is not None:
        gates.append(gate_on_history(result.series, result.warnings, view.fail_if_worse, complete=result.complete))
    if view.as_json:
        _show_json(result, gates)
    else:
        console.show(_history_lines(result, view.details))
    for caveat in result.warnings:
        _warn(caveat.text)
    _show_gates(gates, view)
    if (campaign := result.campaign) and not campaign.is_complete:
        if campaign.outcome and not campaign.is_done:
            console.tell(f"For the same budget again: kerncost resume {campaign.id[:8]}")
        return Exit.INCOMPLETE
    if isinstance(result, Bisected):
        return Exit.INCOMPLETE if result.status == "ends_fail" else Exit.DONE
    if gates and not any(len(track.points) > 1 for track in result.series):
        raise InputError("the gate has nothing to judge: no series has two points")
    return Exit.GATE if any(gate.offenders for gate in gates) else Exit.DONE


def present(result: Analysed | Changes | Bisected, view: View, footer: Sequence[str] = ()) -> Exit:
    if not isinstance(result, Analysed):
        return _present_history(result, view)
    findings = result.findings
    gates = [gate_on_findings(findings, flag, percent) for flag, percent in view.limits.items()]
    with_target = len({comparison.target for comparison in findings.comparisons}) > 1
    footer = footer if any(each.mean for each in findings.comparisons) else ()
    measured = isinstance(result, Result) and not result.run.imported
    if view.as_json:
        _show_json(result, gates, with_target=with_target)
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
    _show_gates(gates, view, with_target=with_target)
    if not findings.complete:
        return Exit.INCOMPLETE
    if any(gate.offenders for gate in gates):
        return Exit.GATE
    if gates and not any(comparison.primary and comparison.mean for comparison in findings.comparisons):
        raise InputError("the gate has nothing to judge: no config could be compared with the baseline")
    return Exit.DONE
