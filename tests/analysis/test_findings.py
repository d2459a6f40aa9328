from dataclasses import replace

import numpy as np
import pytest
from support import analyse, codes, invented, primary

from kerncost.analysis.gates import gate_on_findings
from kerncost.model.runs import Config, Status, StopReason
from kerncost.report.wording import change_with_interval, verdict_in_words

FLAT = 100 + np.random.default_rng(1).normal(0, 0.1, 40)


def noise(deviation, seed=2):
    values = np.random.default_rng(seed).normal(0, deviation, len(FLAT))
    return values - values.mean()


def findings(baseline, other, **keys):
    return analyse(*invented(baseline, other, **keys))


@pytest.mark.parametrize(
    ("shift", "deviation", "better", "unit", "verdict", "words"),
    [
        (0, 0.3, "lower", "ns", "equivalent", "equivalent, at most 0.1% slower"),
        (0.55, 0.3, "lower", "ns", "equivalent", "equivalent, at most 0.7% slower"),
        (-0.55, 0.3, "lower", "ns", "equivalent", "equivalent, at least 0.4% faster"),
        (5, 0.3, "lower", "ns", "different", "slower, by at most 5.1%"),
        (-5, 0.3, "lower", "ns", "different", "faster, by at least 4.9%"),
        (-5, 0.3, "higher", "MB/s", "different", "slower, by at most 5.1%"),
        (5, 0.3, "lower", "bytes", "different", "worse, by at most 5.1%"),
        (1, 10, "lower", "ns", "inconclusive", "inconclusive, at most 4.1% slower"),
    ],
)
def test_the_verdict_is_read_off_the_interval(shift, deviation, better, unit, verdict, words):
    comparison = primary(findings(FLAT, FLAT + shift + noise(deviation), better=better, unit=unit))
    assert (comparison.verdict, verdict_in_words(comparison)) == (verdict, words)
    assert comparison.change_percent == pytest.approx(shift, abs=0.01)


def test_a_zero_baseline_gives_an_absolute_change_only():
    comparison = primary(findings([0, 0, 0], [5, 6, 7]))
    assert (comparison.change_percent, comparison.verdict) == (None, "different")
    assert change_with_interval(comparison) == "+6.00 ±2.48 ns"
    assert primary(findings([0, 0, 0], [0, 0, 0])).verdict == "inconclusive"


def test_one_round_proves_nothing():
    assert verdict_in_words(primary(findings([1], [9]))) == "inconclusive, no interval"


def test_more_comparisons_and_a_stop_rule_each_widen_the_interval():
    run, trials = invented(FLAT, FLAT + noise(1))
    third = [replace(trial, config="c") for trial in trials if trial.config == "b"]
    family = analyse(replace(run, configs=(*run.configs, Config("c"))), trials + third)
    alone, adaptive = primary(analyse(run, trials)), primary(findings(FLAT, FLAT + noise(1), precision=0.5))
    assert family.family_size == 2
    assert alone.interval[1] < adaptive.interval[1] < family.comparisons[0].interval[1]


@pytest.mark.parametrize("better", ["lower", "higher"])
def test_the_two_gates(better):
    loss = 3 if better == "lower" else -3
    found = findings(FLAT, FLAT + loss + noise(3), better=better)  # 2 to 4% worse
    for flag, offends in (("--fail-if-worse", [True, False, False]), ("--require-within", [True, True, False])):
        gates = [gate_on_findings(found, flag, limit) for limit in (1, 3, 5)]
        assert [bool(gate.offenders) for gate in gates] == offends
        assert [gate.outcome for gate in gates] == ["tripped", "undecided", "passed"]


def test_what_was_not_measured_has_no_numbers_and_is_not_within_any_limit():
    run, trials = invented([1, 2], [1, 2])
    skipped = [replace(t, status=Status.SKIP, reason="immune", values={}) if t.config == "b" else t for t in trials]
    found = analyse(run, skipped)
    assert (primary(found).status, primary(found).reason, primary(found).mean) == ("not_applicable", "immune", None)
    assert (found.complete, found.family_size) == (True, 0)
    assert gate_on_findings(found, "--require-within", 100).offenders
    assert not gate_on_findings(found, "--fail-if-worse", 0).offenders


def test_a_failed_trial_takes_its_partner_out_of_the_comparison():
    run, trials = invented([1000, 10, 11, 12], [1, 20, 21, 22])
    trials[1] = replace(trials[1], status=Status.NOTERM, reason="late", values={})
    found = analyse(run, trials)
    assert (primary(found).n, primary(found).mean, found.complete) == ((3, 3), (11, 21), False)
    assert "timed-out trials were the slowest" in found.warnings[0].message


def test_trials_of_an_interrupted_attempt_do_not_count():
    run, trials = invented([10, 11], [20, 21])
    stray = [replace(trial, attempt=2, values={"time": 999.0}) for trial in trials]
    assert primary(analyse(run, trials + stray)).mean == (10.5, 20.5)


ONE_SPIKE = np.eye(len(FLAT))[17] * 30
STEP = np.arange(len(FLAT))


@pytest.mark.parametrize(
    ("code", "baseline", "other"),
    [
        ("outliers", FLAT, FLAT + noise(0.2) + ONE_SPIKE),
        ("drift", FLAT, FLAT + noise(0.2) + STEP / 5),
        ("drift", FLAT + STEP, FLAT + STEP + noise(0.2)),
        ("autocorrelation", FLAT, FLAT + np.sin(STEP / 2) * 3),
        ("two_modes", FLAT, FLAT + np.where(noise(1) > 0, 20, 0)),
        ("granularity", [266] * 10, [583] * 10),
        ("uneven_cost", FLAT, FLAT + noise(0.1) + np.where(STEP % 3 == 0, 10, 0)),
    ],
)
def test_patterns_are_flagged_and_no_value_is_dropped(code, baseline, other):
    found = findings(baseline, other)
    assert code in codes(found)
    assert primary(found).mean == pytest.approx((np.mean(baseline), np.mean(other)))


@pytest.mark.parametrize("rounds", [10, 40])
def test_plain_noise_is_seldom_flagged(rounds):
    rng = np.random.default_rng(3)
    assert sum(bool(findings(*rng.normal(100, 3, (2, rounds))).warnings) for _ in range(300)) <= 20


def test_conditions_travel_with_the_result():
    run, trials = invented(FLAT, FLAT + noise(5), machine={"hypervisor": "QEMU emulation", "smt": "on"}, precision=0.5)
    trials = [replace(t, state={"smt": "off"}) if t.config == "b" else t for t in trials]
    found = analyse(replace(run, stop_reason=StopReason.BUDGET), trials)
    assert codes(found) == {"emulation", "machine_changed", "side_effect", "precision_not_reached"}


def test_a_probe_that_shared_its_cpu_is_flagged():
    run, trials = invented(FLAT, FLAT + noise(0.2))
    halved = [replace(t, calls=9, values=t.values | {"user": 10, "sys": 40}) for t in trials]
    assert codes(analyse(run, halved)) == {"busy_cpu"}
