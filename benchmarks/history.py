"""Bisection and change points on invented histories. Each function yields figures for docs/benchmarks.md."""

import time
from collections.abc import Iterator

import numpy as np
from harness import FOLDER, Figure

import kerncost
from kerncost.stats.changepoints import segment

SEED = 2024


def bisection() -> Iterator[Figure]:
    """Measures how often simulated bisections are right, and the builds and trials that they take."""
    import simulation

    for what, limit, conditions in (
        ("noise 1%", 60, {"noise": 0.01}),
        ("noise 1%, paired under drift", 180, {"noise": 0.01, "drift": 0.03, "paired": True}),
        ("noise 3%", 260, {"noise": 0.03}),
    ):
        rates = simulation.bisections(500, seed=SEED, **conditions)
        met = rates["right"] >= 0.97 and rates["builds"] <= 14 and rates["trials"] <= limit
        measured = "{right:.1%} right, {builds:.1f} builds, {trials:.0f} trials".format(**rates)
        yield Figure(what, measured, f"97%, 14, {limit}", met)
    rates = simulation.bisections(500, seed=SEED, noise=0.01, offset=0.0075)
    measured = "{wrong:.1%} wrong and confident, {right:.1%} right, {builds:.1f} builds".format(**rates)
    yield Figure("noise 1%, a fixed offset of 0.75% a build", measured, "under 5%", rates["wrong"] < 0.05)


def change_points() -> Iterator[Figure]:
    """Measures false alarms on flat histories, and the time to analyse a long one."""
    import simulation

    rng = np.random.default_rng(SEED)
    for kind, limit in (("normal", 0.01), ("spiky", 0.01), ("autocorrelated", 0.03)):
        rates = [
            np.mean([bool(segment(simulation.flat(rng, kind, count)).steps) for _ in range(3000)])
            for count in (20, 50, 150, 500)
        ]
        measured = ", ".join(f"{rate:.1%}" for rate in rates)
        yield Figure(f"alarms, {kind}, 20, 50, 150 and 500 points", measured, f"{limit:.0%}", max(rates) <= limit)
    seconds = []
    for count in (5000, 20_000):
        values = simulation.flat(rng, "spiky", count) + rng.normal(0, 5, count // 100).repeat(100)
        (file := FOLDER / "history.csv").write_text("".join(f"r{n},{value}\n" for n, value in enumerate(values)))
        start = time.perf_counter()
        kerncost.changes(file)
        seconds.append(time.perf_counter() - start)
    measured = f"{seconds[0]:.2f} s; four times as many, × {seconds[1] / seconds[0]:.1f}"
    yield Figure("a table of 5,000 points, with a step every 100", measured, "1 s", seconds[0] < 1)


BENCHMARKS = [bisection, change_points]
