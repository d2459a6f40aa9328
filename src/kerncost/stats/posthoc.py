"""Which pairs of groups differ, and the letters that say so."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, combinations
from string import ascii_lowercase, ascii_uppercase

import numpy as np
from scipy import optimize, special, stats

from kerncost.model.findings import CONFIDENCE
from kerncost.stats.anova import Groups, Spread, one_way
from kerncost.stats.diagnostics import ranks_of
from kerncost.stats.intervals import paired, two_sided_p, welch_df
from kerncost.stats.studentized_range import upper_tail

ALPHA = 1 - CONFIDENCE
# How much worse a false difference is than a missed one. SAS's default, which plays the part of 5%.
WALLER_K_RATIO = 100


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    different: bool
    statistic: float | None = None
    p: float | None = None


def _pairs_of(groups: Groups) -> Iterable[tuple[int, int]]:
    return combinations(range(len(groups)), 2)


def _by_p(first: int, second: int, statistic: float | None, p: float) -> Pair:
    return Pair(first, second, p < ALPHA, statistic, p)


def _range_p(statistic: float, k: int, df: float) -> float:
    """The studentized range's upper tail. Student's t bounds it on both sides, and is exact for two groups."""
    single = two_sided_p(statistic, math.sqrt(2), df)
    if k == 2 or single < 1e-12:
        return min(1.0, single * k * (k - 1) / 2)
    tail = upper_tail(statistic, k, df)
    return min(max(tail, single), single * k * (k - 1) / 2, 1.0)


def _pooled_t(groups: Groups) -> tuple[dict[tuple[int, int], float], int]:
    spread = Spread.of(groups)
    variance = spread.error_squares / spread.error_df
    return {
        (i, j): float(abs(spread.means[i] - spread.means[j]))
        / math.sqrt(variance * (1 / spread.sizes[i] + 1 / spread.sizes[j]))
        for i, j in _pairs_of(groups)
    }, spread.error_df


def tukey_kramer(groups: Groups) -> list[Pair]:
    ts, df = _pooled_t(groups)
    return [_by_p(*pair, t * math.sqrt(2), _range_p(t * math.sqrt(2), len(groups), df)) for pair, t in ts.items()]


def scheffe(groups: Groups) -> list[Pair]:
    (ts, df), model_df = _pooled_t(groups), len(groups) - 1
    return [
        _by_p(*pair, t**2 / model_df, float(special.fdtrc(model_df, df, t**2 / model_df))) for pair, t in ts.items()
    ]


def games_howell(groups: Groups) -> list[Pair]:
    spread, pairs = Spread.of(groups), []
    variances = (spread.squares / (spread.sizes * (spread.sizes - 1))).tolist()
    for i, j in _pairs_of(groups):
        distance, error = float(abs(spread.means[i] - spread.means[j])), math.sqrt((variances[i] + variances[j]) / 2)
        if error:
            df = welch_df(variances[i], len(groups[i]), variances[j], len(groups[j]))
            pairs.append(_by_p(i, j, distance / error, _range_p(distance / error, len(groups), df)))
        else:
            pairs.append(Pair(i, j, distance > 0))
    return pairs


def _harmonic_error(spread: Spread) -> float:
    """The standard error of a mean, for groups of the harmonic mean size."""
    return math.sqrt(spread.error_squares / spread.error_df * float((1 / spread.sizes).mean()))


def duncan(groups: Groups) -> list[Pair]:
    spread = Spread.of(groups)
    order, error = np.argsort(-spread.means, kind="stable").tolist(), _harmonic_error(spread)
    pairs: list[Pair] = []
    # For each place in the order, the last place of any range around it that does not differ.
    alike_until = [0] * len(groups)
    # Widest ranges first: nothing inside a range that does not differ may differ.
    for high, low in sorted(_pairs_of(groups), key=lambda pair: pair[0] - pair[1]):
        statistic, steps = float(spread.means[order[high]] - spread.means[order[low]]) / error, low - high
        protected = low <= alike_until[high]
        different = not protected and _range_p(statistic, steps + 1, spread.error_df) < 1 - CONFIDENCE**steps
        if not different and not protected:
            alike_until[high:low] = [max(end, low) for end in alike_until[high:low]]
        pairs.append(Pair(min(order[high], order[low]), max(order[high], order[low]), different, statistic))
    return pairs


@lru_cache(maxsize=256)
def waller_t(ratio: float, model_df: int, error_df: int) -> float:
    """Waller and Duncan's (1969) critical t for an observed F: where the expected losses balance.

    Given w, the share of the variance between means that is only noise, a true difference has a t
    distribution around the observed one shrunk by 1 - w. The posterior of w follows from F.
    """
    df = model_df + error_df
    # The midpoint rule on log w, which resolves the peak near 1/F however large F is.
    edges = np.linspace(-40 - math.log(max(ratio, 1)), 0, 20_001)
    w = np.exp((edges[:-1] + edges[1:]) / 2)
    log_weights = model_df / 2 * np.log(w) - df / 2 * np.log1p(model_df * ratio * w / error_df)
    scales = np.sqrt((1 - w) * (error_df + model_df * ratio * w) / df)
    weights = np.exp(log_weights - log_weights.max()) * scales

    def expected_excess(t: float) -> float:
        z = t * (1 - w) / scales
        return float(weights @ (z * special.stdtr(df, z) + (df + z**2) / (df - 1) * stats.t.pdf(z, df)))

    def balance(t: float) -> float:
        return expected_excess(t) - WALLER_K_RATIO * expected_excess(-t)

    return float(optimize.brentq(balance, 0, 1e4, xtol=1e-7)) if balance(1e4) > 0 else math.inf


def waller_duncan(groups: Groups) -> list[Pair]:
    spread, test = Spread.of(groups), one_way(groups)
    critical = waller_t(test.F, len(groups) - 1, spread.error_df) if test else 0.0
    error = _harmonic_error(spread) * math.sqrt(2)
    ts = {(i, j): float(abs(spread.means[i] - spread.means[j])) / error for i, j in _pairs_of(groups)}
    return [Pair(*pair, t > critical, t) for pair, t in ts.items()]


def dscf(groups: Groups) -> list[Pair]:
    """Dwass, Steel, Critchlow and Fligner: each pair's rank sum, against the studentized range."""
    pairs = []
    for i, j in _pairs_of(groups):
        ranks = ranks_of(np.concatenate([groups[i], groups[j]]))
        n, m = len(groups[i]), len(groups[j])
        # The ranks' own variance allows for ties.
        variance = n * m * float(ranks.var()) / (n + m - 1)
        statistic = abs(float(ranks[:n].sum()) - n * (n + m + 1) / 2) * math.sqrt(2 / variance) if variance else 0.0
        pairs.append(_by_p(i, j, statistic, _range_p(statistic, len(groups), math.inf)))
    return pairs


