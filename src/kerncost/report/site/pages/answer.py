"""A run's answer, in a sentence."""

from collections import Counter
from collections.abc import Sequence

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.losses import loss_percent
from kerncost.formats.quantities import count_of
from kerncost.model.findings import Comparison, StatusCounts, Verdict
from kerncost.model.runs import Status
from kerncost.report.tables import subject
from kerncost.report.wording import change_with_interval, is_worse, listing, verdict_in_words, verdict_word


def _one(comparison: Comparison, name: str) -> str:
    size = f"{change_with_interval(comparison)}, " if comparison.mean else ""
    return f"{name} under {comparison.config} against {comparison.baseline}: {size}{verdict_in_words(comparison)}."


def _of_comparisons(analysis: Analysis) -> list[str]:
    every, name = [each for each in analysis.findings.comparisons if each.primary], subject(analysis)
    if not every:
        count = len(analysis.primary_measurements)
        return [
            f"{count_of(count, 'metric')} under {analysis.dataset.baseline} alone, with nothing to compare."
        ] * bool(count)
    if len(every) == 1:
        return [_one(every[0], name(every[0].target, every[0].workload, every[0].metric))]
    counts = listing([f"{count} {word}" for word, count in Counter(map(verdict_word, every)).most_common()])
    sentences = [f"Of {len(every)} comparisons against {analysis.dataset.baseline}: {counts}."]
    if all(each.mean and not each.interval for each in every):
        sentences.append("Single values give no intervals.")
    different = [each for each in every if each.verdict is Verdict.DIFFERENT]
    costs = [each for each in different if each.better and is_worse(each)]
    if largest := max(costs or different, key=lambda each: abs(loss_percent(each) or 0), default=None):
        what = f"{name(largest.target, largest.workload, largest.metric)} under {largest.config}"
        sentences.append(f"The largest {'cost' if costs else 'change'}: {what}, {change_with_interval(largest)}.")
    return sentences


def of_tests(tallies: Sequence[StatusCounts]) -> list[str]:
    words = {
        Status.PASS: "passed",
        Status.XFAIL: "failed as expected",
        Status.XPASS: "passed unexpectedly",
        Status.SKIP: "skipped",
    }
    counts = Counter(words.get(each.status, "failed") for each in tallies if each.is_test)
    return [f"Tests: {listing([f'{count} {word}' for word, count in counts.most_common()])}."] if counts else []


def answer(analysis: Analysis) -> str:
    sentences = ["Incomplete."] * (not analysis.findings.complete)
    return " ".join(sentences + _of_comparisons(analysis) + of_tests(analysis.dataset.tallies)) or "No values."
