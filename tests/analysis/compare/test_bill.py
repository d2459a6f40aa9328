from dataclasses import replace

import numpy as np
import pytest

from kerncost.analysis.compare.bill import bills_of
from kerncost.model.findings import Dataset, Gap, Series
from kerncost.model.workloads import Metric
from kerncost.plan.sections.attribution import attribution_configs
from kerncost.report.model.bill import item_in_words

GROUPS = {"pti": ["pti"], "branches": ["spectre_v2", "bhi"], "buffers": ["mds"]}


def dataset(rng, groups=GROUPS, failed=None):
    """PTI costs 50, the branches 20, the buffers nothing; the first two together cost 10 more."""
    configs = attribution_configs(groups)
    drift = rng.normal(0, 30, 8)

    def series(config):
        pti, branches = (config.settings.get(name, "off") != "off" for name in ("pti", "bhi"))
        cost = {(False, False): 0, (True, False): 50, (False, True): 20, (True, True): 80}[pti, branches]
        values = 200 + cost + drift + rng.normal(0, 1, 8)
        gap = Gap("failed", "it panicked") if config.name == failed else None
        known = {"workload": "w", "metric": Metric("time", "ns", primary=True), "interleaving": "run"}
        return Series(**known, config=config.name, values=values.tolist(), rounds=range(8), gap=gap)

    return Dataset(series=tuple(map(series, configs)), configs=tuple(configs), baseline="all off", groups=groups)


def costs(data):
    (bill,) = bills_of(data)
    return {(item.part, item.group): item.cost for item in bill.items}


TRUTH = {
    **{("alone", group): cost for group, cost in zip(GROUPS, (50, 20, 0), strict=True)},
    **{("left_out", group): cost for group, cost in zip(GROUPS, (60, 30, 0), strict=True)},
    ("interactions", None): 10,
    ("total", None): 80,
}


def test_the_bill_adds_up_and_its_intervals_hold_together():
    rng, covered = np.random.default_rng(3), 0
    for _ in range(300):
        found = costs(dataset(rng))
        parts = sum(cost.change for (part, _), cost in found.items() if part in ("alone", "interactions"))
        assert parts == pytest.approx(found["total", None].change)
        covered += all(found[key].interval[0] <= truth <= found[key].interval[1] for key, truth in TRUTH.items())
    assert 0.93 <= covered / 300 < 1
    assert found["alone", "branches"].verdict == "different"


def test_a_failed_config_spoils_only_the_items_that_need_it():
    found = costs(dataset(np.random.default_rng(1), failed="only pti"))
    assert {key for key, cost in found.items() if cost.change is None} == {("alone", "pti"), ("interactions", None)}
    assert found["alone", "pti"].reason == "only pti: it panicked"


@pytest.mark.parametrize(("count", "configs", "items"), [(1, 2, 2), (2, 4, 6), (3, 8, 8)])
def test_no_config_is_measured_twice(count, configs, items):
    data = dataset(np.random.default_rng(1), dict(list(GROUPS.items())[:count]))
    assert (len(data.configs), len(costs(data))) == (configs, items)


def test_the_bill_of_a_rate_is_that_of_the_time_for_the_same_work():
    times = dataset(np.random.default_rng(1))
    rate = Metric("rate", "req/s", "higher", primary=True)
    series = [replace(own, metric=rate, values=[1e6 / value for value in own.values]) for own in times.series]
    (bill,) = bills_of(replace(times, series=tuple(series)))
    for item in bill.items:
        assert item.cost.change_percent == pytest.approx(costs(times)[item.part, item.group].change_percent)
        assert (item.cost.unit, item.cost.better) == ("s/req", "lower")
    words = {(item.part, item.group): item_in_words(item).split("  ")[1] for item in bill.items}
    assert (words["alone", "pti"], words["left_out", "pti"]) == ("slower", "saved")
