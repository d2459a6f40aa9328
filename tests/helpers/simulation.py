"""Simulated histories and series, for the tests and the benchmarks."""

import numpy as np

from kerncost.analysis.history.bisection import Bisection
from kerncost.analysis.history.suspects import SuspectGraph
from kerncost.model.campaigns import REFERENCE, Measurement, Point
from kerncost.model.history import Commit
from kerncost.model.workloads import Metric

TIME = Metric("time", "ns", "lower", True)


def linear_history(count):
    """Returns the suspects c1 to c<count>, without merges. The good end is c0."""
    return SuspectGraph([Commit(f"c{n}", [f"c{n - 1}"], n, "", "") for n in range(1, count + 1)])


class SimulatedMachine:
    """A machine that invents the trials of a history, in which `steps` has the cost of each culprit.

    Steps, noise, the offset of each build and the machine's drift are shares of the level. `spikes` is the share of
    trials that are off by ten times the noise, and the `broken` revisions do not build.
    """

    def __init__(self, rng, suspects, steps, *, noise, offset=0.0, drift=0.0, spikes=0.0, broken=()):
        self.rng = rng
        self.suspects = suspects
        self.noise = noise
        self.offset = offset
        self.drift = drift
        self.spikes = spikes
        self.broken = broken
        places = {commit.id: index for index, commit in enumerate(suspects.commits)}
        self._steps = {places[name]: step for name, step in steps.items()}
        self.offsets = {}
        self._slowdown = rng.normal(0, drift)

    def trial(self, revision):
        """Returns the time of one trial of a revision."""
        contents = self.suspects.contained_in(revision)
        level = 1 + sum(step for index, step in self._steps.items() if contents >> index & 1)
        level += self.offsets.setdefault(revision, self.rng.normal(0, self.offset))
        self._slowdown = 0.98 * self._slowdown + self.rng.normal(0, self.drift * (1 - 0.98**2) ** 0.5)
        noise = self.rng.normal(0, self.noise)
        if self.rng.random() < self.spikes:
            noise += 10 * self.noise
        return 100 * (level + noise) * (1 + self._slowdown)

    def measure(self, request, paired):
        """Returns the measurement of a run. With `paired`, the reference build runs in it too."""
        point = Point("", request.purpose, request.revision, request.before)
        measurement = Measurement(run="", point=point, workload="w", definition="", metric=TIME, margin_percent=1)
        sides = [revision for revision in (request.before, request.revision) if revision]
        if paired:
            sides.insert(0, REFERENCE)
        for number in range(request.rounds):
            for side in self.rng.permutation(sides).tolist():
                if side in self.broken:
                    measurement.failures.setdefault(side, []).append("NORUN: it does not build")
                else:
                    measurement.values.setdefault(side, {})[number] = self.trial(side)
        return measurement

    def bisect(self, *, paired=False, good="c0", most_trials=1000):
        """Runs a bisection until it ends or has used its trials, and returns its last state."""
        measurements = []
        while True:
            bisection = Bisection(self.suspects, good, self.suspects.commits[-1].id, measurements)
            if not bisection.next_request or bisection.trials >= most_trials:
                return bisection
            measurements = [*measurements, self.measure(bisection.next_request, paired)]


def culprits_of(bisection):
    """Returns the ids of the commits that a bisection names."""
    return [group.commits[0].id for group in bisection.culprits]


def bisections(count, *, seed=1, paired=False, **conditions):
    """Bisects 1,000 commits with a 3% step, `count` times.

    Returns the shares that were right and confidently wrong, and the mean number of builds and trials.
    """
    rng = np.random.default_rng(seed)
    suspects = linear_history(1000)
    rows = []
    for _ in range(count):
        culprit = f"c{rng.integers(1, 1001)}"
        bisection = SimulatedMachine(rng, suspects, {culprit: 0.03}, **conditions).bisect(paired=paired)
        sure = [group for group in bisection.suspect_groups if group.confidence >= 0.95]
        wrong = any(culprit not in [commit.id for commit in group.commits] for group in sure)
        rows.append([culprits_of(bisection) == [culprit], wrong, bisection.builds, bisection.trials])
    return dict(zip(("right", "wrong", "builds", "trials"), np.mean(rows, axis=0).tolist(), strict=True))


def flat(rng, kind, count):
    """Returns a series around 100 with a deviation of 1, whose noise is normal, spiky or autocorrelated."""
    noise = rng.normal(size=count)
    if kind == "spiky":
        noise[rng.random(count) < 0.03] += 10
    if kind == "autocorrelated":
        for index in range(1, count):
            noise[index] = 0.5 * noise[index - 1] + 0.75**0.5 * noise[index]
    return 100 + noise
