"""With the stop rule on, do the intervals hold the truth as often as they claim?"""

import numpy as np
import pytest

from kerncost.experiment.run.stop_rule import Goal, precise_enough
from kerncost.stats.intervals import alpha_per_comparison, paired_estimate

MOST_ROUNDS = 80
DEVIATION = 0.02
# These end a run after about 10 to 40 rounds, where stopping early does the most harm.
HALF_WIDTHS = {1: (2.0, 1.6, 1.3, 1.0), 30: (5.0, 4.0, 3.0, 2.4)}
RUNS = {1: 6000, 30: 1000}


def normal(rng, shape):
    return 1 + DEVIATION * rng.standard_normal(shape)


def skewed(rng, shape):
    return 1 + DEVIATION * rng.lognormal(0, 0.7, shape)


def spiky(rng, shape):
    return normal(rng, shape) + np.where(rng.random(shape) < 0.05, 10 * DEVIATION, 0)


def drifting(rng, shape):
    return normal(rng, shape) * np.exp(np.cumsum(0.02 * rng.standard_normal(shape[1])))


def coverage(noise, comparisons):
    rng = np.random.default_rng(2026)
    covered = 0
    truths = np.resize([5.0, 0.0, -3.0], comparisons)
    alpha = alpha_per_comparison(comparisons, adaptive=True)
    for half_width in np.resize(HALF_WIDTHS[comparisons], RUNS[comparisons]):
        values = noise(rng, (comparisons + 1, MOST_ROUNDS))
        baseline, others = values[0], values[1:] * (1 + truths[:, None] / 100)
        for n in range(2, MOST_ROUNDS + 1):
            if precise_enough([Goal(baseline[:n], other[:n], half_width) for other in others], comparisons):
                break
        intervals = (paired_estimate(baseline[:n], other[:n], alpha).interval_percent for other in others)
        covered += all(low <= truth <= high for (low, high), truth in zip(intervals, truths, strict=True))
    return covered / RUNS[comparisons]


@pytest.mark.parametrize("comparisons", [1, 30])
@pytest.mark.parametrize("noise", [normal, skewed, spiky, drifting])
def test_all_intervals_together_cover_the_truth(noise, comparisons):
    assert 0.94 <= coverage(noise, comparisons) < 0.995
