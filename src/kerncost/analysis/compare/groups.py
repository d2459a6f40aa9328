"""Tests all the configs of one metric at once: checks the assumptions, chooses a test, and tests the pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kerncost.analysis.compare.contrasts import aligned_values, are_interleaved
from kerncost.errors import InputError
from kerncost.model.findings import Series
from kerncost.records import json_keys
from kerncost.stats import anova, posthoc
from kerncost.stats.anova import FTest, Groups, RankTest
from kerncost.stats.intervals import common_scale
from kerncost.stats.normality import NormalityTest, shapiro_wilk

# More letters than this help nobody.
MOST_CONFIGS_FOR_LETTERS = 16
# Testing all the pairs of this many takes some seconds.
MOST_CONFIGS_FOR_PAIRS = 300
# With fewer values a rank test can hardly find anything, however large the difference.
FEWEST_VALUES_FOR_RANKS = 6
# Tests of means bear mild departures from normality, so only strong evidence counts.
NOT_NORMAL_P = 0.01
# Levene's test is weak on small samples, so a large ratio of variances counts without it.
UNEQUAL_VARIANCE_RATIO = 4.0


@json_keys("configs different statistic p")
@dataclass(frozen=True)
class PairResult:
    """Whether two configs differ, by a post-hoc test."""

    configs: tuple[str, str]
    different: bool
    statistic: float | None
    p: float | None


@json_keys("source df sum_of_squares mean_square F p")
@dataclass(frozen=True)
class AnovaRow:
    """One row of a table of the analysis of variance. The squares are in the square of the metric's unit."""

    source: Literal["configs", "rounds", "error", "total"]
    df: int
    sum_of_squares: float
    mean_square: float | None = None
    F: float | None = None
    p: float | None = None


@json_keys(
    "target workload metric F df p ss_model ss_error levene_F levene_p brown_forsythe shapiro welch kruskal",
    "blocks test test_p why posthoc groups pairs table",
)
@dataclass(frozen=True, kw_only=True)
class GroupTests:
    """The tests of all the configs of one metric. A test that the data cannot support is None.

    The fields from `F` to `levene_p` are those of the classical one-way analysis, whichever test was chosen.
    """

    target: str
    workload: str
    metric: str
    F: float | None = None
    df: tuple[float, float] | None = None
    p: float | None = None
    ss_model: float | None = None
    ss_error: float | None = None
    levene_F: float | None = None  # noqa: N815
    levene_p: float | None = None
    brown_forsythe: FTest | None = None
    shapiro: NormalityTest | None = None
    welch: FTest | None = None
    kruskal: RankTest | None = None
    blocks: FTest | None = None
    # The overall test that was chosen, its p, and why it was chosen or why there is none.
    test: str | None = None
    test_p: float | None = None
    why: str = ""
    # The method for the pairs, and each config's letters. Configs that share a letter do not differ.
    posthoc: str | None = None
    groups: dict[str, str] | None = None
    pairs: tuple[PairResult, ...] = ()
    # The analysis of variance: with the rounds as blocks if that is the chosen test, and else the classical one.
    table: tuple[AnovaRow, ...] = ()


def _choose_method(tests: GroupTests, groups: Groups, *, is_interleaved: bool) -> tuple[str, str]:
    """Returns the post-hoc method that suits the data, and the reason in words."""
    if is_interleaved:
        return "paired-t", "the configs were measured in the same rounds"
    sums = anova.SumsOfSquares.of(groups)
    if tests.shapiro and tests.shapiro.p < NOT_NORMAL_P and sums.sizes.min() >= FEWEST_VALUES_FOR_RANKS:
        return "dscf", f"the values are not normal (Shapiro-Wilk p {tests.shapiro.p:.2g})"
    if sums.sizes.min() < 2:
        return "tukey", "a config has one value, so its spread has to be taken from the others"
    if tests.levene_p is not None and tests.levene_p < posthoc.ALPHA:
        return "games-howell", f"the variances differ (Levene p {tests.levene_p:.2g})"
    variances = sums.squares / (sums.sizes - 1)
    if variances.max() > UNEQUAL_VARIANCE_RATIO * variances.min():
        return "games-howell", f"one variance is more than {UNEQUAL_VARIANCE_RATIO:g} times another"
    if sums.sizes.min() != sums.sizes.max():
        return "games-howell", "the sizes differ, so unequal variances would mislead a pooled test"
    return "tukey", "the sizes are equal, and nothing speaks against equal variances"


def _why_untestable(method: str, tests: GroupTests, groups: Groups) -> str | None:
    """Returns in words why the method cannot be used on these groups; None if it can."""
    if max(map(len, groups)) < 2:
        return "each config has a single value, so nothing can be tested"
    if tests.F is None and method != "dscf":
        return "the values do not vary within any config, so there is no noise to test against"
    if method in ("games-howell", "paired-t") and min(map(len, groups)) < 2:
        return "this test needs two values of every config"
    return None


