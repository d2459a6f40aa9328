"""Works out which workloads and configs still need trials, from the values so far."""

import numpy as np

from kerncost.analysis.compare.bill import bill_family_size, share_goals, with_halves_apart
from kerncost.analysis.compare.contrasts import Contrast, contrasts_in
from kerncost.analysis.findings import estimate_contrast, family_size_of
from kerncost.analysis.goals import Goals
from kerncost.analysis.samples import Samples, Subject
from kerncost.experiment.run.schedule import configs_to_run
from kerncost.model.findings import Comparison, Dataset, Series
from kerncost.plan.resolve import Plan


def _against_its_mean(series: Series) -> Contrast:
    """Returns a contrast whose interval is that of the series' own mean, for a plan with one config."""
    values = np.array(series.values)
    return Contrast(series, series, True, (np.full_like(values, values.mean()), values), None)


def _subject_of(comparison: Comparison) -> Subject:
    return comparison.target, comparison.workload, comparison.config


class OpenWork:
    """The comparisons of a run that are not done yet, and so the trials of its next round.

    It follows from the samples alone, so a resumed run needs no record of it.
    """

    def __init__(self, plan: Plan, samples: Samples) -> None:
        self._plan, self._samples = plan, samples
        self._choices = samples.run.stop_choices
        self.goals = Goals(plan.workloads, self._choices)
        # As of the last `update`.
        self.comparisons: list[Comparison] = []
        self.family_size = 0
        self.unmet: list[Comparison] = []
        self.finished: set[Subject] = set()

    def not_given_up(self) -> set[Subject]:
        """Returns each target, workload and config that could have another trial."""
        return {
            (plan.target.name, workload.name, config.name)
            for plan in self._plan.by_target
            for workload in plan.workloads
            for config in configs_to_run(plan, self._samples, workload.name)
        }

    def _shares_dataset(self) -> Dataset:
        plan, series = self._plan, tuple(self._samples.series(primary_only=True))
        assert plan.shares
        dataset = Dataset(
            series=series,
            configs=plan.configs,
            baseline=plan.baseline,
            groups=plan.shares.groups,
            stopping=self._choices.stopping,
        )
        return with_halves_apart(dataset)

    def _contrasts(self) -> list[Contrast]:
        all_series = list(
            self._shares_dataset().series if self._plan.shares else self._samples.series(primary_only=True)
        )
        if len(self._plan.configs) == 1:
            return [_against_its_mean(series) for series in all_series if series.values and not series.gap]
        contrasts = contrasts_in(all_series, self._plan.baseline, self._samples.run.against)
        return [contrast for contrast in contrasts if not contrast.gap]

    def update(self, *, waits_for_stalls: bool) -> None:
        """Estimates the primary comparisons again, and finds those that are done."""
        alive = self.not_given_up()
        if self._samples.run.stops_on_shares:
            dataset = self._shares_dataset()
            self.family_size = bill_family_size(dataset)
            goals = share_goals(dataset)
            self.comparisons = [cost for cost in goals if (cost.target, cost.workload, cost.baseline) in alive]
        else:
            contrasts = self._contrasts()
            self.family_size = family_size = family_size_of(contrasts)
            estimates = (estimate_contrast(contrast, self._choices.stopping, family_size) for contrast in contrasts)
            self.comparisons = [comparison for comparison in estimates if _subject_of(comparison) in alive]
        waits_for_stalls &= len(self._plan.configs) > 1
        self.unmet = self.goals.unmet(self.comparisons, waits_for_stalls=waits_for_stalls)
        self.finished = set() if self._choices.together else self._finished(alive)

    def _finished(self, alive: set[Subject]) -> set[Subject]:
        """Returns the subjects that no open comparison needs."""
        if self._plan.shares:
            # Every config informs every share, so a workload leaves whole.
            estimated = {(comparison.target, comparison.workload) for comparison in self.comparisons}
            estimated -= {(comparison.target, comparison.workload) for comparison in self.unmet}
            return {subject for subject in alive if subject[:2] in estimated}
        done = set(map(_subject_of, self.comparisons)) - set(map(_subject_of, self.unmet))
        # What has no estimate yet, as after failures, is open too.
        is_compared = len(self._plan.configs) > 1
        open_subjects = {subject for subject in alive - done if subject[2] != self._plan.baseline or not is_compared}
        # A config stays for as long as an open one is compared with it.
        against = self._samples.run.against
        done -= {(target, workload, against[config]) for target, workload, config in open_subjects if config in against}
        open_workloads = {(target, workload) for target, workload, _ in open_subjects}
        finished = {
            subject for subject in alive if subject[:2] not in open_workloads and subject[1] not in self._plan.tests
        }
        # The items of a bill combine all configs of a round.
        return finished if self._plan.document.get("attribute") else finished | done
