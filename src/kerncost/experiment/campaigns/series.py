"""Reads the series that stored sweeps and bisections follow, and says which plans follow the same."""

from collections.abc import Sequence

from kerncost.analysis.history.subjects import BySubject, by_subject, measurement_of, without_unusable_reference
from kerncost.analysis.history.sweeps import without_outdated
from kerncost.model.campaigns import Campaign, Measurement
from kerncost.model.following import Followed
from kerncost.plan.following import other_configs
from kerncost.plan.resolve import Plan
from kerncost.settings import levels
from kerncost.source.pinned import PinnedSource
from kerncost.store.store import Store


def followed_key_parts(plan: Plan, source: PinnedSource) -> list[object]:
    """Returns what the configs beside the baseline add to a history's key. Without any, that is nothing."""
    parts: list[object] = []
    for config in sorted(other_configs(plan), key=lambda config: config.name):
        settings = {name: value for name, value in config.settings.items() if name != "revision"}
        patches = [source.content(name) for name in levels.patches_in(settings)]
        parts.append([plan.baseline, config.name, settings, patches])
    return parts


def read_series(
    store: Store, sweeps: Sequence[Campaign], workload: str | None = None, metric: str | None = None
) -> BySubject:
    """Returns the measurements of each series in the sweeps of one history. A `metric` need not have been followed."""
    names = {metric} if metric else {name for sweep in sweeps for name in Followed.in_plan(sweep.plan).metrics}
    measurements = store.measurements([sweep.id for sweep in sweeps], None, workload, sorted(names))
    return by_subject(sweeps, without_outdated(sweeps, measurements), metric)


def bisected_measurements(store: Store, bisection: Campaign) -> list[Measurement]:
    """Returns what a bisection's runs have measured of the one series that it follows."""
    followed = Followed.in_plan(bisection.plan)
    measurements = store.measurements([bisection.id], secondary_metrics=followed.metrics)
    if followed.metrics:
        measurements = without_unusable_reference([found for found in measurements if not found.metric.primary])
    if followed.others:
        return [measurement_of(followed.bisected_subject(found.workload), found) for found in measurements]
    return measurements
