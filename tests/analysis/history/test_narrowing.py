"""A few seeded searches of the simulation in benchmarks/narrowing.py."""

import numpy as np
from simulated_narrowing import NOISE, narrow, narrowings


def test_one_culprit_among_200_is_found_within_30_builds():
    found = narrowings(6, 1)
    assert found["right"] == 1
    assert found["most_builds"] <= 30


def test_two_culprits_are_found():
    assert narrowings(2, 2)["right"] == 1


def test_a_culprit_among_mixtures_that_fail_is_found_in_another_order():
    search, named = narrow(np.random.default_rng(1), {90: 2 * NOISE}, needs=(40, 150))
    assert named == {90}
    assert search.reorderings


def test_without_a_cost_only_the_ends_are_built():
    search, named = narrow(np.random.default_rng(1), {})
    assert (search.bisection.status, search.mixtures, named) == ("no_difference", 2, set())
