import math

import numpy as np
import pytest
from scipy import stats
from support import cli, cli_json, long_table

from kerncost.stats.studentized_range import upper_tail


@pytest.mark.parametrize("k", [3, 12, 200])
@pytest.mark.parametrize("df", [1, 5.5, 60, 1400, math.inf])
def test_the_tail_is_scipys(k, df):
    for q in (0.0, 1.5, 4, 7, 40):
        assert upper_tail(q, k, df) == pytest.approx(stats.studentized_range.sf(q, k, df), abs=1e-7)


def test_many_configs_get_their_pairs_and_too_many_are_refused():
    rng = np.random.default_rng(1)
    groups = {f"c{number}": rng.normal(100 + 50 * (number % 2), 1, 4) for number in range(301)}
    assert "at most 300 configs" in cli("compare", long_table(groups), "--posthoc", "tukey", status=2).stderr
    (tests,) = cli_json("compare", long_table(dict(list(groups.items())[:100])), "--posthoc", "tukey")["anova"]
    assert sum(pair["different"] for pair in tests["pairs"]) == 50 * 50
