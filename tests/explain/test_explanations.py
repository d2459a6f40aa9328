"""From profiles to explanations, on simulated samples."""

import numpy as np
import pytest
from support import analyse, invented, primary

from kerncost.explain.findings import explanations_of
from kerncost.model.profiles import ComparisonProfile, ConfigProfile, TrialProfile
from kerncost.report.model.explanations import explanation_summary

PERIOD = 0.0002
SECONDS = {f"f{number}": 0.04 / (number + 1) for number in range(30)}


def sampled(rng, seconds, *, real=None, value=None, noise=0.03):
    """16 trials of a machine whose speed varies. `real` and `value` are the CPU time unless they are given."""
    trials = []
    for number in range(1, 17):
        speed = rng.lognormal(0, noise)
        samples = {name: int(rng.poisson(speed * time / PERIOD)) for name, time in seconds.items()}
        cpu = PERIOD * sum(samples.values())
        trials.append(
            TrialProfile(
                round=number,
                work=1,
                real=(real or cpu) * rng.normal(1, 0.0005),
                value=value * rng.normal(1, 0.002) if value else real or cpu,
                cpu_seconds=cpu,
                samples=sum(samples.values()),
                functions={name: PERIOD * count for name, count in samples.items()},
            )
        )
    return ConfigProfile(trials, [], {name: 16 * time for name, time in seconds.items()})


def explained(before, after, *, better="lower", unit="s"):
    names = {"target": "local", "workload": "work", "baseline": "a", "config": "b"}
    profile = ComparisonProfile(
        **names, started="", unit="run", event="cpu-clock", before=before, after=after, objects={}
    )
    values = ([trial.value for trial in side.trials] for side in (before, after))
    comparison = primary(analyse(*invented(*values, better=better, unit=unit)))
    (explanation,) = explanations_of("run", [ComparisonProfile.from_stored(profile.to_stored())], [comparison])
    return explanation


def test_identical_configs_seldom_get_a_function_and_intervals_cover():
    rng = np.random.default_rng(1)
    assert sum(bool(explained(sampled(rng, SECONDS), sampled(rng, SECONDS)).functions) for _ in range(100)) <= 5
    slowed = SECONDS | {"f3": SECONDS["f3"] + 0.008}
    firsts = [explained(sampled(rng, SECONDS), sampled(rng, slowed)).functions[0] for _ in range(40)]
    assert {function.name for function in firsts} == {"f3"}
    assert sum(function.interval[0] < 0.008 < function.interval[1] for function in firsts) >= 39


def test_the_others_do_not_seem_to_shrink_when_one_function_doubles_the_time():
    rng = np.random.default_rng(2)
    explanation = explained(sampled(rng, SECONDS), sampled(rng, SECONDS | {"f9": 0.164}))
    assert [function.name for function in explanation.functions] == ["f9"]
    low, high = explanation.accounted_interval_percent
    assert low < 100 < high < 110


@pytest.mark.parametrize(("better", "unit", "values"), [("higher", "ops/s", (1000, 500)), ("lower", "ns", (1, 2))])
def test_a_benchmark_of_fixed_time_is_scaled_to_the_same_work(better, unit, values):
    rng = np.random.default_rng(3)
    # `lock` takes three times as long for each operation, so half as many fit in the second.
    before = sampled(rng, {"lock": 0.5, "copy": 0.5}, real=1, value=values[0], noise=0)
    after = sampled(rng, {"lock": 0.75, "copy": 0.25}, real=1, value=values[1], noise=0)
    explanation = explained(before, after, better=better, unit=unit)
    (function,) = explanation.functions
    assert (function.name, explanation.scaled_by) == ("lock", "time")
    assert function.change == pytest.approx(1, rel=0.03)


def test_fixed_work_with_a_rate_is_not_scaled_although_its_start_takes_time():
    rng = np.random.default_rng(4)
    before = sampled(rng, {"start": 1, "loop": 1}, real=2, value=1000, noise=0)
    after = sampled(rng, {"start": 1, "loop": 1.25}, real=2.25, value=800, noise=0)
    explanation = explained(before, after, better="higher", unit="ops/s")
    assert ([function.name for function in explanation.functions], explanation.scaled_by) == (["loop"], None)


def test_a_change_that_is_waiting_is_called_so():
    rng = np.random.default_rng(5)
    explanation = explained(sampled(rng, SECONDS, real=0.2), sampled(rng, SECONDS, real=0.3))
    assert not explanation.functions
    assert "is in their waiting" in explanation_summary(explanation)


def test_a_stored_profile_of_the_first_form_opens():
    trial = '{"round":1,"work":2,"real":null,"value":3,"cpu_seconds":4,"samples":5,"functions":{"f":4},"counts":{}}'
    side = f'{{"trials":[{trial}],"system_calls":[],"stacks":{{"main;f":4}}}}'
    text = (
        '{"target":"local","workload":"w","baseline":"a","config":"b","started":"2026-01-01T00:00:00+00:00",'
        f'"unit":"call","event":"cycles","before":{side},"after":{side},"objects":{{"f":"libc.so.6"}},"touched":null,'
        '"warnings":[{"code":"no_perf","message":"m","about":{}}]}'
    )
    assert ComparisonProfile.from_stored(text).to_stored() == text
