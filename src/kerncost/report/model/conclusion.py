"""A result in a few sentences: what was compared, what came out, and what to do next."""

from collections import Counter
from collections.abc import Iterable, Sequence

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.losses import loss_percent
from kerncost.analysis.remaining import can_be_extended, rounds_to_settle
from kerncost.formats.quantities import count_of
from kerncost.model.findings import Comparison, StatusCounts, Verdict
from kerncost.model.runs import Run, Status, StopReason
from kerncost.report.model.bill import bill_outcome
from kerncost.report.model.going_on import effort_in_words, resume_command
from kerncost.report.model.labels import ResultLabels
from kerncost.report.wording import (
    change_with_interval,
    is_worse,
    join_with_and,
    mean_with_interval,
    typical_change,
    verdict_in_words,
    verdict_word,
    worst_case,
)

# How to narrow the intervals of a run, by the reason why it stopped.
_HOW_TO_NARROW = {
    StopReason.PRECISION: "run again with a smaller --precision",
    StopReason.BUDGET: "run again with a larger --budget",
    StopReason.ROUNDS: "run again with more --rounds",
    StopReason.BOOTS: "run again with a larger max_boots",
}
# Any other status is a failure.
_TEST_OUTCOMES = {
    Status.PASS: "passed",
    Status.XFAIL: "failed as expected",
    Status.XPASS: "passed unexpectedly",
    Status.SKIP: "skipped",
}


def _primary_comparisons(analysis: Analysis) -> list[Comparison]:
    return [comparison for comparison in analysis.findings.comparisons if comparison.primary]


def count_words(words: Iterable[str]) -> str:
    """Returns a phrase such as "3 slower and 1 equivalent", with the most frequent word first."""
    return join_with_and([f"{count} {word}" for word, count in Counter(words).most_common()])


def _single_outcome(comparison: Comparison, labels: ResultLabels) -> str:
    name = labels.measurement_of(comparison)
    config, baseline = labels.sides(comparison.config)
    if comparison.verdict is None:
        return f"{name} could not be compared between {baseline} and {config} ({verdict_in_words(comparison)})."
    change = change_with_interval(comparison)
    if comparison.verdict is Verdict.DIFFERENT:
        return f"{name} is {verdict_word(comparison)} under {config} than under {baseline}: {change}."
    if comparison.verdict is Verdict.EQUIVALENT:
        return f"{name} is equivalent under {config} and {baseline}: {change}, {worst_case(comparison)}."
    explanation = f"but {comparison.reason}" if comparison.reason and comparison.interval else worst_case(comparison)
    return f"{name} may or may not differ between {baseline} and {config}: {change}, {explanation}."


def outcome(analysis: Analysis) -> list[str]:
    """Returns a sentence that says what was compared and what came out; none if nothing was compared."""
    comparisons, labels = _primary_comparisons(analysis), ResultLabels(analysis.dataset)
    if len(comparisons) <= 1:
        return [_single_outcome(comparison, labels) for comparison in comparisons]
    configs = {comparison.config for comparison in comparisons}
    compared = f"of {labels.contrast(configs.pop())}" if len(configs) == 1 else f"against {labels.baseline()}"
    return [f"{len(comparisons)} comparisons {compared}: {count_words(map(verdict_word, comparisons))}."]


def largest_change(analysis: Analysis) -> list[str]:
    """Returns a sentence on the largest cost, or else on the largest change; none unless there are several rows."""
    comparisons, labels = _primary_comparisons(analysis), ResultLabels(analysis.dataset)
    changes = [comparison for comparison in comparisons if comparison.verdict is Verdict.DIFFERENT]
    if len(comparisons) < 2 or not changes:
        return []
    costs = [comparison for comparison in changes if comparison.better and is_worse(comparison)]
    largest = max(costs or changes, key=lambda comparison: abs(loss_percent(comparison) or 0))
    config, _ = labels.sides(largest.config)
    noun = "cost" if costs else "change"
    return [f"The largest {noun}: {labels.measurement_of(largest)} under {config}, {change_with_interval(largest)}."]


