"""Finds the places where a series changes its level.

Candidates come from optimal partitioning with a capped loss, so that a spike costs no more than a mild outlier
(Fearnhead and Rigaill, 2019). Then the weakest is dropped, until all pass a test that allows for autocorrelation.

"Scores" are the values in deviations of the noise. "Edges" are the indexes at which levels start, then the length.
"""

import math
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from kerncost.stats.diagnostics import MAD_TO_DEVIATION
from kerncost.stats.intervals import (
    Estimate,
    Values,
    alpha_per_comparison,
    common_scale,
    mean_and_deviations,
    percent_of,
    t_quantile,
    two_sided_p,
    welch_estimate,
)

FEWEST_POINTS = 6
# In deviations of the noise: where the loss stops growing.
LOSS_CAP = 3.0
# In deviations of the noise: from where a point is a spike, and is left out of its level.
SPIKE_DISTANCE = 4.0
# The price of a candidate, times ln n. It is low, since the test has the last word.
PENALTY = 3.0
# Shared among all the places where a change could be. It is set so that flat series meet the rates of
# tests/stats/test_changepoints.py.
ALARM_RATE = 0.003
# A slope is a drift below this p. The correlation of a short series is underestimated, so the true rate is higher.
DRIFT_P = 0.001
_MOST_CORRELATION = 0.9
# The grid of levels that the partitioning tries.
_LEVELS_PER_DEVIATION = 4
_MOST_LEVELS = 2000
# Losses are computed for this many points at once, which is faster than one by one and bounds the memory.
_BLOCK = 256


@dataclass(frozen=True)
class LevelChange:
    """A step from one level to the next."""

    # The index of the first point after the step.
    index: int
    estimate: Estimate


@dataclass(frozen=True)
class Segmentation:
    """The steps of a series, and the indexes of its spikes."""

    steps: tuple[LevelChange, ...] = ()
    spikes: tuple[int, ...] = ()
    # The last level against the first; without steps, the ends of a straight line through the values.
    ends: Estimate | None = None


def _on_relative_scale(values: Values) -> Values:
    """Returns logarithms where it can, as noise mostly grows with the level. They locate steps, and never size them."""
    return np.log(values) if values.min() > 0 else values / common_scale(values)


def noise_of(values: Values) -> float:
    """Returns the standard deviation of one point, estimated from neighbours. It is 0 only if all points are equal."""
    jumps = np.abs(np.diff(values))
    # Sums of floats differ in their last digits.
    jumps[jumps < 1e-12 * max(float(np.abs(values).max()), 1)] = 0
    if typical := MAD_TO_DEVIATION * float(np.median(jumps)):
        # The median alone is too uncertain in a short series.
        return max(math.sqrt(float(np.mean(jumps[jumps < LOSS_CAP * typical] ** 2)) / 2), typical / 2)
    if not jumps.any():
        return 0.0
    # Mostly ties: either the last digit flickers, or there is no noise at all.
    least = float(jumps[jumps > 0].min())
    flickers = int(((jumps[1:] > 0) & (jumps[1:] < 1.5 * least) & (values[2:] == values[:-2])).sum())
    return least / 2 if flickers >= max(2, len(values) / 100) else least / 20


def _candidate_steps(scores: Values) -> list[int]:
    """Returns the indexes at which the partition of least cost starts a new level."""
    levels = np.unique(np.round(scores * _LEVELS_PER_DEVIATION)) / _LEVELS_PER_DEVIATION
    if len(levels) > _MOST_LEVELS:
        levels = np.quantile(scores, np.linspace(0, 1, _MOST_LEVELS), method="nearest")
    # A step costs more than a spike, so that a spike at either end is no level of its own.
    penalty = max(PENALTY * math.log(len(scores)), LOSS_CAP**2 + 1)
    # For each level: the least cost so far if the series ends on it, and where that last part starts.
    costs = np.zeros(len(levels))
    starts = np.zeros(len(levels), dtype=np.int64)
    least_cost = 0.0
    last_starts = []
    blocks = (scores[first : first + _BLOCK, None] for first in range(0, len(scores), _BLOCK))
    losses_by_point = chain.from_iterable(np.minimum((levels - block) ** 2, LOSS_CAP**2) for block in blocks)
    for index, losses in enumerate(losses_by_point):
        starts[costs > least_cost + penalty] = index
        np.minimum(costs, least_cost + penalty, out=costs)
        costs += losses
        best_level = costs.argmin()
        least_cost = float(costs[best_level])
        last_starts.append(int(starts[best_level]))
    steps = []
    start = len(scores)
    while start := last_starts[start - 1]:
        steps.append(start)
    return steps[::-1]


