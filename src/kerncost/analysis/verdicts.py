"""Reads the verdict off an interval, and puts both into a Comparison."""

from collections.abc import Iterable
from dataclasses import replace

from kerncost.model.campaigns import Measurement
from kerncost.model.findings import Caveat, Comparison, Series, Verdict
from kerncost.stats.intervals import Estimate, adjusted_p, rarest_cost_seen


def verdict_of(estimate: Estimate, margin_percent: float) -> Verdict:
    """Returns `equivalent` if the interval is inside the margin, else `different` if it excludes zero."""
    if estimate.interval_percent and max(map(abs, estimate.interval_percent)) <= margin_percent:
        return Verdict.EQUIVALENT
    if estimate.interval and (estimate.interval[0] > 0 or estimate.interval[1] < 0):
        return Verdict.DIFFERENT
    return Verdict.INCONCLUSIVE


def blank_comparison(measured: Series | Measurement, *, baseline: str, config: str) -> Comparison:
    """Returns a comparison without numbers. It counts as failed until `fill_comparison` gives it some."""
    return Comparison(
        target=measured.target if isinstance(measured, Series) else "",
        workload=measured.workload,
        metric=measured.metric.name,
        primary=measured.metric.primary,
        unit=measured.metric.unit,
        better=measured.metric.better,
        baseline=baseline,
        config=config,
        margin_percent=measured.margin_percent,
        status="failed",
    )


def fill_comparison(blank: Comparison, estimate: Estimate, alpha: float) -> Comparison:
    """Returns the comparison with an estimate that was made at `alpha`, and the verdict that follows."""
    return replace(
        blank,
        status="measured",
        reason=None if estimate.interval else "a single value gives no interval",
        method=estimate.method,
        n=estimate.n,
        mean=estimate.mean,
        change=estimate.change,
        interval=estimate.interval,
        change_percent=estimate.change_percent,
        interval_percent=estimate.interval_percent,
        p_adjusted=None if estimate.p is None else adjusted_p(estimate.p, alpha),
        verdict=verdict_of(estimate, blank.margin_percent),
        may_miss_one_in=rarest_cost_seen(min(estimate.n)),
    )


def downgrade_if_builds_identical(comparison: Comparison, identical_builds: Iterable[Caveat]) -> Comparison:
    """Turns `equivalent` into `inconclusive` where both sides ran the same bytes, as the change was never measured."""
    if comparison.verdict is Verdict.EQUIVALENT and any(caveat.concerns(comparison) for caveat in identical_builds):
        return replace(comparison, verdict=Verdict.INCONCLUSIVE, reason="the builds are identical")
    return comparison
