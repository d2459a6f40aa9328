"""The few sentences at the top of a run's page, which the overview repeats."""

from collections import Counter
from collections.abc import Sequence

from kerncost.analysis.analysis import Analysis
from kerncost.formats.quantities import count_of
from kerncost.model.findings import StatusCounts
from kerncost.model.runs import Status
from kerncost.report.model import conclusion
from kerncost.report.wording import join_with_and

# Any other status is a failure.
_TEST_OUTCOMES = {
    Status.PASS: "passed",
    Status.XFAIL: "failed as expected",
    Status.XPASS: "passed unexpectedly",
    Status.SKIP: "skipped",
}


def pass_fail_summary(statuses: Sequence[StatusCounts]) -> list[str]:
    """Returns a sentence on how the pass/fail tests ended; none if there are no tests."""
    outcomes = Counter(_TEST_OUTCOMES.get(counts.status, "failed") for counts in statuses if counts.is_test)
    return (
        [f"Tests: {join_with_and([f'{count} {word}' for word, count in outcomes.most_common()])}."] if outcomes else []
    )


def answer(analysis: Analysis) -> str:
    """Returns what a run compared and what came out."""
    sentences = [] if analysis.findings.complete else ["Incomplete."]
    if outcome := conclusion.outcome(analysis):
        sentences += outcome + conclusion.largest_change(analysis)
    elif count := len(analysis.primary_measurements):
        metrics = count_of(count, "metric")
        sentences.append(f'{metrics} of the config "{analysis.dataset.baseline}", with nothing to compare it with.')
    return " ".join(sentences + pass_fail_summary(analysis.dataset.tallies)) or "No values."