def pass_fail_summary(tallies: Sequence[StatusCounts]) -> list[str]:
    """Returns a sentence on how the pass/fail tests ended; none if there are no tests."""
    outcomes = [_TEST_OUTCOMES.get(tally.status, "failed") for tally in tallies if tally.is_test]
    return [f"Tests: {count_words(outcomes)}."] if outcomes else []


def single_config_outcome(analysis: Analysis) -> list[str]:
    """Returns a sentence on the means of a result that has one config; none if it has no values."""
    labels, means = ResultLabels(analysis.dataset), analysis.means
    if len(means) != 1:
        config = analysis.dataset.baseline
        metrics = count_of(len(means), "metric")
        return [f'{metrics} of the config "{config}", with nothing to compare it with.'] if means else []
    name = labels.measurement(means[0].target, means[0].workload, means[0].metric)
    return [f"The mean of {name} is {mean_with_interval(means[0].mean, means[0].interval, means[0].unit)}."]


def answer(analysis: Analysis) -> str:
    """Returns all that came out of a run, as the top of its page and the site's overview say it."""
    sentences = [] if analysis.findings.complete else ["Incomplete."]
    if analysis.bills:
        sentences += bill_outcome(analysis)
    elif compared := outcome(analysis):
        sentences += compared + largest_change(analysis)
    else:
        sentences += single_config_outcome(analysis)
    return " ".join(sentences + pass_fail_summary(analysis.dataset.tallies)) or "No values."


def _typical_excludes_zero(comparison: Comparison) -> bool:
    low, high = comparison.typical_interval_percent or (0, 0)
    return low > 0 or high < 0


def _steady_changes(unsettled: Sequence[Comparison], labels: ResultLabels) -> list[str]:
    """Returns a sentence on the largest typical change that stands out from zero although its mean does not."""
    steady = [comparison for comparison in unsettled if _typical_excludes_zero(comparison) and not comparison.reason]
    if not steady:
        return []
    largest = max(steady, key=lambda comparison: abs(comparison.typical_percent or 0))
    config, _ = labels.sides(largest.config)
    subject = f"{labels.measurement_of(largest)} under {config}"
    return [f"Leaving out rare stalls, which a verdict must count, {subject} changes by {typical_change(largest)}."]


def _how_to_narrow(run: Run | None) -> str:
    if run and run.stop_reason is None:
        return f"finish the run with `kerncost resume {run.short_id}`"
    if run and run.stop_reason in _HOW_TO_NARROW:
        return _HOW_TO_NARROW[run.stop_reason]
    return "measure each config more often"


def next_steps(analysis: Analysis, run: Run | None = None) -> list[str]:
    """Returns what to do about the inconclusive comparisons. Given the run, it names the option to change."""
    comparisons = _primary_comparisons(analysis)
    unsettled = [comparison for comparison in comparisons if comparison.verdict is Verdict.INCONCLUSIVE]
    if not unsettled:
        return []
    if not any(comparison.interval for comparison in unsettled):
        return [f"Single values give no intervals. To get them, {_how_to_narrow(run)}."]
    if all(comparison.reason for comparison in unsettled):
        # More values would not help, as with identical builds. The verdict gives the reason.
        return []
    hints = _steady_changes(unsettled, ResultLabels(analysis.dataset))
    if run and run.stop_reason and not run.imported and run.stop_choices.gate_limits:
        # Its question is the gate, whose outcome says what to do.
        return hints
    if run and can_be_extended(run) and (more := rounds_to_settle(unsettled, analysis, run)) and more.rounds:
        return [*hints, f"A decision takes {effort_in_words(more)}: `{resume_command(run, more)}`."]
    what = "it" if len(comparisons) == 1 else "what is inconclusive"
    return [*hints, f"To settle {what}, {_how_to_narrow(run)}."]
