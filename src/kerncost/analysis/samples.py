"""The trials that count, as series of values."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from statistics import fmean, median

from kerncost.model.findings import Evidence, Gap, Series, StatusCounts
from kerncost.model.runs import EVIDENCE_ROUND, PER_SECOND, Run, Status, Trial
from kerncost.model.workloads import Metric, Workload


def counted(run: Run, trials: Iterable[Trial]) -> list[Trial]:
    """Leaves out the trials of rounds that were interrupted."""
    finished = {(done.number, done.attempt) for done in run.rounds}
    return [trial for trial in trials if run.imported or (trial.round, trial.attempt) in finished]


def evidence_in(trials: Iterable[Trial]) -> Iterator[Evidence]:
    for number, trial in enumerate(trials, 1):
        if trial.round == EVIDENCE_ROUND:
            rates = {
                name.removeprefix(PER_SECOND): float(text)
                for name, text in trial.state.items()
                if name.startswith(PER_SECOND)
            }
            yield Evidence(
                trial.target,
                trial.workload,
                trial.config,
                rates,
                number if "profile" in trial.state else None,
                trial.reason,
            )


def _gap(trials: list[Trial]) -> Gap | None:
    if skipped := next((trial for trial in trials if trial.status is Status.SKIP), None):
        return Gap("not_applicable", skipped.reason or "")
    failed = [trial for trial in trials if trial.status.failed]
    # What passes only half the time gives a sample of its lucky runs.
    if failed and 2 * len(failed) >= len(trials):
        return Gap("failed", f"{failed[-1].status}: {failed[-1].reason}")
    return None


def _by_layout(series: Series, rounds_per_layout: int) -> Series:
    """Rounds on one layout share its luck, so together they are one value."""
    layouts: dict[int, list[float]] = defaultdict(list)
    for number, value in zip(series.rounds or (), series.values, strict=True):
        layouts[(number - 1) // rounds_per_layout + 1].append(value)
    return replace(series, values=[fmean(each) for each in layouts.values()], rounds=list(layouts), medians=None)


class Samples:
    def __init__(self, run: Run, trials: Iterable[Trial] = ()) -> None:
        self.run = run
        self._trials: dict[tuple[str, str, str], list[Trial]] = defaultdict(list)
        self.add(trials)

    def add(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self._trials[trial.target, trial.workload, trial.config].append(trial)

    def of(self, target: str, workload: str, config: str) -> list[Trial]:
        return self._trials.get((target, workload, config), [])

    def _series(self, target: str, workload: Workload, metric: Metric, config: str) -> Series:
        trials = self.of(target, workload.name, config)
        passed = [trial for trial in trials if metric.name in trial.values]
        has_repeats = passed and all(metric.name in trial.repeats for trial in passed)
        series = Series(
            target=target,
            workload=workload.name,
            group=workload.group,
            margin_percent=workload.margin_percent,
            metric=metric,
            config=config,
            values=[trial.values[metric.name] for trial in passed],
            medians=[median(trial.repeats[metric.name]) for trial in passed] if has_repeats else None,
            rounds=[trial.round for trial in passed],
            interleaving=self.run.id if not self.run.imported or self.run.plan["paired"] else None,
            gap=_gap(trials),
        )
        boots = self.run.plan.get("source", {}).get("boots", 1)
        return _by_layout(series, boots) if boots > 1 else series

    def tallies(self) -> Iterator[StatusCounts]:
        for target, workload, config in product(self.run.machines, self.run.workloads, self.run.configs):
            if trials := self.of(target, workload.name, config.name):
                counts = Counter(trial.status for trial in trials)
                worst = max(counts, key=lambda status: status.severity)
                reason = next(trial.reason for trial in reversed(trials) if trial.status is worst)
                yield StatusCounts(
                    target, workload.name, config.name, not workload.metrics, worst, reason, dict(counts)
                )

    def series(self, *, primary_only: bool = False) -> Iterator[Series]:
        every = (
            self._series(target, workload, metric, config.name)
            for target in self.run.machines
            for workload in self.run.workloads
            for metric in workload.metrics
            if metric.primary or not primary_only
            for config in self.run.configs
        )
        # Files need not have every combination; a run that lacks one has to say so.
        return (each for each in every if each.values or each.gap or not self.run.imported)