def _belongs_elsewhere(score: float, level: float, other_level: float) -> bool:
    """True if the score does not fit its level, and the other level is nearer."""
    return abs(score - level) > max(abs(score - other_level), LOSS_CAP)


def _adjust_steps(scores: Values, steps: list[int]) -> list[int]:
    """Gives a point beside a step to the nearer level. If it fits neither, the capped loss is the same on both."""
    edges = [0, *steps, len(scores)]
    for place in range(1, len(edges) - 1):
        start, step, end = edges[place - 1 : place + 2]
        left, right = float(np.median(scores[start:step])), float(np.median(scores[step:end]))
        while step + 1 < end and _belongs_elsewhere(scores[step], right, left):
            step += 1
        while step - 1 > start and _belongs_elsewhere(scores[step - 1], left, right):
            step -= 1
        edges[place] = step
    return edges[1:-1]


def _robust_deviation(scores: Values) -> float:
    """Returns the standard deviation within one level, but no less than that of the whole series' noise."""
    return max(MAD_TO_DEVIATION * float(np.median(np.abs(scores - np.median(scores)))), 1)


def _clip_spikes(scores: Values) -> Values:
    middle = float(np.median(scores))
    limit = LOSS_CAP * _robust_deviation(scores)
    return np.clip(scores, middle - limit, middle + limit)


def _is_spike(scores: Values) -> NDArray[np.bool_]:
    return np.asarray(np.abs(scores - np.median(scores)) > SPIKE_DISTANCE * _robust_deviation(scores))


def _autocorrelation(squares: Values, products: Values) -> Values:
    """Returns the correlation of neighbouring residuals, from the sums of their squares and of their products."""
    return np.clip(products / np.maximum(squares, 1e-300), 0, _MOST_CORRELATION)


def _unexplained_squares(squares: Values, products: Values) -> Values:
    """Returns what is left of the residuals' squares when each is predicted from the one before."""
    correlation = _autocorrelation(squares, products)
    return np.asarray(squares * (1 + correlation**2) - 2 * correlation * products)


def _step_strengths(scores: Values, edges: NDArray[np.int64]) -> tuple[Values, float]:
    """Returns for each step twice the log of the likelihood ratio against the series without it; and the correlation.

    Both sides get the AR(1) noise that suits them best. So a slow wander is no step, and an abrupt step still is
    one in a series that wanders.
    """
    sizes = np.diff(edges)
    levels = np.add.reduceat(scores, edges[:-1]) / sizes
    residuals = scores - levels.repeat(sizes)
    squares = np.array([residuals @ residuals])
    products = np.array([residuals[1:] @ residuals[:-1]])
    # Without a step, the residuals on its left and on its right move by these.
    left = -np.diff(levels) * sizes[1:] / (sizes[1:] + sizes[:-1])
    right = left + np.diff(levels)
    padded = np.concatenate([[0], residuals, [0]])
    start, middle, end = edges[:-2], edges[1:-1], edges[2:]
    more_squares = sizes[:-1] * left**2 + sizes[1:] * right**2
    more_products = more_squares - left**2 - right**2 + left * right
    more_products += left * (padded[start] - padded[start + 1] - padded[middle] + padded[middle + 1])
    more_products += right * (padded[middle] - padded[middle + 1] - padded[end] + padded[end + 1])
    df = max(len(scores) - len(levels) - 1, 1)
    unexplained = _unexplained_squares(squares, products)
    gains = np.maximum(_unexplained_squares(squares + more_squares, products + more_products) - unexplained, 0)
    # The scores' own unit is a floor: a lucky split leaves small residuals.
    return df * np.log1p(gains / np.maximum(unexplained, df / 2)), float(_autocorrelation(squares, products)[0])


