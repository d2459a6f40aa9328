"""The Bayesian model behind a bisection: which commits caused a step, and which measurement would tell most.

A revision's level is the good end's, plus the step of each culprit that it contains, plus its own offset: the luck
of its build, and all the small changes of other commits. Trials add noise to that. The levels, the steps and the
offsets' spread are unknown and integrated out. A hypothesis names one group of commits as the culprit, or two.

The axes in `einsum` are s for the offsets' spread, h for the hypothesis, k and j for its three coefficients (the good
end's level and two steps), r for the revision, and y for the outcome of a measurement.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from kerncost.stats.diagnostics import MAD_TO_DEVIATION
from kerncost.stats.intervals import Values

PRIOR_OF_TWO_CULPRITS = 0.1
# The prior chance of each standard deviation of the offsets, which is given as a share of the whole step.
PRIOR_OF_OFFSET_SPREAD = {0.0: 0.5, 0.06: 0.15, 0.125: 0.13, 0.25: 0.15, 0.4: 0.07}
# Two culprits are weighed only among this many of the smallest groups, which is where the search has closed in.
_MOST_GROUPS_FOR_TWO = 40
# Only this many of the likeliest hypotheses steer the search.
_MOST_STEERING_HYPOTHESES = 60
# The outcomes of a measurement that are considered, where the good end is 0 and the bad end is 1.
_OUTCOMES = np.linspace(-1.0, 2.0, 241)


@dataclass(frozen=True)
class RevisionMeans:
    """Each revision's mean and number of trials, on a scale from 0 at the good end to 1 at the bad."""

    means: Values
    counts: Values
    # The standard deviation of one trial.
    deviation: float


def _clip_spikes(samples: Sequence[Values]) -> list[Values]:
    """Pulls spikes in to three deviations from their sample's median. That is to locate a step, never to size it."""
    jumps = np.concatenate([np.abs(np.diff(sample)) for sample in samples])
    limit = 3 * MAD_TO_DEVIATION * float(np.median(jumps)) / math.sqrt(2)
    return [
        np.clip(sample, np.median(sample) - limit, np.median(sample) + limit) if len(sample) > 2 and limit else sample
        for sample in samples
    ]


def revision_means(samples: Sequence[Values]) -> RevisionMeans:
    """Sums up each revision's trials. The first two samples are of the good and the bad end; others may be empty."""
    samples = _clip_spikes(samples)
    counts = np.array([len(sample) for sample in samples], dtype=np.float64)
    means = np.array([sample.mean() if len(sample) else 0.0 for sample in samples])
    squares = sum(float(((sample - mean) ** 2).sum()) for sample, mean in zip(samples, means, strict=True))
    step = float(means[1] - means[0]) or 1.0
    # The divisor is two less than the degrees of freedom, as in the variance of Student's t.
    deviation = math.sqrt(squares / max(np.maximum(counts - 1, 0).sum() - 2, 1)) / abs(step)
    return RevisionMeans((means - means[0]) / step, counts, max(deviation, 0.01))


