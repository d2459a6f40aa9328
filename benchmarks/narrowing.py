"""Narrowings of invented differences. It yields figures for docs/benchmarks.md."""

from collections.abc import Iterator

from harness import Figure

SEED = 2024
_MEASURED = "{right:.1%} right, {wrong:.1%} wrong, {builds:.1f} builds (at most {most_builds}), {trials:.0f} trials"


def narrowing() -> Iterator[Figure]:
    """Measures how often searches among 200 differences are right, where a culprit costs twice the noise."""
    from simulated_narrowing import narrowings

    rates = narrowings(200, 1, seed=SEED)
    met = rates["right"] >= 0.95 and rates["most_builds"] <= 30
    yield Figure("one culprit", _MEASURED.format(**rates), "95%, at most 30 builds", met)
    rates = narrowings(200, 2, seed=SEED)
    yield Figure("two culprits", _MEASURED.format(**rates), "95%", rates["right"] >= 0.95)
    for what, culprits, conditions in (
        ("one culprit, and a difference that does not build without a later one", 1, {"with_failures": True}),
        ("no culprit", 0, {}),
    ):
        yield Figure(what, _MEASURED.format(**narrowings(100, culprits, seed=SEED, **conditions)))


BENCHMARKS = [narrowing]
