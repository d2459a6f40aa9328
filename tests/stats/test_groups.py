"""Against SciPy, SAS's manual and first principles."""

import math
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kerncost.stats import anova, posthoc
from kerncost.stats.intervals import welch_estimate
from kerncost.stats.student import table_t

RNG = np.random.default_rng(5)
GROUPS = [RNG.normal(mean, deviation, n) for mean, deviation, n in ((10, 1, 5), (11, 2, 9), (13, 0.5, 7), (11.5, 1, 6))]


def test_welchs_interval_is_scipys_and_its_ratio_bounds_are_just_rejected():
    base, other = GROUPS[:2]
    estimate, reference = welch_estimate(base, other, 0.05), stats.ttest_ind(other, base, equal_var=False)
    assert (*estimate.interval, estimate.p) == pytest.approx((*reference.confidence_interval(0.95), reference.pvalue))
    for sign in (1, -1):
        for bound in welch_estimate(sign * base, sign * other, 0.05).interval_percent:
            scaled = (1 + sign * bound / 100) * base
            assert stats.ttest_ind(other, scaled, equal_var=False).pvalue == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("sizes", "deviations", "least"),
    [
        ((3, 15), (5, 1), 0.935),
        ((5, 5), (2, 6), 0.935),
        # Welch's approximation itself falls short where three values carry the noise; docs/compare.md says so.
        ((15, 3), (1, 10), 0.91),
    ],
)
def test_welchs_ratio_interval_covers_the_truth(sizes, deviations, least):
    rng = np.random.default_rng(6)
    pairs = ([rng.normal(*shape) for shape in zip((100, 300), deviations, sizes, strict=True)] for _ in range(1500))
    bounds = np.array([welch_estimate(*pair, 0.05).interval_percent for pair in pairs])
    assert least < np.mean((bounds[:, 0] < 200) & (bounds[:, 1] > 200)) < 0.975


@pytest.mark.parametrize(
    ("ours", "scipys"),
    [
        (anova.one_way, stats.f_oneway),
        (anova.welch_anova, lambda *groups: stats.f_oneway(*groups, equal_var=False)),
        (anova.brown_forsythe, lambda *groups: stats.levene(*groups, center="median")),
        (anova.levene, lambda *groups: stats.f_oneway(*((group - group.mean()) ** 2 for group in groups))),
    ],
)
def test_f_tests(ours, scipys):
    assert (ours(GROUPS).F, ours(GROUPS).p) == pytest.approx(tuple(scipys(*GROUPS)))


def test_the_degrees_of_freedom_are_those_behind_scipys_p():
    for test in (anova.welch_anova(GROUPS), anova.brown_forsythe(GROUPS)):
        assert stats.f.sf(test.F, *test.df) == pytest.approx(test.p)


@pytest.mark.parametrize("test", [anova.one_way, anova.welch_anova, anova.levene, anova.brown_forsythe])
@pytest.mark.parametrize("levels", [(0.1, 0.1), (0.1, 0.7)])
def test_constant_groups_give_no_test(test, levels):
    assert test([np.full(5, level) for level in levels]) is None


def test_one_constant_group_leaves_welchs_test_without_a_weight():
    assert anova.welch_anova([np.full(5, 0.1), *GROUPS]) is None


@pytest.mark.parametrize(("method", "equal_var"), [("tukey", True), ("games-howell", False)])
def test_range_tests(method, equal_var):
    reference = stats.tukey_hsd(*GROUPS, equal_var=equal_var).pvalue
    pairs = posthoc.METHODS[method](GROUPS)
    assert [pair.p for pair in pairs] == pytest.approx([reference[pair.first, pair.second] for pair in pairs], abs=1e-8)


def test_dscf_of_two_groups_with_ties_is_the_rank_sum_test():
    first, second = np.array([1.0, 2, 2, 3, 5]), np.array([2.0, 3, 5, 5, 8, 9])
    reference = stats.mannwhitneyu(first, second, use_continuity=False, method="asymptotic")
    assert posthoc.dscf([first, second])[0].p == pytest.approx(reference.pvalue)


