"""Warnings about the shape of the values behind a comparison."""

from collections.abc import Iterator

import numpy as np

from kerncost.formats.quantities import count_of
from kerncost.model.findings import Caveat, Comparison
from kerncost.stats import diagnostics
from kerncost.stats.intervals import Values

# Pairing cancels a drift that all configs share, so only a large one is worth a word.
SHARED_DRIFT_PERCENT = 5.0


def _in_time_order(comparison: Comparison, baseline: Values, changes: Values) -> Iterator[tuple[str, str]]:
    if abs(moved := diagnostics.trend(changes)) > comparison.margin_percent:
        yield "drift", f"the change moved by {moved:+.2g} points during the run, so it is no steady cost"
    elif abs(moved := diagnostics.trend(baseline)) > SHARED_DRIFT_PERCENT:
        yield "drift", f"the baseline moved by {moved:+.0f}% during the run; pairing cancels what all configs share"
    if correlation := diagnostics.positive_autocorrelation(changes):
        yield (
            "autocorrelation",
            f"neighbouring rounds are alike (correlation {correlation:.2f}), so the interval may be too narrow",
        )


def _modes(comparison: Comparison, sides: dict[str, Values]) -> Iterator[tuple[str, str]]:
    for name, values in sides.items():
        modes = diagnostics.two_modes(values)
        if modes and modes[1] - modes[0] > abs(modes[0]) * comparison.margin_percent / 100:
            centres = f"{modes[0]:.4g} and {modes[1]:.4g} {comparison.unit}".strip()
            yield "two_modes", f"the values of {name} gather around both {centres}; the mean is neither"
            return


def _paired_patterns(comparison: Comparison, baseline: Values, other: Values) -> Iterator[tuple[str, str]]:
    if comparison.mean is None or comparison.change_percent is None or comparison.interval_percent is None:
        return
    # Each round's distance from the overall ratio, in percent of the baseline.
    changes = 100 * (other - baseline * (comparison.mean[1] / comparison.mean[0])) / abs(comparison.mean[0])
    outliers = diagnostics.count_outliers(changes)
    if outliers and float(np.ptp(changes)) > comparison.margin_percent:
        yield (
            "outliers",
            f"{count_of(outliers, 'round')} of {len(changes)} far from the rest, and kept; "
            "if such spikes hit one config only, the interval may be too narrow",
        )
    yield from _in_time_order(comparison, 100 * (baseline / abs(comparison.mean[0])), changes)
    typical, (low, high) = comparison.typical_percent, comparison.interval_percent
    if (
        typical is not None
        and not low <= typical <= high
        and abs(typical - comparison.change_percent) > comparison.margin_percent / 2
    ):
        yield (
            "uneven_cost",
            f"the typical change is {typical:+.3g}% but the mean {comparison.change_percent:+.3g}%: "
            "part of it comes in rare bursts",
        )


def _unpaired_patterns(comparison: Comparison, sides: dict[str, Values]) -> Iterator[tuple[str, str]]:
    for name, values in sides.items():
        size = abs(float(values.mean())) / 100
        if not size or float(np.ptp(values)) <= size * comparison.margin_percent:
            continue
        if outliers := diagnostics.count_outliers(values):
            yield "outliers", f"{count_of(outliers, 'value')} of {name}'s {len(values):,} far from the rest, and kept"
        if abs(moved := diagnostics.trend(values) / size) > comparison.margin_percent:
            yield "drift", f"the values of {name} move by {moved:+.2g}% from first to last, unless they were sorted"
        elif correlation := diagnostics.positive_autocorrelation(values):
            yield "autocorrelation", f"neighbouring values of {name} are alike (correlation {correlation:.2f})"


def pattern_caveats(comparison: Comparison, baseline: Values, other: Values, *, paired: bool) -> list[Caveat]:
    sides = {comparison.baseline: baseline, comparison.config: other}
    found = []
    # Fault counts are whole numbers by nature, not by rounding.
    if comparison.unit != "faults" and any(diagnostics.is_coarse(values) for values in sides.values()):
        found.append(("granularity", "most values are equal; if they were rounded, the interval is too narrow"))
    if comparison.primary:
        found += _modes(comparison, sides)
        found += _paired_patterns(comparison, baseline, other) if paired else _unpaired_patterns(comparison, sides)
    return [Caveat(code, message, comparison.about) for code, message in found]
