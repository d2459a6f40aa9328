"""All the configs of one metric at once: the checks, the choice of a test, and the letters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kerncost.analysis.compare.contrasts import aligned, are_interleaved
from kerncost.errors import InputError
from kerncost.model.findings import Series
from kerncost.records import json_keys
from kerncost.stats import anova, posthoc
from kerncost.stats.anova import FTest, Groups, NormalityTest, RankTest
from kerncost.stats.intervals import common_scale

# More letters than this help nobody.
MOST_CONFIGS_FOR_LETTERS = 16
# The pairs of so many take some seconds.
MOST_CONFIGS_FOR_PAIRS = 300
# With fewer values a rank test can hardly find anything, however large the difference.
RANKS_MINIMUM = 6
# Tests of means bear mild departures from normality, so only strong evidence counts.
NOT_NORMAL_P = 0.01
# Levene's test is weak on small samples, so a large ratio of variances counts without it.
UNEQUAL_VARIANCE_RATIO = 4.0
_TEST_OF = {"games-howell": "welch", "dscf": "kruskal", "paired-t": "blocks"}


@json_keys("configs different statistic p")
@dataclass(frozen=True)
class PairResult:
    configs: tuple[str, str]
    different: bool
    statistic: float | None
    p: float | None


@json_keys(
    "target workload metric F df p ss_model ss_error levene_F levene_p brown_forsythe shapiro welch kruskal",
    "blocks test test_p why posthoc groups pairs",
)
@dataclass(frozen=True, kw_only=True)
class GroupTests:
    """The fields up to `levene_p` are those of the classical one-way analysis, whichever test was chosen."""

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
    test: str | None = None
    test_p: float | None = None
    why: str = ""
    posthoc: str | None = None
    groups: dict[str, str] | None = None
    pairs: tuple[PairResult, ...] = ()


def _choose(tests: GroupTests, groups: Groups, interleaved: bool) -> tuple[str, str]:
    spread = anova.Spread.of(groups)
    if interleaved:
        return "paired-t", "the configs were measured in the same rounds"
    if tests.shapiro and tests.shapiro.p < NOT_NORMAL_P and spread.sizes.min() >= RANKS_MINIMUM:
        return "dscf", f"the values are not normal (Shapiro-Wilk p {tests.shapiro.p:.2g})"
    if spread.sizes.min() < 2:
        return "tukey", "a config has one value, so its spread has to be taken from the others"
    variances = spread.squares / (spread.sizes - 1)
    if tests.levene_p is not None and tests.levene_p < posthoc.ALPHA:
        return "games-howell", f"the variances differ (Levene p {tests.levene_p:.2g})"
    if variances.max() > UNEQUAL_VARIANCE_RATIO * variances.min():
        return "games-howell", f"one variance is more than {UNEQUAL_VARIANCE_RATIO:g} times another"
    if spread.sizes.min() != spread.sizes.max():
        return "games-howell", "the sizes differ, so unequal variances would mislead a pooled test"
    return "tukey", "the sizes are equal, and nothing speaks against equal variances"


def _obstacle(method: str, tests: GroupTests, groups: Groups) -> str | None:
    if max(map(len, groups)) < 2:
        return "each config has a single value, so nothing can be tested"
    if tests.F is None and method != "dscf":
        return "the values do not vary within any config, so there is no noise to test against"
    if method in ("games-howell", "paired-t") and min(map(len, groups)) < 2:
        return "this test needs two values of every config"
    return None


def _all_tests(series: Sequence[Series], groups: Groups, scale: float) -> GroupTests:
    spread, classical, levene = anova.Spread.of(groups), anova.one_way(groups), anova.levene(groups)
    return GroupTests(
        target=series[0].target,
        workload=series[0].workload,
        metric=series[0].metric.name,
        F=classical.F if classical else None,
        df=classical.df if classical else None,
        p=classical.p if classical else None,
        ss_model=spread.model_squares * scale * scale,
        ss_error=spread.error_squares * scale * scale,
        levene_F=levene.F if levene else None,
        levene_p=levene.p if levene else None,
        brown_forsythe=anova.brown_forsythe(groups),
        shapiro=anova.shapiro_wilk(anova.standardised_residuals(groups)),
        welch=anova.welch_anova(groups),
        kruskal=anova.kruskal_wallis(groups) if spread.error_df else None,
        blocks=anova.randomised_blocks(groups) if are_interleaved(series) else None,
    )


def group_tests(members: Sequence[Series], forced: str | None) -> GroupTests | None:
    """None unless at least two configs have values."""
    series = [each for each in members if not each.gap and len(each.values)]
    if len(series) < 2 or not len((values := aligned(series))[0]):
        return None
    scale = common_scale(*values)
    groups = [each / scale for each in values]
    tests = _all_tests(series, groups, scale)
    method, why = (forced, "you asked for it") if forced else _choose(tests, groups, are_interleaved(series))
    if obstacle := _obstacle(method, tests, groups):
        return replace(tests, why=obstacle)
    name = _TEST_OF.get(method, "anova")
    chosen = tests if name == "anova" else getattr(tests, name)
    tests = replace(tests, test=name, test_p=chosen.p if chosen else None, why=why)
    if len(groups) > MOST_CONFIGS_FOR_LETTERS and not forced:
        return replace(tests, why=f"{why}; above {MOST_CONFIGS_FOR_LETTERS} configs, letters need --posthoc")
    if len(groups) > MOST_CONFIGS_FOR_PAIRS:
        raise InputError(f"--posthoc tests every pair of at most {MOST_CONFIGS_FOR_PAIRS} configs, not {len(groups):,}")
    pairs, names = posthoc.METHODS[method](groups), [each.config for each in series]
    letters = posthoc.letters(anova.Spread.of(groups).means.tolist(), pairs)
    return replace(
        tests,
        posthoc=method,
        groups=dict(zip(names, letters, strict=True)) if letters else None,
        pairs=tuple(PairResult((names[p.first], names[p.second]), p.different, p.statistic, p.p) for p in pairs),
    )
