"""Warnings about the shape of the values behind a comparison: outliers, drift, clusters and rounding."""

from collections.abc import Iterator, Mapping

import numpy as np

from kerncost.formats.quantities import count_of
from kerncost.model.findings import Caveat, Comparison
from kerncost.stats import diagnostics
from kerncost.stats.intervals import Values

# Pairing cancels a drift that all configs share, so only a large one is worth a warning.
SHARED_DRIFT_PERCENT = 5.0


def _time_order_caveats(comparison: Comparison, baseline: Values, changes: Values) -> Iterator[Caveat]:
    """Warns of drift and autocorrelation. The arrays are by round, in percent of the baseline's mean."""
    if abs(moved := diagnostics.trend(changes)) > comparison.margin_percent:
        message = (
            f"the change moved by {moved:+.2g} points during the run, so it is no steady cost. "
            "Look for something that warms up or fills up"
        )
        yield Caveat("drift", message, comparison.about)
    elif abs(moved := diagnostics.trend(baseline)) > SHARED_DRIFT_PERCENT:
        message = (
            f"the baseline moved by {moved:+.0f}% during the run; pairing cancels what all configs share, "
            "so rely on the change and not on the means"
        )
        yield Caveat("drift", message, comparison.about)
    if correlation := diagnostics.positive_autocorrelation(changes):
        message = (
            f"neighbouring rounds are alike (correlation {correlation:.2f}), so the interval may be too narrow. "
            "Repeat the run to check it"
        )
        yield Caveat("autocorrelation", message, comparison.about)


def _two_modes_caveats(comparison: Comparison, values_by_config: Mapping[str, Values]) -> Iterator[Caveat]:
    """Warns of the first config whose values form two clusters that are more than the margin apart."""
    for config, values in values_by_config.items():
        modes = diagnostics.two_modes(values)
        if modes and modes[1] - modes[0] > abs(modes[0]) * comparison.margin_percent / 100:
            centres = f"{modes[0]:.4g} and {modes[1]:.4g} {comparison.unit}".strip()
            message = (
                f"the values of {config} gather around both {centres}; the mean is neither. "
                "Look for what differs between trials, such as the CPU or its frequency"
            )
            yield Caveat("two_modes", message, comparison.about)
            return


def _paired_caveats(comparison: Comparison, baseline: Values, other: Values) -> Iterator[Caveat]:
    """Warns of patterns in the change from round to round."""
    if comparison.mean is None or comparison.change_percent is None or comparison.interval_percent is None:
        return
    base_mean, other_mean = comparison.mean
    # Each round's distance from the overall ratio, in percent of the baseline.
    changes = 100 * (other - baseline * (other_mean / base_mean)) / abs(base_mean)
    outliers = diagnostics.count_outliers(changes)
    if outliers and float(np.ptp(changes)) > comparison.margin_percent:
        message = (
            f"{count_of(outliers, 'round')} of {len(changes)} lay far from the rest; none was dropped. "
            "If such spikes hit one config only, the interval may be too narrow, so run more rounds"
        )
        yield Caveat("outliers", message, comparison.about)
    yield from _time_order_caveats(comparison, 100 * (baseline / abs(base_mean)), changes)
    typical = comparison.typical_percent
    low, high = comparison.interval_percent
    if typical is None or low <= typical <= high:
        return
    if abs(typical - comparison.change_percent) > comparison.margin_percent / 2:
        message = (
            f"the typical change is {typical:+.3g}% but the mean {comparison.change_percent:+.3g}%: "
            "part of it comes in rare bursts. For the total time, go by the mean"
        )
        yield Caveat("uneven_cost", message, comparison.about)


def _unpaired_caveats(comparison: Comparison, config: str, values: Values) -> Iterator[Caveat]:
    """Warns of patterns in the values of one config, unless they all lie within the margin."""
    one_percent = abs(float(values.mean())) / 100
    if not one_percent or float(np.ptp(values)) <= one_percent * comparison.margin_percent:
        return
    if outliers := diagnostics.count_outliers(values):
        message = (
            f"{count_of(outliers, 'value')} of {config}'s {len(values):,} lay far from the rest; none was dropped. "
            "Such values pull the mean, so check that they are real"
        )
        yield Caveat("outliers", message, comparison.about)
    if abs(moved := diagnostics.trend(values) / one_percent) > comparison.margin_percent:
        message = (
            f"the values of {config} move by {moved:+.2g}% from first to last. Unless they were sorted, that is a "
            "drift, which can pass for a difference. Measure the configs in turns"
        )
        yield Caveat("drift", message, comparison.about)
    elif correlation := diagnostics.positive_autocorrelation(values):
        message = (
            f"neighbouring values of {config} are alike (correlation {correlation:.2f}), so the interval may be too "
            "narrow. Measure the configs in turns"
        )
        yield Caveat("autocorrelation", message, comparison.about)


def pattern_caveats(comparison: Comparison, baseline: Values, other: Values, *, is_paired: bool) -> Iterator[Caveat]:
    """Yields the warnings about the values of a comparison. Secondary metrics are only checked for rounding."""
    values_by_config = {comparison.baseline: baseline, comparison.config: other}
    # Fault counts are whole numbers by nature, not by rounding.
    if comparison.unit != "faults" and any(map(diagnostics.is_coarse, values_by_config.values())):
        message = "most values are equal; if they were rounded, the interval is too narrow. Record more digits"
        yield Caveat("granularity", message, comparison.about)
    if not comparison.primary:
        return
    yield from _two_modes_caveats(comparison, values_by_config)
    if is_paired:
        yield from _paired_caveats(comparison, baseline, other)
    else:
        for config, values in values_by_config.items():
            yield from _unpaired_caveats(comparison, config, values)
