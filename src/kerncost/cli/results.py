"""Prints a result, and turns it into an exit status."""

# Evaluating the annotations would import the results of sweeps and bisections for every command.
from __future__ import annotations

from collections.abc import Sequence

import click

from kerncost import api
from kerncost.analysis.gates import gate_on_findings, gate_on_history
from kerncost.api import Analysed, Result
from kerncost.cli import console
from kerncost.cli.console import ExitStatus
from kerncost.cli.options import OutputOptions
from kerncost.errors import InputError
from kerncost.formats.text import printable
from kerncost.model.findings import Findings
from kerncost.records import as_dict
from kerncost.report.layout import paragraph, with_blank_lines
from kerncost.report.model.warnings import warnings_in_words
from kerncost.report.results import RENDERERS, result_lines
from kerncost.report.views import history
from kerncost.report.views.gates import GateReport

# The other styles have the warnings in their text.
_STYLES_WITHOUT_WARNINGS = ("terminal", "csv")


def print_warning(text: str) -> None:
    """Prints a warning to standard error, as one line."""
    console.print_message(" ".join(printable(f"warning: {text}").split()))


def print_warnings(findings: Findings, *, details: bool = False) -> None:
    """Prints to standard error the warnings that the tables do not mark."""
    for text in warnings_in_words(findings, details=details):
        print_warning(text)


def _print_json(result: Analysed | api.Changes | api.Bisected | api.Narrowed, report: GateReport) -> None:
    document = result.to_json()
    if report.gates:
        document |= report.json_keys()
        document["warnings"] += map(as_dict, report.warnings())
    console.print_json(document)


def _print_gates(report: GateReport, output: OutputOptions) -> None:
    """Prints the outcomes with the result, and their reasons to standard error."""
    if output.csv:
        console.print_message(*report.outcomes())
    elif report.gates and not output.as_json:
        renderer = RENDERERS[output.style](console.output_width())
        console.print_lines(["", *(line for outcome in report.outcomes() for line in renderer.paragraph(outcome))])
    for warning in report.warnings():
        print_warning(warning.text)
    console.print_message(*report.offenders())


def _history_lines(result: api.Changes | api.Bisected | api.Narrowed, details: bool) -> list[str]:
    width = console.output_width()
    first_lines = paragraph(history.campaign_heading(result.campaign), width) if result.campaign else []
    if isinstance(result, api.Bisected):
        from kerncost.report.views.bisection import blame_lines

        return first_lines + blame_lines(result, width, details=details)
    if isinstance(result, api.Narrowed):
        from kerncost.report.views.narrowing import narrowing_lines

        return first_lines + narrowing_lines(result, width, details=details)
    tracks = [history.track_lines(track, width, details=details) for track in result.series]
    return with_blank_lines([first_lines, *tracks])


def _history_table_lines(result: api.Changes | api.Bisected | api.Narrowed, output: OutputOptions) -> list[str]:
    """Returns the result of a campaign as tables, for the styles other than the terminal's."""
    from kerncost.report.views.campaign_tables import campaign_lines

    findings = result.series if isinstance(result, api.Changes) else result
    width = console.output_width()
    return campaign_lines(result.campaign, findings, result.warnings, output.style, width, details=output.details)


def _history_exit_status(result: api.Changes | api.Bisected | api.Narrowed, report: GateReport) -> ExitStatus:
    if result.campaign and not result.campaign.is_complete:
        return ExitStatus.INCOMPLETE
    if not isinstance(result, api.Changes):
        return ExitStatus.INCOMPLETE if result.status == "ends_fail" else ExitStatus.DONE
    if report.gates and not any(len(track.points) > 1 for track in result.series):
        raise InputError("the gate has nothing to judge: no series has two points")
    return ExitStatus.GATE if report.offenders() else ExitStatus.DONE


def _print_history(result: api.Changes | api.Bisected | api.Narrowed, output: OutputOptions) -> ExitStatus:
    if output.tables or output.require_within is not None:
        subject = "a narrowing" if isinstance(result, api.Narrowed) else "a sweep or a bisection"
        raise click.UsageError(f"{subject} has neither --table nor --require-within; its runs have those.")
    gates = []
    if output.fail_if_worse is not None:
        if not isinstance(result, api.Changes):
            raise click.UsageError(f"a {result.campaign.noun} has no gate. Leave out --fail-if-worse.")
        gates.append(gate_on_history(result.series, result.warnings, output.fail_if_worse, complete=result.complete))
    report = GateReport(gates)
    if output.as_json:
        _print_json(result, report)
    elif output.style == "terminal":
        console.print_lines(_history_lines(result, output.details))
    else:
        console.print_lines(_history_table_lines(result, output))
    if output.style in _STYLES_WITHOUT_WARNINGS:
        for warning in result.warnings:
            print_warning(warning.text)
    _print_gates(report, output)
    if result.campaign and result.campaign.stop_reason == "budget":
        console.print_message(f"To go on, with the same budget again: kerncost resume {result.campaign.id[:8]}")
    return _history_exit_status(result, report)


def _point_to_failed_trial(result: Result) -> None:
    if failed := [number for number, trial in enumerate(result.trials, 1) if trial.status.failed]:
        console.print_message(
            f"The log of the last failed trial: kerncost show {result.run.short_id} --log {failed[-1]}"
        )


def _comparison_exit_status(findings: Findings, report: GateReport) -> ExitStatus:
    if not findings.complete:
        return ExitStatus.INCOMPLETE
    if report.offenders():
        return ExitStatus.GATE
    if report.gates and not any(comparison.primary and comparison.mean for comparison in findings.comparisons):
        raise InputError("the gate has nothing to judge: no config could be compared with the baseline")
    return ExitStatus.DONE


def _print_comparisons(result: Analysed, output: OutputOptions, footer: Sequence[str]) -> ExitStatus:
    findings = result.findings
    gates = [gate_on_findings(findings, flag, percent) for flag, percent in output.limits.items()]
    report = GateReport(gates, result.analysis, result.run)
    is_measured = isinstance(result, Result) and not result.run.imported
    if output.as_json:
        _print_json(result, report)
    else:
        lines = result_lines(
            result.analysis,
            result.run,
            style=output.style,
            width=console.output_width(),
            wanted=output.tables,
            details=output.details,
            measured=is_measured,
        )
        console.print_lines(lines)
    if any(comparison.mean for comparison in findings.comparisons):
        if output.as_json or output.style != "terminal":
            console.print_message(*footer)
        else:
            console.print_lines(footer)
    if output.style in _STYLES_WITHOUT_WARNINGS:
        print_warnings(findings, details=output.details)
    if isinstance(result, Result) and is_measured:
        _point_to_failed_trial(result)
        if "advice" in result.run.plan and result.run.stop_reason:
            console.print_message(f"The advice that follows from it: kerncost advise --run {result.run.short_id}")
    _print_gates(report, output)
    return _comparison_exit_status(findings, report)


def print_result(
    result: Analysed | api.Changes | api.Bisected | api.Narrowed, output: OutputOptions, footer: Sequence[str] = ()
) -> ExitStatus:
    """Prints a result with its warnings and gates, and returns the command's exit status.

    The lines of `footer` follow the tables, if anything was compared.
    """
    if isinstance(result, Analysed):
        return _print_comparisons(result, output, footer)
    return _print_history(result, output)
