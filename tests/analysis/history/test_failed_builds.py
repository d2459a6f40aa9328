import pytest

from kerncost.analysis.history.failed_builds import best_place_to_try
from kerncost.experiment.campaigns.sweep_strategy import _places_to_try

TOWARDS_THE_MIDDLE = [min(place + 1, 99 - place) for place in range(99)]


def test_each_failure_doubles_the_step_aside():
    assert best_place_to_try(TOWARDS_THE_MIDDLE, []) == 49
    assert best_place_to_try(TOWARDS_THE_MIDDLE, [49]) == 48
    assert best_place_to_try(TOWARDS_THE_MIDDLE, [48, 49]) == 51
    assert best_place_to_try(TOWARDS_THE_MIDDLE, [48, 49, 51]) == 44


def test_a_row_that_is_all_broken_is_given_up_after_a_few_builds():
    failed = []
    while (place := best_place_to_try(TOWARDS_THE_MIDDLE, failed)) is not None:
        failed = sorted([*failed, place])
    assert 6 <= len(failed) < 20


@pytest.mark.parametrize(
    ("step", "neighbour", "places"),
    [
        (100, 200, [100, 101, 103, 107, 115]),
        (100, 0, [100, 99, 97, 93, 85]),
        (7, 8, [7]),
        (7, 7, [7]),
        (0, 3, [0, 1, 2]),
    ],
)
def test_the_commits_that_stand_in_for_a_step_of_a_sweep(step, neighbour, places):
    assert list(_places_to_try(step, neighbour)) == places