def paired_t(groups: Groups) -> list[Pair]:
    """For groups that were measured in the same rounds, with Bonferroni's correction."""
    count = math.comb(len(groups), 2)
    ps = {(i, j): paired(groups[i], groups[j], ALPHA).p for i, j in _pairs_of(groups)}
    return [_by_p(*pair, None, 1.0 if p is None else min(1.0, p * count)) for pair, p in ps.items()]


METHODS: dict[str, Callable[[Groups], list[Pair]]] = {
    "scheffe": scheffe,
    "duncan": duncan,
    "waller": waller_duncan,
    "tukey": tukey_kramer,
    "games-howell": games_howell,
    "dscf": dscf,
    "paired-t": paired_t,
}


def letters(means: Sequence[float], pairs: Iterable[Pair]) -> list[str] | None:
    """Groups share a letter exactly when they do not differ. A has the largest mean; None if letters run out."""
    alphabet = ascii_uppercase + ascii_lowercase
    sets = {frozenset(range(len(means)))}
    for pair in pairs:
        if pair.different:
            both = {pair.first, pair.second}
            split = {members for members in sets if both <= members}
            parts = {members - {one} for members in split for one in both}
            sets -= split
            sets |= {part for part in parts if not any(part < other for other in chain(sets, parts))}
            if len(sets) > 10 * len(alphabet):
                return None
    if len(sets) > len(alphabet):
        return None
    ordered = sorted(sets, key=lambda each: sorted((-means[index], index) for index in each))
    return [
        "".join(alphabet[place] for place, each in enumerate(ordered) if index in each) for index in range(len(means))
    ]
