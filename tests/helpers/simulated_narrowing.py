"""Simulated narrowings, for the tests and the benchmarks."""

import numpy as np
from simulation import SimulatedMachine

from kerncost.analysis.history.mixture_search import MixtureSearch
from kerncost.experiment.campaigns.bisect import DEFAULT_MOST_TRIALS
from kerncost.model.differences import differences_in, mixture_name

DIFFERENCES = 200
# Of one trial, as a share of the level.
NOISE = 0.015


def narrow(rng, costs, needs=None, **conditions):
    """Narrows differences, which are numbered from 0, and returns the last state and the numbers of its culprits.

    `costs` has the cost of each that has one. With `needs`, the first of that pair does not build without the second.
    """
    order, search = list(range(DIFFERENCES)), MixtureSearch(DIFFERENCES, [])

    def machine():
        steps = {mixture_name(order.index(number) + 1): cost for number, cost in costs.items()}
        broken = [mixture_name(place + 1) for place in range(*map(order.index, needs))] if needs else []
        return SimulatedMachine(rng, search.bisection.suspects, steps, noise=NOISE, broken=broken, **conditions)

    simulated = machine()
    while sum(measurement.trials for measurement in search.measurements) < DEFAULT_MOST_TRIALS:
        if span := search.next_reordering:
            order[span.first : span.last] = reversed(order[span.first : span.last])
            search = MixtureSearch(DIFFERENCES, search.measurements, [*search.reorderings, span])
            simulated = machine()
        elif request := search.bisection.next_request:
            measurements = [*search.measurements, simulated.measure(request, paired=True)]
            search = MixtureSearch(DIFFERENCES, measurements, search.reorderings)
        else:
            break
    return search, {order[differences_in(group.commits[0].id) - 1] for group in search.bisection.culprits}


def narrowings(count, culprits, *, seed=1, with_failures=False, **conditions):
    """Makes `count` searches, in each of which so many differences cost twice the noise.

    Returns the shares that named just those and that named another, and the mixtures and trials that they took.
    With `with_failures`, one difference does not build without a later one.
    """
    rng = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        costs = dict.fromkeys(rng.choice(DIFFERENCES, culprits, replace=False).tolist(), 2 * NOISE)
        needs = sorted(rng.choice(DIFFERENCES, 2, replace=False).tolist()) if with_failures else None
        search, named = narrow(rng, costs, needs, **conditions)
        trials = sum(measurement.trials for measurement in search.measurements)
        rows.append([named == costs.keys(), bool(named - costs.keys()), search.mixtures, trials])
    means = dict(zip(("right", "wrong", "builds", "trials"), np.mean(rows, axis=0).tolist(), strict=True))
    return means | {"most_builds": max(row[2] for row in rows)}
