"""What the overview needs of a run. A site keeps these, so that an update reads only the new runs."""

from collections.abc import Callable
from typing import NamedTuple

from kerncost.analysis.diagnostics.trials import Inspection
from kerncost.model.runs import Status
from kerncost.report.site import paths
from kerncost.report.wording import describe_machine


class WorkloadDigest(NamedTuple):
    """Of one workload, under all its configs."""

    workload: str
    status: str
    # Trials that ended as expected, and all that were not skipped.
    passed: int
    tried: int
    # In the run's folder; or whole, if it has a slash.
    link: str
    # The baseline's, with what must be alike for two of them to share a trend line.
    mean: float | None
    unit: str
    series: str


class OnMachine(NamedTuple):
    id: str
    name: str
    description: str
    results: list[WorkloadDigest]


class Digest(NamedTuple):
    run: str
    name: str
    started: str
    answer: str
    # Of the one revision that it measures for a sweep or a bisection.
    revision: str
    campaign: str | None
    # Of a run that confirms changes: the key of a workload or of None, and a message.
    warnings: list[tuple[str, str]]
    machines: list[OnMachine]

    @classmethod
    def from_json(cls, fields: list) -> "Digest":  # type: ignore[type-arg]
        *own, machines = fields
        return cls._make(
            [*own, [OnMachine._make([*each[:-1], [*map(WorkloadDigest._make, each[-1])]]) for each in machines]]
        )

    def with_text(self, change: Callable[[str], str]) -> "Digest":
        machines = [
            OnMachine(
                each.id,
                change(each.name),
                change(each.description),
                [own._replace(workload=change(own.workload), unit=change(own.unit)) for own in each.results],
            )
            for each in self.machines
        ]
        warnings = [(key, change(message)) for key, message in self.warnings]
        return self._replace(name=change(self.name), answer=change(self.answer), warnings=warnings, machines=machines)

    def warnings_about(self, workload: str) -> list[str]:
        return [message for key, message in self.warnings if key in (paths.key(workload), paths.key(None))]


def results_in(
    inspection: Inspection, target: str, link: Callable[[str, str], str], *, with_means: bool
) -> list[WorkloadDigest]:
    run, counts = inspection.run, dict[str, dict[Status, int]]()
    for tally in (each for each in inspection.tallies if each.target == target):
        own = counts.setdefault(tally.workload, {})
        own |= {status: own.get(status, 0) + count for status, count in tally.counts.items()}
    settings = next(dict(each.settings) for each in run.configs if each.name == run.baseline)
    results = []
    for workload in (each for each in run.workloads if each.name in counts):
        tried = {status: count for status, count in counts[workload.name].items() if status is not Status.SKIP}
        summary = inspection.summaries.get((target, workload.name, run.baseline)) if with_means else None
        results.append(
            WorkloadDigest(
                workload.name,
                max(tried, key=lambda status: status.severity, default=Status.SKIP),
                sum(count for status, count in tried.items() if not status.failed),
                sum(tried.values()),
                link(target, workload.name).rpartition("/")[2],
                *(
                    (summary.mean, workload.primary.unit, paths.key(workload.fingerprint, settings))
                    if summary
                    else (None, "", "")
                ),
            )
        )
    return results


def machines_in(inspection: Inspection, link: Callable[[str, str], str], *, with_means: bool) -> list[OnMachine]:
    """None for an import, whose machines are unknown."""
    return [
        OnMachine(
            machine.id,
            machine.state.get("hostname", target),
            describe_machine(machine.state),
            results_in(inspection, target, link, with_means=with_means),
        )
        for target, machine in inspection.run.machines.items()
        if not inspection.run.imported
    ]