class CulpritPosterior:
    """The chance that each group of commits holds a culprit, given the trials so far.

    A group is a set of commits that no measured revision tells apart. `contains[g, r]` is True if revision r has the
    commits of group g, and `sizes[g]` is their number.
    """

    def __init__(self, observed: RevisionMeans, contains: NDArray[np.bool_], sizes: Values) -> None:
        self._observed = observed
        # Every hypothesis names two groups. A single culprit's second is an extra group that no revision contains.
        no_group = len(sizes)
        pairs = combinations(np.argsort(sizes, kind="stable")[:_MOST_GROUPS_FOR_TWO].tolist(), 2)
        hypotheses = np.array([*((group, no_group) for group in range(len(sizes))), *pairs])
        is_pair = hypotheses[:, 1] != no_group
        shares = np.append(sizes / sizes.sum(), 1.0)
        prior = shares[hypotheses].prod(axis=1)
        prior *= np.where(is_pair, 2 * PRIOR_OF_TWO_CULPRITS, 1 - PRIOR_OF_TWO_CULPRITS)
        revision_count = contains.shape[1]
        membership = np.vstack([contains, np.zeros(revision_count)])
        design = np.concatenate([np.ones((len(prior), 1, revision_count)), membership[hypotheses]], axis=1)
        prior_coefficients = np.where(is_pair[:, None], [0, 0.5, 0.5], [0, 1.0, 0])
        log_evidence, self._levels, self._level_variances = self._fit(design, prior_coefficients)
        log_joint = log_evidence + np.log(prior) + np.log(list(PRIOR_OF_OFFSET_SPREAD.values()))[:, None]
        # By spread and hypothesis; then by hypothesis alone.
        self._joint = np.exp(log_joint - log_joint.max())
        self._joint /= self._joint.sum()
        self._chances = self._joint.sum(axis=0)
        self.chance_of_two = float(self._chances[is_pair].sum())
        self.chance_by_group = np.bincount(hypotheses.ravel(), self._chances.repeat(2), no_group + 1)[:no_group]

    def _fit(self, design: Values, prior_coefficients: Values) -> tuple[Values, Values, Values]:
        """Fits a Bayesian linear regression for each spread and hypothesis.

        Returns the logarithm of the evidence, and the posterior mean and variance of each revision's level.
        """
        observed = self._observed
        offset_variances = np.array(list(PRIOR_OF_OFFSET_SPREAD))[:, None] ** 2
        weights = observed.counts / (observed.deviation**2 + observed.counts * offset_variances)
        prior_levels = np.einsum("hk,hkr->hr", prior_coefficients, design)
        weighted = design[None] * weights[:, None, None, :]
        # Each step is expected to within half of the whole.
        precision = weighted @ design.transpose(0, 2, 1) + 4 * np.eye(3)
        covariance = np.linalg.inv(precision)
        residuals = observed.means - prior_levels
        gradient = np.einsum("shkr,hr->shk", weighted, residuals)
        shift = np.einsum("shkj,shj->shk", covariance, gradient)
        misfit = weights @ (residuals**2).T - (gradient * shift).sum(axis=2)
        log_weights = np.log(np.where(observed.counts > 0, weights, 1)).sum(axis=1)
        log_evidence = (log_weights[:, None] - misfit - np.linalg.slogdet(precision)[1]) / 2
        # A revision's own trials tell of its offset, and so pull its level away from the fitted one.
        fitted = prior_levels + np.einsum("shk,hkr->shr", shift, design)
        offset_share = (weights * offset_variances)[:, None]
        levels = fitted + offset_share * (observed.means - fitted)
        fitted_variances = ((covariance @ design) * design).sum(axis=2)
        variances = (1 - offset_share) * offset_variances[:, None] + (1 - offset_share) ** 2 * fitted_variances
        return log_evidence, levels, variances

    def expected_information(self, trials: int) -> Values:
        """Returns for each revision the bits about the culprits that this many more trials are expected to give."""
        likely = np.argsort(-self._chances)[:_MOST_STEERING_HYPOTHESES]
        likely = likely[self._chances[likely] > 1e-9]
        chances = self._chances[likely] / self._chances[likely].sum()
        chance_of_spread = (self._joint[:, likely] / self._chances[likely])[..., None]
        levels = self._levels[:, likely]
        means = (chance_of_spread * levels).sum(axis=0)
        variances = (chance_of_spread * (self._level_variances[:, likely] + (levels - means) ** 2)).sum(axis=0)
        # A narrower bell would fall between the outcomes.
        least_variance = (2 * (_OUTCOMES[1] - _OUTCOMES[0])) ** 2
        variances = np.maximum(variances + self._observed.deviation**2 / trials, least_variance)
        likelihoods = np.exp(-((_OUTCOMES - means[..., None]) ** 2) / (2 * variances[..., None])) + 1e-300
        likelihoods /= likelihoods.sum(axis=2, keepdims=True)
        overall = np.einsum("h,hry->ry", chances, likelihoods)
        return np.asarray(np.einsum("h,hry->r", chances, likelihoods * np.log2(likelihoods / overall)))