def _significant_steps(scores: Values, candidates: list[int]) -> tuple[list[int], float]:
    """Drops the weakest step until all pass the test. Returns the rest, and the autocorrelation of the noise."""
    edges = np.array([0, *candidates, len(scores)])
    needed_strength = t_quantile(ALARM_RATE / len(scores), math.inf) ** 2
    scores = np.concatenate([_clip_spikes(scores[start:end]) for start, end in pairwise(edges)])
    while True:
        strengths, correlation = _step_strengths(scores, edges)
        if not len(strengths) or strengths.min() >= needed_strength:
            break
        edges = np.delete(edges, strengths.argmin() + 1)
    # Each fitted level hides some of the correlation.
    hidden = ((len(edges) - 1) * (1 + correlation) + 2 * correlation) / len(scores)
    return edges[1:-1].tolist(), min(correlation + hidden, _MOST_CORRELATION)


def _inflate_spread(values: Values, correlation: float) -> Values:
    """Returns correlated values with the spread that independent ones would need, to have a mean as uncertain."""
    end_effect = 2 * correlation * (1 - correlation ** len(values)) / (len(values) * (1 - correlation) ** 2)
    factor = math.sqrt((1 + correlation) / (1 - correlation) - end_effect)
    return values + (values - float(values.mean())) * (factor - 1)


def _change_along_line(positions: Values, values: Values) -> Estimate:
    """Returns the change along a fitted line from the first position to the last, under AR(1) noise."""
    n = len(values)
    scale = common_scale(values)
    mean, deviations = mean_and_deviations(values / scale)
    offsets = positions - positions.mean()
    slope = float(offsets @ deviations) / float(offsets @ offsets)
    residuals = deviations - slope * offsets
    squares = float(residuals @ residuals)
    correlation = float(_autocorrelation(np.array(squares), np.array(residuals[1:] @ residuals[:-1])))
    # The fitted line hides some of the correlation.
    correlation = min(correlation + (2 + 4 * correlation) / n, _MOST_CORRELATION)
    inflation = (1 + correlation) / (1 - correlation)
    span = float(positions[-1] - positions[0])
    standard_error = span * math.sqrt(squares / (n - 2) * inflation / float(offsets @ offsets))
    df = max((n - 2) / inflation, 2)
    first = mean + slope * float(offsets[0])
    change = slope * span
    half_width = t_quantile(alpha_per_comparison(1, adaptive=False), df) * standard_error
    low, high = percent_of(change - half_width, first), percent_of(change + half_width, first)
    return Estimate(
        method="line",
        n=(n, n),
        mean=(first * scale, (first + change) * scale),
        change=change * scale,
        change_percent=percent_of(change, first),
        interval=((change - half_width) * scale, (change + half_width) * scale),
        interval_percent=None if low is None or high is None or abs(first) <= half_width else (low, high),
        p=two_sided_p(change, standard_error, df),
    )


def segment(values: Values) -> Segmentation:
    """Splits a series into levels. A series of fewer than FEWEST_POINTS gives an empty result."""
    if len(values) < FEWEST_POINTS:
        return Segmentation()
    scaled = _on_relative_scale(values)
    noise = noise_of(scaled)
    if not noise:
        return Segmentation(ends=_change_along_line(np.arange(len(values), dtype=np.float64), values))
    scores = (scaled - np.median(scaled)) / noise
    indexes, correlation = _significant_steps(scores, _adjust_steps(scores, _candidate_steps(scores)))
    spans = [slice(start, end) for start, end in pairwise([0, *indexes, len(values)])]
    is_spike = np.concatenate([_is_spike(scores[span]) for span in spans])
    levels = [_inflate_spread(values[span][~is_spike[span]], correlation) for span in spans]
    alpha = alpha_per_comparison(len(indexes), adaptive=False)
    steps = tuple(
        LevelChange(index, welch_estimate(before, after, alpha))
        for index, (before, after) in zip(indexes, pairwise(levels), strict=True)
    )
    if steps:
        ends = welch_estimate(levels[0], levels[-1], alpha_per_comparison(1, adaptive=False))
    else:
        ends = _change_along_line(np.flatnonzero(~is_spike).astype(np.float64), values[~is_spike])
    return Segmentation(steps, tuple(np.flatnonzero(is_spike).tolist()), ends)
