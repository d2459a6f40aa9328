"""Takes the measurements of runs apart into series: one for each metric, config and cost that is followed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from kerncost.analysis.history.costs import percent_of_baseline
from kerncost.model.campaigns import REFERENCE, Campaign, Measurement
from kerncost.model.following import Followed, Subject, under_config

BySubject = dict[Subject, list[Measurement]]


def measurement_of(subject: Subject, measurement: Measurement) -> Measurement:
    """Returns what a run of several configs has measured of one series, as if the run had had no others."""
    assert subject.config
    if subject.cost_against:
        return percent_of_baseline(measurement, subject.config, subject.cost_against)
    revisions = filter(None, (measurement.point.before, measurement.point.revision))
    names = {under_config(revision, subject.config): revision for revision in revisions} | {REFERENCE: REFERENCE}
    return replace(
        measurement,
        values={names[side]: values for side, values in measurement.values.items() if side in names},
        failures={names[side]: reasons for side, reasons in measurement.failures.items() if side in names},
    )


def without_unusable_reference(measurements: Sequence[Measurement]) -> list[Measurement]:
    """Returns the measurements of a secondary metric; without the reference if that lacks it, or was ever zero."""
    reference_values = [value for found in measurements for value in found.values.get(REFERENCE, {}).values()]
    if reference_values and all(reference_values):
        return list(measurements)
    return [
        replace(
            measurement,
            values={side: values for side, values in measurement.values.items() if side != REFERENCE},
            failures={side: reasons for side, reasons in measurement.failures.items() if side != REFERENCE},
        )
        for measurement in measurements
    ]


def by_subject(sweeps: Sequence[Campaign], measurements: Iterable[Measurement], metric: str | None = None) -> BySubject:
    """Returns the measurements of each series that the sweeps of one history follow; or of those of one `metric`.

    A workload's secondary metrics are those that its last sweep follows.
    """

    def subjects_of(workload: str, name: str, is_primary: bool) -> list[Subject]:
        last = next((sweep for sweep in reversed(sweeps) if sweep.sweep_spec.has_workload(workload)), sweeps[-1])
        followed = Followed.in_plan(last.plan)
        is_wanted = name == metric if metric else is_primary or name in followed.metrics
        return followed.subjects(workload, None if is_primary else name) if is_wanted else []

    by_metric: dict[tuple[str, str, bool], list[Measurement]] = defaultdict(list)
    for measurement in measurements:
        by_metric[measurement.workload, measurement.metric.name, measurement.metric.primary].append(measurement)
    series: BySubject = defaultdict(list)
    for key, members in by_metric.items():
        for subject in subjects_of(*key):
            series[subject] += [measurement_of(subject, found) for found in members] if subject.config else members
    return series
