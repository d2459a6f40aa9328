"""The places where a series changes its level.

Candidates come from optimal partitioning with a capped loss, so that a spike costs no more than a mild outlier
(Fearnhead and Rigaill, 2019). Then the weakest goes, until each passes a test that allows for autocorrelation.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kerncost.stats.diagnostics import MAD_TO_DEVIATION
from kerncost.stats.intervals import (
    Estimate,
    Values,
    alpha_per_comparison,
    centred,
    common_scale,
    percent_of,
    t_quantile,
    two_sided_p,
    welch,
)

FEWEST_POINTS = 6
# In deviations of the noise: where the loss stops growing, and from where a point is left out of its level.
CAP, SPIKE = 3.0, 4.0
# The price of a candidate, times ln n. It is low, since the test has the last word.
PENALTY = 3.0
# Shared among all the places where a change could be. It is set so that flat series meet the rates of
# tests/stats/test_changepoints.py.
ALARM_RATE = 0.003
# A slope is a drift below this. The correlation of a short series is underestimated, so the true rate is higher.
DRIFT_P = 0.001
_MOST_CORRELATION = 0.9
_LEVELS_PER_DEVIATION, _MOST_LEVELS = 4, 2000


@dataclass(frozen=True)
class Step:
    # Of the first point after it.
    index: int
    estimate: Estimate


@dataclass(frozen=True)
class Segmentation:
    steps: tuple[Step, ...] = ()
    spikes: tuple[int, ...] = ()
    # The last level against the first; without steps, the ends of a straight line through the values.
    ends: Estimate | None = None


def relative(values: Values) -> Values:
    """Noise mostly grows with the level. Logarithms only find the places; sizes come from the values."""
    return np.log(values) if values.min() > 0 else values / common_scale(values)


def noise_of(values: Values) -> float:
    """The deviation of one point, from its neighbours. It is 0 only if all are equal."""
    jumps = np.abs(np.diff(values))
    # Sums of floats differ in their last digits.
    jumps[jumps < 1e-12 * max(float(np.abs(values).max()), 1)] = 0
    if typical := MAD_TO_DEVIATION * float(np.median(jumps)):
        # The median alone is too uncertain in a short series.
        return max(math.sqrt(float(np.mean(jumps[jumps < CAP * typical] ** 2)) / 2), typical / 2)
    if not jumps.any():
        return 0.0
    # Mostly ties: either the last digit flickers, or there is no noise at all.
    least = float(jumps[jumps > 0].min())
    flickers = int(((jumps[1:] > 0) & (jumps[1:] < 1.5 * least) & (values[2:] == values[:-2])).sum())
    return least / 2 if flickers >= max(2, len(values) / 100) else least / 20


def _candidates(scores: Values) -> list[int]:
    levels = np.unique(np.round(scores * _LEVELS_PER_DEVIATION)) / _LEVELS_PER_DEVIATION
    if len(levels) > _MOST_LEVELS:
        levels = np.quantile(scores, np.linspace(0, 1, _MOST_LEVELS), method="nearest")
    # More than a spike costs, so that none at either end is a level of its own.
    penalty = max(PENALTY * math.log(len(scores)), CAP**2 + 1)
    # For each level: the least cost so far if the series ends on it, and where that last part starts.
    costs, starts = np.zeros(len(levels)), np.zeros(len(levels), dtype=np.int64)
    best, last_start = 0.0, []
    blocks = (scores[first : first + 256, None] for first in range(0, len(scores), 256))
    for index, losses in enumerate(each for block in blocks for each in np.minimum((levels - block) ** 2, CAP**2)):
        starts[costs > best + penalty] = index
        np.minimum(costs, best + penalty, out=costs)
        costs += losses
        best, start = float(costs[at := costs.argmin()]), int(starts[at])
        last_start.append(start)
    found = [len(scores)]
    while start := last_start[found[-1] - 1]:
        found.append(start)
    return found[:0:-1]


def _settled(scores: Values, places: list[int]) -> list[int]:
    """At an edge, a point that fits neither level costs the same on both sides. It goes to the nearer."""
    edges = [0, *places, len(scores)]
    for at in range(1, len(edges) - 1):
        start, end = edges[at - 1], edges[at + 1]
        left, right = np.median(scores[start : edges[at]]), np.median(scores[edges[at] : end])
        while edges[at] + 1 < end and abs(scores[edges[at]] - right) > max(abs(scores[edges[at]] - left), CAP):
            edges[at] += 1
        while edges[at] - 1 > start and abs(scores[edges[at] - 1] - left) > max(
            abs(scores[edges[at] - 1] - right), CAP
        ):
            edges[at] -= 1
    return edges[1:-1]


def _pulled_in(scores: Values) -> Values:
    middle = float(np.median(scores))
    reach = CAP * max(MAD_TO_DEVIATION * float(np.median(np.abs(scores - middle))), 1)
    return np.clip(scores, middle - reach, middle + reach)


def _correlation(squares: Values, products: Values) -> Values:
    return np.clip(products / np.maximum(squares, 1e-300), 0, _MOST_CORRELATION)


def _unexplained(squares: Values, products: Values) -> Values:
    """What is left of the residuals' squares when each is foretold from the one before."""
    correlation = _correlation(squares, products)
    return np.asarray(squares * (1 + correlation**2) - 2 * correlation * products)