def test_waller_duncan_on_the_red_clover_example_of_sass_manual():
    clover = [
        [19.4, 32.6, 27.0, 32.1, 33.0],
        [17.7, 24.8, 27.9, 25.2, 24.3],
        [20.7, 21.0, 20.5, 18.8, 18.6],
        [17.3, 19.4, 19.1, 16.9, 20.8],
        [17.0, 19.4, 9.1, 11.9, 15.8],
        [14.3, 14.4, 11.8, 11.6, 14.2],
    ]
    groups = [np.array(values) for values in clover]
    assert posthoc.waller_t(anova.one_way(groups).F, 5, 24) == pytest.approx(1.91873, abs=2e-4)
    # The means are 28.82, 23.98, 19.92, 18.70, 14.64 and 13.26, and SAS's least difference is 4.1665.
    letters = posthoc.letters([group.mean() for group in groups], posthoc.waller_duncan(groups))
    assert letters == ["A", "B", "BC", "CD", "DE", "E"]


def test_duncan_finds_nothing_inside_a_range_that_does_not_differ():
    spread = np.array([-1.0, 0, 1]) * math.sqrt(3)  # a mean's standard error is 1
    groups = [spread + mean for mean in (3.55, 3.5, 0)]  # the critical ranges are 3.461 and 3.586
    assert not any(pair.different for pair in posthoc.duncan(groups))
    groups[0] += 0.1
    assert sum(pair.different for pair in posthoc.duncan(groups)) == 2


def regression_f(cells, term):
    """Type III by its definition: what dropping a term from a sum-coded regression adds to the residuals."""
    shape = [max(levels) + 1 for levels in zip(*cells, strict=True)]
    codes = [np.vstack([np.eye(n - 1), -np.ones(n - 1)]) for n in shape]
    terms = [factors for size in range(len(shape) + 1) for factors in combinations(range(len(shape)), size)]
    y = np.concatenate(list(cells.values()))

    def fit(kept):
        rows = [
            [math.prod(parts) for factors in kept for parts in product(*(codes[f][cell[f]] for f in factors))]
            for cell, values in cells.items()
            for _ in values
        ]
        return np.linalg.lstsq(np.array(rows, dtype=float), y)[1][0], len(y) - len(rows[0])

    (full, full_df), (reduced, reduced_df) = fit(terms), fit([other for other in terms if other != term])
    return (reduced - full) / (reduced_df - full_df) / (full / full_df)


def test_factorial_anova_of_three_factors_with_unequal_cells():
    rng = np.random.default_rng(7)
    cells = {
        cell: rng.normal(cell[0] + cell[1] * cell[2], 1, rng.integers(2, 6))
        for cell in product(range(3), range(2), range(2))
    }
    tests = anova.factorial(cells, in_rounds=False)
    assert len(tests) == 7
    assert {term: test.F for term, test in tests.items()} == pytest.approx(
        {term: regression_f(cells, term) for term in tests}
    )


def test_in_rounds_a_test_of_one_contrast_is_a_paired_t_test():
    rng = np.random.default_rng(8)
    drift = rng.normal(0, 10, 8)
    cells = {cell: drift + rng.normal(cell[0] * cell[1], 1, 8) for cell in product(range(2), range(2))}
    reference = stats.ttest_rel(cells[1, 1] - cells[1, 0], cells[0, 1] - cells[0, 0])
    assert anova.factorial(cells, in_rounds=True)[0, 1].p == pytest.approx(reference.pvalue)
    assert anova.randomised_blocks([cells[0, 0], cells[1, 1]]).p == pytest.approx(
        stats.ttest_rel(cells[0, 0], cells[1, 1]).pvalue
    )


@given(st.lists(st.booleans(), min_size=15, max_size=15), st.permutations(range(6)))
def test_groups_share_a_letter_exactly_when_they_do_not_differ(differences, means):
    pairs = [
        posthoc.PairTest(*pair, different)
        for pair, different in zip(combinations(range(6), 2), differences, strict=True)
    ]
    letters = posthoc.letters(means, pairs)
    assert all(pair.different == set(letters[pair.first]).isdisjoint(letters[pair.second]) for pair in pairs)
    assert letters[means.index(5)].startswith("A")


@pytest.mark.parametrize("level", [80, 90, 95, 98, 99, 99.5])
def test_the_t_table_needs_no_scipy(level):
    expected = [round(stats.t.ppf(0.5 + level / 200, df), 3) for df in (*range(1, 101), math.inf)]
    assert [table_t(level, df) for df in range(1, 102)] == expected
