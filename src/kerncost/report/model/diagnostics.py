"""Tables about how a run went: the status of its trials, the machine's counters, and the sources of variance."""

from collections.abc import Iterator, Sequence

from kerncost.analysis.analysis import Analysis
from kerncost.model.findings import Evidence, Variance
from kerncost.report.model.cells import Cell, DeviationCell, DisplayCell, NumberCell, QuantityCell
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.wording import counts_in_words, join_with_and


def status_tables(analysis: Analysis) -> TableGroup:
    """Returns how the trials ended, the worst first. If the run has pass/fail tests, only those are listed."""
    labels = ResultLabels(analysis.dataset)
    tests = [tally for tally in analysis.dataset.tallies if tally.is_test]
    rows: list[list[Cell]] = [
        [
            labels.on_target(tally.workload, tally.target),
            tally.config,
            DisplayCell(counts_in_words(tally), {str(status): count for status, count in tally.counts.items()}),
            tally.reason or "",
        ]
        for tally in sorted(tests or analysis.dataset.tallies, key=lambda tally: -tally.status.severity)
    ]
    title = "Tests" if tests else "Status"
    return TableGroup([ReportTable(title, ["", "config", "trials", "reason"], rows)] if rows else [])


def _profile_cell(evidence: Evidence) -> str:
    if evidence.reason:
        return evidence.reason
    return f"show --log {evidence.profile_trial}" if evidence.profile_trial else ""


def evidence_tables(analysis: Analysis) -> TableGroup:
    """Returns the machine's counters during each workload, and where to find its profile."""
    all_evidence = sorted(analysis.dataset.evidence, key=lambda evidence: evidence.workload)
    if not all_evidence:
        return TableGroup([])
    labels = ResultLabels(analysis.dataset)
    counters = list(dict.fromkeys(counter for evidence in all_evidence for counter in evidence.per_second))
    has_profiles = any(map(_profile_cell, all_evidence))
    header = ["", *(counter.replace("_", " ") for counter in counters)]
    if has_profiles:
        header.append("profile")
    rows = []
    for evidence in all_evidence:
        rates = evidence.per_second
        row: list[Cell] = [f"{labels.on_target(evidence.workload, evidence.target)}, {evidence.config}"]
        row += [QuantityCell(rates[counter], "") if counter in rates else "" for counter in counters]
        if has_profiles:
            row.append(_profile_cell(evidence))
        rows.append(row)
    notes = []
    if counters:
        notes.append("These count the whole machine under test, during one untimed run, so they have no interval.")
    if counters and "system_calls" not in counters:
        notes.append("Counting system calls on Linux takes root and a mounted tracefs.")
    return TableGroup([ReportTable("Evidence, per second", header, rows, range(1, len(counters) + 1), notes)])


def _variance_notes(variances: Sequence[Variance]) -> Iterator[str]:
    """Yields advice on the keys of [source], and how many functions have moved."""
    for variance in variances:
        best = {"repeats": variance.repeats, "boots": variance.boots}
        if keys := [f"{key} = {count}" for key, count in best.items() if count]:
            advice = f"{join_with_and(keys)} under [source] would give the narrowest interval for the time"
            yield f"{variance.workload}: {advice}."
    mixed_levels = {level for variance in variances for source in variance.sources for level in source.levels[:-1]}
    separating = {"repeats = 2": {"repeats"}, "boots = 2": {"boots", "rounds"}}
    if keys := [key for key, levels in separating.items() if mixed_levels & levels]:
        yield f"To tell these apart, set {join_with_and(keys)} under [source]."
    for config, count in variances[0].moved_by_config.items():
        yield f"{config} has {count} functions at other addresses than the baseline."
    if moved := variances[0].moved_by_layout:
        config = next(iter(moved))
        yield f"The last new layout of {config} moved {moved[config]} functions."


def variance_tables(analysis: Analysis) -> TableGroup:
    """Returns where the variance of a run of builds comes from."""
    variances = [variance for variance in analysis.dataset.variances if variance.sources]
    if not variances:
        return TableGroup([])
    rows: list[list[Cell]] = [
        [
            variance.workload,
            join_with_and(source.levels),
            DeviationCell(source.deviation_percent),
            NumberCell(source.share_percent, "{:.0f}%"),
        ]
        for variance in variances
        for source in variance.sources
    ]
    header = ["", "from", "deviation", "share"]
    return TableGroup([ReportTable("Variance", header, rows, (2, 3), list(_variance_notes(variances)))])
