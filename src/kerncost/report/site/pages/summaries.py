"""The summary of a run, in rows that can be set beside those of another run."""

from collections.abc import Iterator

from kerncost.analysis.analysis import Analysis
from kerncost.model.runs import Run
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.warnings import warnings_in_words
from kerncost.report.views.runs import run_facts, shown_state
from kerncost.report.wording import change_with_interval, mean_with_interval, verdict_style, verdict_word

# The list of runs has the summaries of all. The run's own page has the rest.
_MOST_RESULTS = 60
_FACTS = (
    "hostname",
    "cpu",
    "cpu_count",
    "memory",
    "hypervisor",
    "kernel",
    "microcode",
    "smt",
    "governor",
    "clocksource",
)


def _result_rows(analysis: Analysis) -> Iterator[list[str]]:
    labels = ResultLabels(analysis.dataset)
    if analysis.bills:
        changes = [item.cost for bill in analysis.bills for item in bill.items if item.part != "left_out"]
    else:
        changes = [comparison for comparison in analysis.findings.comparisons if comparison.primary]
    for comparison in changes[:_MOST_RESULTS]:
        size = f"{change_with_interval(comparison)} " if comparison.mean else ""
        name = f"{labels.measurement_of(comparison)}: {comparison.config} against {comparison.baseline}"
        yield ["Changes", name, size + verdict_word(comparison), verdict_style(comparison)]
    if len(changes) > _MOST_RESULTS:
        yield ["Changes", "more", f"{len(changes) - _MOST_RESULTS:,} more are on the run's page", "note"]
    baselines = [estimate for estimate in analysis.means if estimate.config == analysis.dataset.baseline]
    for estimate in baselines[:_MOST_RESULTS]:
        name = f"{labels.measurement(estimate.target, estimate.workload, estimate.metric)} under {estimate.config}"
        yield ["Means of the baseline", name, mean_with_interval(estimate.mean, estimate.interval, estimate.unit), ""]


def run_summary(run: Run, analysis: Analysis) -> list[list[str]]:
    """Returns a run's results, its warnings and its machines, as the rows of `RunDigest.summary`."""
    rows = list(_result_rows(analysis))
    rows.append(["Run", "length", run_facts(run)[0], ""])
    if warnings := warnings_in_words(analysis.findings):
        rows.append(["Run", "warnings", "; ".join(text.partition(". ")[0] for text in warnings[:5]), "flag"])
    for target, machine in run.machines.items():
        state = shown_state(machine)
        place = f" of {target}" if len(run.machines) > 1 else ""
        facts = [fact for fact in state if fact in _FACTS or fact.startswith("vulnerability.")]
        rows += (["Machine", fact + place, state[fact], ""] for fact in facts if state[fact] != "Not affected")
    return rows
