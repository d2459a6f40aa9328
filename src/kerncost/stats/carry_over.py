"""Tests whether a trial's value depends on the config of the trial before it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from kerncost.stats.intervals import Values, common_scale

Codes = NDArray[np.int64]

# With fewer degrees of freedom, one stray value would decide the test.
_FEWEST_DF = 5


@dataclass(frozen=True)
class CarryOver:
    p: float
    # The configs after which values are highest and lowest, and that difference in percent of the mean.
    highest: int
    lowest: int
    percent: float


def _within_rounds(columns: Values, rounds: Codes) -> Values:
    """Each column's deviations from its mean in the same round."""
    _, places, counts = np.unique(rounds, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), columns.shape[1]))
    np.add.at(sums, places, columns)
    return np.asarray(columns - (sums / counts[:, None])[places])


def _fit(design: Values, values: Values) -> tuple[Values, float, int]:
    """Least squares: the coefficients, the sum of the squared residuals, and the design's rank."""
    coefficients, _, rank, _ = np.linalg.lstsq(design, values, rcond=1e-9)
    residuals = values - design @ coefficients
    return np.asarray(coefficients, dtype=np.float64), float(residuals @ residuals), int(rank)


def carry_over(values: Values, *, rounds: Codes, configs: Codes, previous: Codes) -> CarryOver | None:
    """The F test of the previous config's effect, after those of the round and the config. None if it cannot tell."""
    if not len(values) or not (level := abs(float((values := values / common_scale(values)).mean()))):
        return None
    codes = np.arange(max(configs.max(), previous.max()) + 1)
    own, before = (_within_rounds((side[:, None] == codes).astype(np.float64), rounds) for side in (configs, previous))
    deviations = _within_rounds(values[:, None], rounds)[:, 0]
    _, squares_without, rank_without = _fit(own, deviations)
    coefficients, squares, rank = _fit(np.hstack([own, before]), deviations)
    df = rank - rank_without, len(values) - len(np.unique(rounds)) - rank
    if df[0] < 1 or df[1] < _FEWEST_DF:
        return None
    # The floor keeps rounding errors from passing for an effect in values without noise.
    ratio = max(squares_without - squares, 0) / df[0] / max(squares / df[1], 1e-20)
    effects = coefficients[len(codes) :]
    return CarryOver(
        float(fdtrc(*df, ratio)), int(effects.argmax()), int(effects.argmin()), 100 * float(np.ptp(effects)) / level
    )
