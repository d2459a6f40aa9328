"""Seeded simulations. Those that take hundreds of slow bisections are in tests/system."""

import numpy as np
import pytest
from simulation import SimulatedMachine, bisections, culprits_of, linear_history

from kerncost.analysis.history.suspects import SuspectGraph
from kerncost.model.campaigns import RunRequest
from kerncost.model.history import Commit


def machine_with(steps, suspects=None, seed=1, **keys):
    return SimulatedMachine(
        np.random.default_rng(seed), suspects or linear_history(1000), steps, **{"noise": 0.01} | keys
    )


@pytest.mark.parametrize(
    ("conditions", "most_trials"),
    [({}, 60), pytest.param({"drift": 0.03, "paired": True}, 180, marks=pytest.mark.slow)],
)
def test_a_step_of_3_percent_in_1000_commits(conditions, most_trials):
    outcomes = bisections(80, noise=0.01, **conditions)
    assert outcomes["right"] >= 0.97
    assert outcomes["builds"] <= 14
    assert outcomes["trials"] <= most_trials


def test_a_step_no_larger_than_the_noise():
    assert culprits_of(machine_with({"c321": 0.03}, noise=0.03).bisect()) == ["c321"]


def test_the_luck_of_fixed_layouts_lowers_the_confidence():
    lucky = machine_with({"c5": 0.03}, linear_history(8))
    # No number of trials can tell on which side c4 is.
    lucky.offsets = {f"c{number}": 0.006 * (-1) ** number for number in range(9)} | {"c4": 0.015}
    bisection = lucky.bisect()
    assert (bisection.status, bisection.culprits) == ("ambiguous", [])
    assert {group.commits[0].id for group in bisection.suspect_groups[:2]} == {"c4", "c5"}


@pytest.mark.slow
def test_spikes_do_not_mislead_it():
    assert bisections(30, noise=0.01, spikes=0.05)["right"] >= 0.95


def test_ends_that_do_not_differ_end_it():
    for seed in range(40):
        bisection = machine_with({}, seed=seed, noise=0.02).bisect()
        assert (bisection.status, bisection.builds, bisection.suspect_groups) == ("no_difference", 2, [])


def test_a_change_for_the_better_is_found_too():
    assert culprits_of(machine_with({"c1": -0.05}).bisect()) == ["c1"]


def test_a_wrong_step_is_taken_back():
    lying = machine_with({"c300": 0.03})
    honest = lying.measure
    looks = []

    def measure(request, paired):
        is_first_look = request.revision == "c500" and not looks.count(request.revision)
        looks.append(request.revision)
        measurement = honest(RunRequest(request.purpose, "c0", request.rounds) if is_first_look else request, paired)
        if is_first_look:
            measurement.values["c500"] = measurement.values.pop("c0")
        return measurement

    lying.measure = measure
    assert culprits_of(lying.bisect()) == ["c300"]
    assert "c750" in looks


@pytest.mark.parametrize(
    "steps", [{"c200": 0.06, "c700": 0.03}, {"c900": 0.08, "c880": 0.04}, {"c600": 0.1, "c100": -0.05}]
)
def test_a_second_culprit_is_named(steps):
    assert sum(culprits_of(machine_with(steps, seed=seed).bisect()) == list(steps) for seed in range(5)) >= 4


def test_a_stretch_that_does_not_build_is_stepped_around():
    bisection = machine_with({"c700": 0.05}, broken={f"c{number}" for number in range(400, 600)}).bisect()
    assert culprits_of(bisection) == ["c700"]
    assert bisection.builds < 25


def test_a_culprit_among_commits_that_do_not_build_is_not_guessed():
    bisection = machine_with({"c41": 0.05}, broken={"c40", "c41", "c42"}).bisect()
    assert (bisection.status, bisection.culprits) == ("ambiguous", [])
    assert [commit.id for commit in bisection.suspect_groups[0].commits] == ["c40", "c41", "c42", "c43"]


def test_an_end_that_does_not_build_is_said_to():
    assert machine_with({"c5": 0.05}, broken={"c1000"}).bisect().status == "ends_fail"


def test_any_commit_of_a_history_with_merges_is_found():
    commits = []
    head = "c0"
    for merge in range(6):
        # Some branches start before the good end.
        tip = head if merge % 2 else "older"
        for step in range(4):
            commits.append(Commit(f"branch {merge}.{step}", [tip], 0, "", ""))
            tip = commits[-1].id
        commits += [
            Commit(f"main {merge}", [head], 0, "", ""),
            Commit(f"merge {merge}", [f"main {merge}", tip], 0, "", ""),
        ]
        head = commits[-1].id
    suspects = SuspectGraph(commits)
    for commit in commits:
        assert culprits_of(machine_with({commit.id: 0.1}, suspects).bisect()) == [commit.id]
