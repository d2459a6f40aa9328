"""Digests: the little that other pages need to know of a run.

A site keeps them, so that an update reads only the new runs. They are tuples, which JSON stores as short lists.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kerncost.analysis.diagnostics.trials import RunInspection
from kerncost.model.runs import Status
from kerncost.report.site import paths
from kerncost.report.site.blocks import Page
from kerncost.report.wording import describe_machine

# The format of `RunDigest.started`, which sorts by time.
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
# Returns the link to the trials of a target and a workload.
LinkToTrials = Callable[[str, str], str]


class WorkloadDigest(NamedTuple):
    """How one workload did on one machine, under all configs."""

    workload: str
    # The most severe Status of its trials.
    status: str
    # The trials that ended as expected, and all that were not skipped.
    passed: int
    tried: int
    # To its trials, from the run's folder.
    link: str
    # The baseline's mean, if it belongs in a trend of runs. Means share a trend line only if their keys are equal.
    mean: float | None = None
    unit: str = ""
    trend_key: str = ""


class MachineDigest(NamedTuple):
    """One machine of a run, with the results of its workloads."""

    id: str
    name: str
    description: str
    results: list[WorkloadDigest]

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> "MachineDigest":
        """Returns the digest that was stored as these fields."""
        machine = cls._make(fields)
        return machine._replace(results=list(map(WorkloadDigest._make, machine.results)))

    def redacted(self, redact: Callable[[str], str]) -> "MachineDigest":
        """Returns a copy in which all text for readers has passed through `redact`."""
        results = [
            result._replace(workload=redact(result.workload), unit=redact(result.unit)) for result in self.results
        ]
        return MachineDigest(self.id, redact(self.name), redact(self.description), results)


class RunDigest(NamedTuple):
    """A run, a sweep or a bisection, as the overview and the lists show it."""

    id: str
    name: str
    started: str
    # Its result, in a sentence or two.
    answer: str
    machines: Sequence[MachineDigest] = ()
    # The remaining fields are for a run of a campaign. This is the campaign's id.
    campaign: str | None = None
    # In words, why the campaign made the run.
    purpose: str = ""
    # The short form of its revision, if it measures only one.
    revision: str = ""
    # If it confirms changes, its warnings: the hash of the workload's name, or of None for all, and the message.
    warnings: Sequence[tuple[str, str]] = ()
    # For the list of runs: "run", "import", or a campaign's noun; and for a run outside a campaign, its summary.
    kind: str = "run"
    # Each row is a section, a name, a value, and a class of the style sheet.
    summary: Sequence[Sequence[str]] = ()

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> "RunDigest":
        """Returns the digest that was stored as these fields. Raises TypeError or ValueError if they are damaged."""
        digest = cls._make(fields)
        return digest._replace(machines=list(map(MachineDigest.from_json, digest.machines)))

    @property
    def started_minute(self) -> str:
        """The time of its start, without the seconds."""
        return self.started[:16]

    @property
    def started_day(self) -> str:
        """The date of its start."""
        return self.started[:10]

    def redacted(self, redact: Callable[[str], str]) -> "RunDigest":
        """Returns a copy in which all text for readers has passed through `redact`."""
        return self._replace(
            name=redact(self.name),
            answer=redact(self.answer),
            machines=[machine.redacted(redact) for machine in self.machines],
            warnings=[(workload_hash, redact(message)) for workload_hash, message in self.warnings],
            summary=[[section, redact(name), redact(value), tone] for section, name, value, tone in self.summary],
        )

    def warnings_about(self, workload: str) -> list[str]:
        """Returns the messages of the warnings about this workload, or about all."""
        wanted = (paths.short_hash(workload), paths.short_hash(None))
        return [message for workload_hash, message in self.warnings if workload_hash in wanted]


PagesAndDigest = tuple[list[Page], RunDigest]


def _digest_workloads(
    inspection: RunInspection, target: str, link_to_trials: LinkToTrials, *, with_means: bool
) -> list[WorkloadDigest]:
    run = inspection.run
    status_counts: dict[str, Counter[Status]] = defaultdict(Counter)
    for tally in inspection.tallies:
        if tally.target == target:
            status_counts[tally.workload].update(tally.counts)
    baseline_settings = next(dict(config.settings) for config in run.configs if config.name == run.baseline)
    results = []
    for workload in run.workloads:
        if workload.name not in status_counts:
            continue
        tried = {status: count for status, count in status_counts[workload.name].items() if status is not Status.SKIP}
        result = WorkloadDigest(
            workload.name,
            status=max(tried, key=lambda status: status.severity, default=Status.SKIP),
            passed=sum(count for status, count in tried.items() if not status.failed),
            tried=sum(tried.values()),
            link=paths.file_name(link_to_trials(target, workload.name)),
        )
        if with_means and (summary := inspection.summaries.get((target, workload.name, run.baseline))):
            trend_key = paths.short_hash(workload.fingerprint, baseline_settings)
            result = result._replace(mean=summary.mean, unit=workload.primary.unit, trend_key=trend_key)
        results.append(result)
    return results


def digest_machines(
    inspection: RunInspection, link_to_trials: LinkToTrials, *, with_means: bool
) -> list[MachineDigest]:
    """Returns a digest of every machine of a run. An import has none, since its machines are unknown."""
    if inspection.run.imported:
        return []
    return [
        MachineDigest(
            machine.id,
            machine.state.get("hostname", target),
            describe_machine(machine.state),
            _digest_workloads(inspection, target, link_to_trials, with_means=with_means),
        )
        for target, machine in inspection.run.machines.items()
    ]
