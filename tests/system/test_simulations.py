"""Bisections of invented histories that take too long for `make test`."""

from simulation import bisections


def test_a_step_of_3_percent_under_noise_of_3_percent():
    found = bisections(300, noise=0.03)
    assert found["right"] >= 0.97
    assert found["builds"] <= 14
    assert found["trials"] <= 260


def test_fixed_layouts_seldom_make_a_bisection_wrong_and_confident():
    assert bisections(200, noise=0.01, offset=0.0075)["wrong"] < 0.05