def _run_overall_tests(members: Sequence[Series], groups: Groups, scale: float) -> GroupTests:
    """Runs every test of all groups at once. `groups` are the values of `members`, divided by `scale`."""
    sums = anova.SumsOfSquares.of(groups)
    classical = anova.one_way(groups)
    levene = anova.levene(groups)
    return GroupTests(
        target=members[0].target,
        workload=members[0].workload,
        metric=members[0].metric.name,
        F=classical.F if classical else None,
        df=classical.df if classical else None,
        p=classical.p if classical else None,
        ss_model=sums.model_squares * scale * scale,
        ss_error=sums.error_squares * scale * scale,
        levene_F=levene.F if levene else None,
        levene_p=levene.p if levene else None,
        brown_forsythe=anova.brown_forsythe(groups),
        shapiro=shapiro_wilk(anova.standardised_residuals(groups)),
        welch=anova.welch_anova(groups),
        kruskal=anova.kruskal_wallis(groups) if sums.error_df else None,
        blocks=anova.randomised_blocks(groups) if are_interleaved(members) else None,
    )


def _with_overall_test(tests: GroupTests, method: str) -> GroupTests:
    """Returns the tests with `test` and `test_p` set to the overall test that goes with a post-hoc method."""
    by_method: dict[str, tuple[str, GroupTests | FTest | RankTest | None]] = {
        "games-howell": ("welch", tests.welch),
        "dscf": ("kruskal", tests.kruskal),
        "paired-t": ("blocks", tests.blocks),
    }
    name, result = by_method.get(method, ("anova", tests))
    return replace(tests, test=name, test_p=result.p if result else None)


def _anova_table(tests: GroupTests) -> tuple[AnovaRow, ...]:
    """Returns the sums of squares behind the classical test or that in blocks; none where there is no such test."""
    if not (
        tests.df and tests.ss_model is not None and tests.ss_error and math.isfinite(tests.ss_model + tests.ss_error)
    ):
        return ()
    model_df, within_df = map(int, tests.df)
    ratio, p, error_df, error_squares = tests.F, tests.p, within_df, tests.ss_error
    block_rows = []
    if tests.test == "blocks" and tests.blocks and tests.blocks.F:
        ratio, p, error_df = tests.blocks.F, tests.blocks.p, int(tests.blocks.df[1])
        error_squares = tests.ss_model / model_df / ratio * error_df
        round_df, round_squares = within_df - error_df, max(tests.ss_error - error_squares, 0)
        block_rows.append(AnovaRow("rounds", round_df, round_squares, round_squares / round_df))
    return (
        AnovaRow("configs", model_df, tests.ss_model, tests.ss_model / model_df, ratio, p),
        *block_rows,
        AnovaRow("error", error_df, error_squares, error_squares / error_df),
        AnovaRow("total", model_df + within_df, tests.ss_model + tests.ss_error),
    )


def _with_pairs(tests: GroupTests, method: str, configs: Sequence[str], groups: Groups) -> GroupTests:
    """Returns the tests with the result of every pair of configs, and with their letters."""
    if len(groups) > MOST_CONFIGS_FOR_PAIRS:
        raise InputError(
            f"--posthoc tests every pair of at most {MOST_CONFIGS_FOR_PAIRS} configs, not {len(groups):,}. "
            "Leave it out, or compare fewer configs."
        )
    pairs = posthoc.METHODS[method](groups)
    letters = posthoc.letters(anova.SumsOfSquares.of(groups).means.tolist(), pairs)
    return replace(
        tests,
        posthoc=method,
        groups=dict(zip(configs, letters, strict=True)) if letters else None,
        pairs=tuple(
            PairResult((configs[pair.first], configs[pair.second]), pair.different, pair.statistic, pair.p)
            for pair in pairs
        ),
    )


def group_tests(members: Sequence[Series], requested_method: str | None) -> GroupTests | None:
    """Tests the series of one metric against each other. Returns None unless at least two have values."""
    members = [series for series in members if not series.gap and len(series.values)]
    if len(members) < 2:
        return None
    all_values = aligned_values(members)
    if not len(all_values[0]):
        return None
    scale = common_scale(*all_values)
    groups = [values / scale for values in all_values]
    tests = _run_overall_tests(members, groups, scale)
    if requested_method:
        method, why = requested_method, "you asked for it"
    else:
        method, why = _choose_method(tests, groups, is_interleaved=are_interleaved(members))
    if why_not := _why_untestable(method, tests, groups):
        return replace(tests, why=why_not)
    tests = _with_overall_test(tests, method)
    tests = replace(tests, table=_anova_table(tests))
    if len(groups) > MOST_CONFIGS_FOR_LETTERS and not requested_method:
        return replace(tests, why=f"{why}; above {MOST_CONFIGS_FOR_LETTERS} configs, letters need --posthoc")
    return _with_pairs(replace(tests, why=why), method, [series.config for series in members], groups)
