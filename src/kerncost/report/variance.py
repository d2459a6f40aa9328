"""Where the variance of a run of builds comes from."""

from collections.abc import Iterator

from kerncost.analysis.analysis import Analysis
from kerncost.model.findings import Variance
from kerncost.report.styles import TextTable
from kerncost.report.wording import figure, listing


def _advice(variance: Variance) -> Iterator[str]:
    counts = [f"{key} = {count}" for key in ("repeats", "boots") if (count := getattr(variance, key))]
    if counts:
        yield f"{variance.workload}: {listing(counts)} under [source] would give the narrowest interval for the time."


def _moved(variance: Variance) -> Iterator[str]:
    for config, count in variance.moved_by_config.items():
        yield f"{config} has {count} functions at other addresses than the baseline."
    for config, count in list(variance.moved_by_layout.items())[:1]:
        yield f"The last new layout of {config} moved {count} functions."


def variances(analysis: Analysis) -> list[TextTable]:
    found = [each for each in analysis.dataset.variances if each.sources]
    rows = [
        [
            each.workload,
            listing(list(source.levels)),
            f"{figure(source.deviation_percent, 2)}%",
            f"{source.share_percent:.0f}%",
        ]
        for each in found
        for source in each.sources
    ]
    notes = [note for each in found for note in _advice(each)]
    mixed = {level for each in found for source in each.sources for level in source.levels[:-1]}
    if keys := [
        f"{key} = 2" for key, levels in (("repeats", {"repeats"}), ("boots", {"boots", "rounds"})) if mixed & levels
    ]:
        notes.append(f"To tell these apart, set {listing(keys)} under [source].")
    notes += _moved(found[0]) if found else ()
    return [TextTable("Variance", ["", "from", "deviation", "share"], rows, (2, 3), notes)] if rows else []