def _strengths(scores: Values, edges: NDArray[np.int64]) -> tuple[Values, float]:
    """For each change, twice the log of the likelihood ratio against the same series without it; and the correlation.

    Both sides get the AR(1) noise that suits them best. So a slow wander is no change, and an abrupt step still is
    one in a series that wanders.
    """
    sizes = np.diff(edges)
    levels = np.add.reduceat(scores, edges[:-1]) / sizes
    rest = scores - levels.repeat(sizes)
    squares, products = np.array([rest @ rest]), np.array([rest[1:] @ rest[:-1]])
    # Without a change, the residuals on its left and on its right move by these.
    left = -np.diff(levels) * sizes[1:] / (sizes[1:] + sizes[:-1])
    right, padded = left + np.diff(levels), np.concatenate([[0], rest, [0]])
    start, middle, end = edges[:-2], edges[1:-1], edges[2:]
    more_squares = sizes[:-1] * left**2 + sizes[1:] * right**2
    more_products = more_squares - left**2 - right**2 + left * right
    more_products += left * (padded[start] - padded[start + 1] - padded[middle] + padded[middle + 1])
    more_products += right * (padded[middle] - padded[middle + 1] - padded[end] + padded[end + 1])
    df, left_over = max(len(scores) - len(levels) - 1, 1), _unexplained(squares, products)
    gains = np.maximum(_unexplained(squares + more_squares, products + more_products) - left_over, 0)
    # The scores' own unit is a floor: a lucky split leaves small residuals.
    return df * np.log1p(gains / np.maximum(left_over, df / 2)), float(_correlation(squares, products)[0])


def _survivors(scores: Values, candidates: list[int]) -> tuple[list[int], float]:
    edges, needed = np.array([0, *candidates, len(scores)]), t_quantile(ALARM_RATE / len(scores), math.inf) ** 2
    scores = np.concatenate([_pulled_in(scores[start:end]) for start, end in pairwise(edges)])
    while True:
        strengths, correlation = _strengths(scores, edges)
        if not len(strengths) or strengths.min() >= needed:
            break
        edges = np.delete(edges, strengths.argmin() + 1)
    # Each fitted level hides some of the correlation.
    hidden = ((len(edges) - 1) * (1 + correlation) + 2 * correlation) / len(scores)
    return edges[1:-1].tolist(), min(correlation + hidden, _MOST_CORRELATION)


def _is_spike(scores: Values) -> NDArray[np.bool_]:
    distances = np.abs(scores - np.median(scores))
    return np.asarray(distances > SPIKE * max(MAD_TO_DEVIATION * float(np.median(distances)), 1))


def _widened(values: Values, correlation: float) -> Values:
    """With the spread that independent values would need, to have a mean as uncertain."""
    edge = 2 * correlation * (1 - correlation ** len(values)) / (len(values) * (1 - correlation) ** 2)
    factor = math.sqrt((1 + correlation) / (1 - correlation) - edge)
    return values + (values - float(values.mean())) * (factor - 1)


def _line_ends(places: Values, values: Values) -> Estimate:
    """The change along a fitted line from the first place to the last, under AR(1) noise."""
    scale, n = common_scale(values), len(values)
    (mean, deviations), offsets = centred(values / scale), places - places.mean()
    slope = float(offsets @ deviations) / float(offsets @ offsets)
    residuals = deviations - slope * offsets
    squares = float(residuals @ residuals)
    correlation = float(_correlation(np.array(squares), np.array(residuals[1:] @ residuals[:-1])))
    # The fitted line hides some of the correlation.
    correlation = min(correlation + (2 + 4 * correlation) / n, _MOST_CORRELATION)
    inflation, span = (1 + correlation) / (1 - correlation), float(places[-1] - places[0])
    error = span * math.sqrt(squares / (n - 2) * inflation / float(offsets @ offsets))
    df, change, first = max((n - 2) / inflation, 2), slope * span, mean + slope * float(offsets[0])
    reach = t_quantile(alpha_per_comparison(1, adaptive=False), df) * error
    low, high = percent_of(change - reach, first), percent_of(change + reach, first)
    return Estimate(
        "line",
        (n, n),
        (first * scale, (first + change) * scale),
        change * scale,
        percent_of(change, first),
        interval=((change - reach) * scale, (change + reach) * scale),
        interval_percent=None if low is None or high is None or abs(first) <= reach else (low, high),
        p=two_sided_p(change, error, df),
    )


def segment(values: Values) -> Segmentation:
    if len(values) < FEWEST_POINTS:
        return Segmentation()
    if not (noise := noise_of(scores := relative(values))):
        return Segmentation(ends=_line_ends(np.arange(len(values), dtype=np.float64), values))
    scores = (scores - np.median(scores)) / noise
    places, correlation = _survivors(scores, _settled(scores, _candidates(scores)))
    spans = [slice(start, end) for start, end in pairwise([0, *places, len(values)])]
    spikes = np.concatenate([_is_spike(scores[span]) for span in spans])
    levels = [_widened(values[span][~spikes[span]], correlation) for span in spans]
    alpha = alpha_per_comparison(len(places), adaptive=False)
    steps = (Step(place, welch(*sides, alpha)) for place, sides in zip(places, pairwise(levels), strict=True))
    if places:
        ends = welch(levels[0], levels[-1], alpha_per_comparison(1, adaptive=False))
    else:
        ends = _line_ends(np.flatnonzero(~spikes).astype(np.float64), values[~spikes])
    return Segmentation(tuple(steps), tuple(np.flatnonzero(spikes).tolist()), ends)
