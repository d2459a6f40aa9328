"""Invented histories, for the tests and the benchmarks."""

import numpy as np

from kerncost.analysis.history.bisection import Bisection
from kerncost.analysis.history.suspects import Suspects
from kerncost.model.campaigns import REFERENCE, Measurement, Point
from kerncost.model.history import Commit
from kerncost.model.workloads import Metric

TIME = Metric("time", "ns", "lower", True)


def straight(count):
    """The good end is c0."""
    return Suspects([Commit(f"c{n}", [f"c{n - 1}"], n, "", "") for n in range(1, count + 1)])


class World:
    """Steps, noise, offsets and drift are shares of the level. Spikes are ten times the noise."""

    def __init__(self, rng, suspects, steps, *, noise, offset=0.0, drift=0.0, spikes=0.0, broken=()):
        self.rng, self.suspects, self.noise, self.offset = rng, suspects, noise, offset
        self.drift, self.spikes, self.broken = drift, spikes, broken
        places = {commit.id: index for index, commit in enumerate(suspects.commits)}
        self._steps = {places[name]: step for name, step in steps.items()}
        self.offsets, self._machine = {}, rng.normal(0, drift)

    def trial(self, revision):
        contents = self.suspects.contents(revision)
        level = 1 + sum(step for index, step in self._steps.items() if contents >> index & 1)
        level += self.offsets.setdefault(revision, self.rng.normal(0, self.offset))
        self._machine = 0.98 * self._machine + self.rng.normal(0, self.drift * (1 - 0.98**2) ** 0.5)
        noise = self.rng.normal(0, self.noise) + 10 * self.noise * (self.rng.random() < self.spikes)
        return 100 * (level + noise) * (1 + self._machine)

    def measure(self, order, paired):
        point = Point("", order.purpose, order.revision, order.before)
        found = Measurement(run="", point=point, workload="w", definition="", metric=TIME, margin_percent=1)
        sides = [REFERENCE] * paired + [each for each in (order.before, order.revision) if each]
        for number in range(order.rounds):
            for side in self.rng.permutation(sides).tolist():
                if side in self.broken:
                    found.failures.setdefault(side, []).append("NORUN: it does not build")
                else:
                    found.values.setdefault(side, {})[number] = self.trial(side)
        return found

    def bisect(self, *, paired=False, good="c0", most_trials=1000):
        measurements = []
        while True:
            state = Bisection(self.suspects, good, self.suspects.commits[-1].id, measurements)
            if not state.next_order or state.trials >= most_trials:
                return state
            measurements = [*measurements, self.measure(state.next_order, paired)]


def named(state):
    return [lead.commits[0].id for lead in state.culprits]


def bisections(count, *, seed=1, paired=False, **world):
    """Of 1,000 commits with a 3% step: the shares that are right and confidently wrong, the mean builds and trials."""
    rng, suspects, rows = np.random.default_rng(seed), straight(1000), []
    for _ in range(count):
        culprit = f"c{rng.integers(1, 1001)}"
        state = World(rng, suspects, {culprit: 0.03}, **world).bisect(paired=paired)
        sure = [lead for lead in state.leads if lead.confidence >= 0.95]
        wrong = any(culprit not in [each.id for each in lead.commits] for lead in sure)
        rows.append([named(state) == [culprit], wrong, state.builds, state.trials])
    return dict(zip(("right", "wrong", "builds", "trials"), np.mean(rows, axis=0).tolist(), strict=True))


def flat(rng, kind, count):
    """Noise with a deviation of 1 around 100."""
    noise = rng.normal(size=count)
    if kind == "spiky":
        noise += 10 * (rng.random(count) < 0.03)
    for index in range(1, count) if kind == "autocorrelated" else ():
        noise[index] = 0.5 * noise[index - 1] + 0.75**0.5 * noise[index]
    return 100 + noise
