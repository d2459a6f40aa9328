"""Scaling curves: which factors give one, their numbers, and their tables."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import SCORE, cli, cli_json, write_plan

from kerncost.analysis.analysis import Analysis
from kerncost.model.findings import IDENTICAL_BUILDS, Caveat, Dataset, Gap, Series
from kerncost.model.runs import Config
from kerncost.model.workloads import Metric
from kerncost.report.results import result_lines

RATE = Metric("rate", "ops/s", "higher", primary=True)


def dataset(values, factor="env.THREADS"):
    """`values` are by the level of pti and that of the factor. A Gap stands for a config that has none."""
    configs, series = [], []
    for (pti, level), sample in values.items():
        configs.append(Config(f"{pti}-{level}", {"pti": pti, factor: str(level)}))
        one = Series(workload="work", metric=RATE, config=configs[-1].name, values=[], interleaving="run")
        if isinstance(sample, Gap):
            series.append(replace(one, gap=sample, rounds=[]))
        else:
            series.append(replace(one, values=list(sample), rounds=range(1, len(sample) + 1)))
    return Dataset(series=tuple(series), configs=tuple(configs), baseline=configs[0].name)


def noisy(seed, levels=(1, 2, 4), cost_at_4=0.0, rounds=12):
    rng = np.random.default_rng(seed)
    return {
        (pti, level): 100 * level * (1 - (cost_at_4 if (pti, level) == ("on", 4) else 0)) * rng.normal(1, 0.02, rounds)
        for pti in ("off", "on")
        for level in levels
    }


def curves(data):
    (scaling,) = Analysis(data).scalings
    return scaling.curves


def test_each_point_has_students_interval_and_the_change_at_its_own_level():
    values = noisy(1, levels=(4, 1, 2), cost_at_4=0.2)
    off, on = curves(dataset(values))
    assert (off.name, on.name, [point.x for point in on.points]) == ("pti=off", "pti=on", [1, 2, 4])
    for point in on.points:
        sample = values["on", point.x]
        assert point.interval == pytest.approx(stats.t.interval(0.95, 11, sample.mean(), stats.sem(sample)))
        assert point.change.change_percent == pytest.approx(100 * (sample.mean() / values["off", point.x].mean() - 1))
    assert [point.change.verdict == "different" for point in on.points] == [False, False, True]
    assert [point.change for point in off.points] == [None] * 3


def test_the_baselines_curve_is_first_and_a_change_that_the_main_table_has_is_the_same():
    analysis = Analysis(replace(dataset(noisy(2)), baseline="on-2"))
    first, second = analysis.scalings[0].curves
    main = next(comparison for comparison in analysis.findings.comparisons if comparison.config == "off-2")
    assert (first.name, second.points[1].change.interval_percent) == ("pti=on", main.interval_percent)


def test_bands_hold_the_true_means_and_equal_curves_seldom_differ():
    covered, alarms = [], []
    for seed in range(200):
        _, on = curves(dataset(noisy(seed, rounds=5)))
        covered += [point.interval[0] <= 100 * point.x <= point.interval[1] for point in on.points]
        alarms.append(any(point.change.verdict == "different" for point in on.points))
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(alarms) <= 0.05


def test_a_drift_does_not_bend_a_curve_where_a_config_has_left_the_rounds():
    slowing = np.linspace(100, 50, 20)
    (curve,) = curves(dataset({("off", 1): slowing, ("off", 2): slowing[:10], ("off", 4): slowing[:15]}))
    assert [(point.n, point.mean) for point in curve.points] == [(10, pytest.approx(slowing[:10].mean()))] * 3


@pytest.mark.parametrize(
    ("levels", "numbers"),
    [
        (["1", "4"], [1, 4]),
        (["0", "60", "10"], [0, 10, 60]),
        (["0.5", "1", "1.5"], [0.5, 1, 1.5]),
        (["4k", "1MiB", "512", "8Ki"], [512, 4096, 8192, 2**20]),
        (["0", "1"], None),
        (["6.1", "6.6", "6.12"], None),
        (["1", "2", "max"], None),
        (["1k", "1024", "2k"], None),
        (["1", "nan", "inf"], None),
    ],
)
def test_only_a_scale_of_numbers_gives_a_curve(levels, numbers):
    scalings = Analysis(dataset({("off", level): [1, 2] for level in levels})).scalings
    assert [[point.x for point in scaling.curves[0].points] for scaling in scalings] == ([numbers] if numbers else [])


def test_configs_that_change_two_things_at_once_give_no_curve():
    assert Analysis(dataset({("off", 1): [1, 2], ("on", 2): [3, 4]})).scalings == []


def test_a_failed_config_leaves_a_gap_with_its_reason():
    data = dataset(noisy(3) | {("off", 4): Gap("failed", "out of memory")})
    off, on = curves(data)
    assert (off.points[2].mean, on.points[2].n, on.points[2].change.verdict) == (None, 12, None)
    text = "\n".join(result_lines(Analysis(data), None, style="plain", width=72, wanted=["scaling"]))
    assert "failed: out of memory" in text


def test_identical_builds_are_equivalent_at_no_level():
    data = dataset(noisy(4, rounds=400))
    assert {point.change.verdict for point in curves(data)[1].points} == {"equivalent"}
    data = replace(data, caveats=(Caveat(IDENTICAL_BUILDS, "identical", {"config": "on-1"}),))
    assert {point.change.verdict for point in curves(data)[1].points} == {"inconclusive"}


def test_a_change_is_warned_of_for_its_own_values():
    values = noisy(5, rounds=40)
    values["on", 4] = values["on", 4] * np.linspace(1, 0.5, 40)
    _, on = curves(dataset(values))
    assert ["drift" in {warning.code for warning in point.warnings} for point in on.points] == [False, False, True]


def test_a_run_gives_its_curves_in_every_output():
    configs = {f"{cost}x{n}": {"env.COST": cost, "env.N": n} for cost in ("1e0", "3e0") for n in (1, 2, 8)}
    workload = {"name": "work", "command": "echo score: $((${COST%e0} * N))", "metrics": SCORE}
    (scaling,) = cli_json("run", write_plan(workload, configs=configs))["scalings"]
    assert (scaling["factor"], scaling["metric"], scaling["unit"]) == ("env.N", "score", "ms")
    last = scaling["curves"][1]["points"][2]
    assert (last["x"], last["mean"], last["interval"], last["change"]["change_percent"]) == (8, 24, [24, 24], 200)
    assert "| 8 | 24.00 ms | 24.00 | 24.00 | +200.0% ±0.0 g | slower |" in cli("show", "--markdown").stdout
    for style in ([], ["--plain"]):
        assert "work score by env.N, with env.COST=3e0 against env.COST=1e0" in cli("show", *style).stdout
