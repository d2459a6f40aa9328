"""Tests of several groups at once. A test that the data cannot support gives None."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product

import numpy as np
from scipy import stats

from kerncost.records import json_keys
from kerncost.stats.intervals import Values, centred

Groups = Sequence[Values]

# Above this, SciPy's p for the Shapiro-Wilk test is not reliable.
SHAPIRO_LIMIT = 5000
# Sums of squares this far below the total are rounding errors.
_NEGLIGIBLE = 1e-20


@json_keys("F df p")
@dataclass(frozen=True)
class FTest:
    F: float
    df: tuple[float, float]
    p: float


@json_keys("H df p")
@dataclass(frozen=True)
class RankTest:
    H: float
    df: int
    p: float


@json_keys("W p")
@dataclass(frozen=True)
class NormalityTest:
    W: float
    p: float


@dataclass(frozen=True)
class Spread:
    """The parts of a one-way layout."""

    sizes: Values
    means: Values
    # Each group's sum of squared deviations from its mean.
    squares: Values

    @classmethod
    def of(cls, groups: Groups) -> "Spread":
        means, deviations = zip(*map(centred, groups), strict=True)
        sizes = np.array([len(group) for group in groups], dtype=np.float64)
        return cls(sizes, np.array(means), np.array([each @ each for each in deviations]))

    @property
    def model_squares(self) -> float:
        offsets = self.means - self.means[0]
        return float(self.sizes @ (offsets - np.average(offsets, weights=self.sizes)) ** 2)

    @property
    def error_squares(self) -> float:
        return float(self.squares.sum())

    @property
    def error_df(self) -> int:
        return int(self.sizes.sum()) - len(self.sizes)


def _f_test(model_squares: float, model_df: int, error_squares: float, error_df: int) -> FTest | None:
    if error_df < 1 or error_squares <= _NEGLIGIBLE * model_squares or not error_squares:
        return None
    ratio = max(model_squares, 0) / model_df / (error_squares / error_df)
    return FTest(ratio, (model_df, error_df), float(stats.f.sf(ratio, model_df, error_df)))


def one_way(groups: Groups) -> FTest | None:
    """SciPy's f_oneway gives no sums of squares, and NaN or a warning for constant groups."""
    spread = Spread.of(groups)
    return _f_test(spread.model_squares, len(groups) - 1, spread.error_squares, spread.error_df)


def welch_anova(groups: Groups) -> FTest | None:
    spread, k = Spread.of(groups), len(groups)
    if spread.squares.min() <= _NEGLIGIBLE * (spread.model_squares + spread.error_squares):
        return None
    weights = spread.sizes * (spread.sizes - 1) / (spread.squares / spread.squares.max())
    between = float(weights @ (spread.means - np.average(spread.means, weights=weights)) ** 2 / spread.squares.max())
    unevenness = float(((1 - weights / weights.sum()) ** 2 / (spread.sizes - 1)).sum()) / (k**2 - 1)
    ratio, df = between / (k - 1) / (1 + 2 * (k - 2) * unevenness), 1 / (3 * unevenness)
    return FTest(ratio, (k - 1, df), float(stats.f.sf(ratio, k - 1, df)))


def _spread_test(deviations: Groups) -> FTest | None:
    # The two deviations of a pair are always equal, so SAS too leaves such groups out.
    usable = [each for each in deviations if len(each) > 2]
    return one_way(usable) if len(usable) > 1 else None


def levene(groups: Groups) -> FTest | None:
    """On squared deviations from the means, as SAS does by default."""
    return _spread_test([centred(group)[1] ** 2 for group in groups])


def brown_forsythe(groups: Groups) -> FTest | None:
    return _spread_test([np.abs(group - np.median(group)) for group in groups])


def shapiro_wilk(values: Values) -> NormalityTest | None:
    deviations = centred(values[:: math.ceil(len(values) / SHAPIRO_LIMIT)])[1]
    if len(deviations) < 3 or not deviations.any():
        return None
    result = stats.shapiro(deviations / np.abs(deviations).max())
    return NormalityTest(float(result.statistic), float(result.pvalue))


def standardised_residuals(groups: Groups) -> Values:
    """Each in its own group's deviations, so that unequal spreads do not pass for a strange shape."""
    deviations = [centred(group)[1] for group in groups if len(group) > 2]
    scaled = [each / np.abs(each).max() for each in deviations if each.any()]
    return np.concatenate([each / each.std() for each in scaled] or [np.zeros(1)])


def kruskal_wallis(groups: Groups) -> RankTest | None:
    if min(group.min() for group in groups) == max(group.max() for group in groups):
        return None
    result = stats.kruskal(*groups)
    statistic = max(float(result.statistic), 0.0)
    return RankTest(statistic, len(groups) - 1, float(stats.chi2.sf(statistic, len(groups) - 1)))


def _within_rounds(groups: Groups, contrasts: Values) -> FTest | None:
    """Tests contrasts between groups that share their rounds, against how those vary from round to round."""
    orthonormal = np.linalg.qr(contrasts.T)[0].T
    means, deviations = zip(*map(centred, orthonormal @ (np.array(groups) - groups[0])), strict=True)
    rounds, df = len(groups[0]), len(contrasts)
    error_squares = sum(float(each @ each) for each in deviations)
    return _f_test(rounds * sum(mean**2 for mean in means), df, error_squares, df * (rounds - 1))


def _differences(levels: int) -> Values:
    return np.diff(np.eye(levels), axis=0)


def randomised_blocks(groups: Groups) -> FTest | None:
    """For groups that were measured in the same rounds."""
    return _within_rounds(groups, _differences(len(groups)))


def _between_cells(spread: Spread, contrasts: Values) -> FTest | None:
    effects = contrasts @ (spread.means - spread.means[0])
    squares = float(effects @ np.linalg.solve(contrasts / spread.sizes @ contrasts.T, effects))
    return _f_test(squares, len(contrasts), spread.error_squares, spread.error_df)


def factorial(cells: dict[tuple[int, ...], Values], *, in_rounds: bool) -> dict[tuple[int, ...], FTest | None]:
    """Every main effect and interaction of a full factorial design, by the indexes of its factors.

    Cells are keyed by their levels' indexes. The tests are of unweighted cell means (Type III), so
    cells may differ in size.
    """
    shape = [max(levels) + 1 for levels in zip(*cells, strict=True)]
    groups = [cells[key] for key in product(*map(range, shape))]
    spread, tests = Spread.of(groups), {}
    for size in range(1, len(shape) + 1):
        for term in combinations(range(len(shape)), size):
            parts = (_differences(n) if factor in term else np.ones((1, n)) for factor, n in enumerate(shape))
            contrasts = np.asarray(reduce(np.kron, parts), dtype=np.float64)
            tests[term] = _within_rounds(groups, contrasts) if in_rounds else _between_cells(spread, contrasts)
    return tests
