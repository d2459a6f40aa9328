"""Variance components: how much of the variance comes from each of several nested levels."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean


def nested_components(values: Sequence[float], keys: Sequence[tuple[Hashable, ...]]) -> list[float | None]:
    """Returns the variance that each level adds, innermost first; None for a level that was never repeated.

    A value's key names the instances that it lies in, outermost first. The first is a fixed effect, such as the
    config. The method is that of unweighted means, which stays unbiased where a trial is missing.
    """
    # A unit is its key, its mean, and the part of that mean's variance which the levels inside it explain.
    units = [(key, value, 0.0) for key, value in zip(keys, values, strict=True)]
    components: list[float | None] = []
    while units and units[0][0]:
        groups: dict[tuple[Hashable, ...], list[tuple[float, float]]] = defaultdict(list)
        for key, mean, explained in units:
            groups[key].append((mean, explained))
        squares = 0.0
        averages = []
        for key, members in groups.items():
            centre, explained = map(fmean, zip(*members, strict=True))
            squares += sum((mean - centre) ** 2 for mean, _ in members) - (len(members) - 1) * explained
            averages.append((key, centre, explained))
        df = len(units) - len(groups)
        component = max(squares / df, 0) if df else None
        components.append(component)
        # Each group is one unit of the next level out.
        units = [
            (key[:-1], centre, (explained + (component or 0)) / len(groups[key])) for key, centre, explained in averages
        ]
    return components
