"""A config's cost against the baseline, as a series of its own.

Changes are sought in the config's value as a percentage of the baseline's, which behaves like any other metric: it is
far from zero, and its noise and margin grow with it. Only the results are then restated as costs.
"""

from dataclasses import replace

import numpy as np

from kerncost.analysis.history.tracks import Change, Track
from kerncost.model.campaigns import Measurement
from kerncost.model.findings import Comparison, Interval
from kerncost.model.following import COST_UNIT, under_config
from kerncost.model.workloads import Better
from kerncost.stats import intervals

_BASELINE_LEVEL = 100.0


def _percent_by_round(base: dict[int, float], other: dict[int, float]) -> dict[int, float] | None:
    """Returns for each round the other's value in percent of the baseline's; None if the baseline may be zero.

    The mean of plain ratios would overstate a noisy cost. These are the ratio of the means plus each round's influence
    on that, so their mean is what a run reports, and their spread gives its interval (the delta method).
    """
    rounds = sorted(base.keys() & other.keys())
    if not rounds:
        return None
    base_values, other_values = (np.array([side[number] for number in rounds]) for side in (base, other))
    estimate = intervals.paired_estimate(base_values, other_values, intervals.alpha_per_comparison(1, adaptive=False))
    if estimate.change_percent is None or (estimate.interval and not estimate.interval_percent):
        return None
    base_mean, other_mean = estimate.mean
    influences = 100 * (other_values - other_mean / base_mean * base_values) / abs(base_mean)
    return dict(zip(rounds, (_BASELINE_LEVEL + estimate.change_percent + influences).tolist(), strict=True))


def percent_of_baseline(measurement: Measurement, config: str, baseline: str) -> Measurement:
    """Returns a run's measurement of one config in percent of the baseline, by revision. It needs no reference."""
    values, failures = {}, {}
    for revision in filter(None, (measurement.point.before, measurement.point.revision)):
        sides = {name: under_config(revision, name) for name in (baseline, config)}
        reasons = [f"under {name}, {why}" for name, side in sides.items() if (why := measurement.failure(side))]
        if reasons:
            failures[revision] = reasons[:1]
        elif percents := _percent_by_round(*(measurement.values.get(side, {}) for side in sides.values())):
            values[revision] = percents
        else:
            failures[revision] = [f"the value under {baseline} cannot be told from zero, so there is no percentage"]
    return replace(measurement, metric=replace(measurement.metric, unit=COST_UNIT), values=values, failures=failures)


def _loss(change: float, better: Better | None) -> float:
    return -change if better == "higher" else change


def _cost(percent: float, better: Better | None) -> float:
    return _loss(percent - _BASELINE_LEVEL, better)


def _loss_interval(interval: Interval | None, better: Better | None) -> Interval | None:
    return (-interval[1], -interval[0]) if interval and better == "higher" else interval


def _change_of_cost(change: Change) -> Change:
    return replace(
        change,
        better=change.better and "lower",
        before=_cost(change.before, change.better),
        after=_cost(change.after, change.better),
        change=_loss(change.change, change.better),
        interval=_loss_interval(change.interval, change.better),
        change_percent=None,
        interval_percent=None,
    )


def track_of_costs(track: Track) -> Track:
    """Restates a track in percent of the baseline as one of costs: 0 is none, and more is worse for any metric."""
    better = track.metric.better
    points = [
        replace(point, value=_cost(point.value, better), repeats=[_cost(value, better) for value in point.repeats])
        for point in track.points
    ]
    return replace(
        track,
        metric=replace(track.metric, better=better and "lower"),
        points=points,
        changes=[_change_of_cost(change) for change in track.changes],
        ends=track.ends and _change_of_cost(track.ends),
    )


def comparison_of_costs(comparison: Comparison) -> Comparison:
    """Restates a comparison of two revisions likewise."""
    if comparison.mean is None or comparison.change is None:
        return comparison
    better = comparison.better
    return replace(
        comparison,
        better=better and "lower",
        mean=(_cost(comparison.mean[0], better), _cost(comparison.mean[1], better)),
        change=_loss(comparison.change, better),
        interval=_loss_interval(comparison.interval, better),
        change_percent=None,
        interval_percent=None,
    )
