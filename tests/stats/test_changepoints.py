"""The detector's thresholds are set by these simulations."""

import numpy as np
import pytest
from simulation import flat

from kerncost.stats.changepoints import segment
from kerncost.stats.variance import nested_components


def step_at(index, size, count):
    return np.where(np.arange(count) >= index, size, 0)


def places(values):
    return [step.index for step in segment(np.asarray(values, dtype=float)).steps]


@pytest.mark.parametrize(("kind", "most"), [("normal", 0.01), ("spiky", 0.01), ("autocorrelated", 0.03)])
@pytest.mark.parametrize(("count", "tries"), [(12, 1500), (40, 1500), (150, 800)])
def test_a_flat_series_seldom_alarms(kind, most, count, tries):
    rng = np.random.default_rng(1)
    assert np.mean([bool(places(flat(rng, kind, count))) for _ in range(tries)]) <= most


@pytest.mark.parametrize("kind", ["normal", "spiky", "autocorrelated"])
def test_a_step_is_placed_and_its_interval_holds(kind):
    rng = np.random.default_rng(2)
    all_steps = [segment(flat(rng, kind, 150) + step_at(60, 4, 150)).steps for _ in range(300)]
    placed = [step for steps in all_steps for step in steps if abs(step.index - 60) <= 1]
    assert len(placed) >= 0.92 * 300
    assert np.mean([low <= 4 <= high for low, high in (step.estimate.interval for step in placed)]) >= 0.92


def test_a_wandering_series_does_not_hide_its_abrupt_steps():
    rng = np.random.default_rng(3)
    for _ in range(100):
        values = 1000 + rng.normal(size=60).cumsum() + step_at(20, 15, 60) + step_at(54, -200, 60)
        assert {20, 54} <= set(places(values))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([5] * 50, []),
        ([0] * 50, []),
        ([5] * 20 + [5.001] * 30, [20]),
        ([0] * 4 + [-3] * 4, [4]),
        ([5] * 3000 + [6] * 2000, [3000]),
        ([level for level in range(1, 11) for _ in range(6)], list(range(6, 60, 6))),
        ([5] * 20 + [500] + [5] * 9 + [6] * 20, [30]),
        ([500] + [5] * 30 + [500], []),
        ([0.1 + 0.2] * 20 + [0.3] * 20, []),
    ],
)
def test_a_series_without_noise(values, expected):
    assert places(values) == expected


def test_a_last_digit_that_flickers_is_noise():
    rng = np.random.default_rng(4)
    assert sum(bool(places(100 + (rng.random(150) < 0.15))) for _ in range(200)) <= 2


def test_spikes_are_named_and_left_out_of_the_levels():
    segmentation = segment(np.array([5] * 20 + [500] + [5] * 9 + [6] * 20, dtype=float))
    assert (segmentation.spikes, segmentation.steps[0].estimate.mean) == ((20,), (5, 6))


def test_nested_variances_are_recovered():
    rng = np.random.default_rng(5)
    values = rng.normal(0, 3, (2, 300, 1, 1)) + rng.normal(0, 2, (2, 300, 3, 1)) + rng.normal(0, 4, (2, 300, 3, 4))
    values[1] += 100
    keys = [index[:3] for index in np.ndindex(values.shape)]
    assert nested_components(values.ravel().tolist(), keys) == pytest.approx([16, 4, 9], rel=0.2)
    one_boot = nested_components(values[:, :, 0].ravel().tolist(), [key for key in keys if not key[2]])
    assert one_boot == [pytest.approx(16, rel=0.2), None, pytest.approx(13, rel=0.2)]
