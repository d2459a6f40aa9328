"""The public function that finds which differences between two configs carry a cost, and its result."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kerncost.analysis.history.narrowing import NarrowingFindings, findings_of_narrowing
from kerncost.api.history_results import campaign_keys
from kerncost.api.summaries import campaign_html, campaign_repr
from kerncost.experiment.campaigns import narrow as narrowings
from kerncost.experiment.campaigns.answers import warnings_of_runs
from kerncost.experiment.campaigns.bisect import DEFAULT_MOST_TRIALS
from kerncost.experiment.run.progress import OnProgress, ignore_progress
from kerncost.model.campaigns import Campaign
from kerncost.plan.load import load_plan_file, parse_budget
from kerncost.records import as_dict
from kerncost.report.render.json_documents import document
from kerncost.store.store import Location, Store


@dataclass(frozen=True, kw_only=True, repr=False)
class Narrowed(NarrowingFindings):
    """The result of a narrowing: the differences that it blames, and the stored narrowing itself."""

    campaign: Campaign

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints, as plain lists and dictionaries."""
        return document(**campaign_keys(self.campaign), **as_dict(self))

    def __repr__(self) -> str:
        settings = [change.setting for culprit in self.culprits for change in culprit.differences[0].changes]
        return campaign_repr(self, self.campaign, f"culprits {', '.join(settings)}" if settings else self.status)

    def _repr_html_(self) -> str:
        return campaign_html(self.campaign, self, self.warnings)


def narrowed(store: Store, campaign: Campaign) -> Narrowed:
    """Returns the result of a stored narrowing, with the warnings of the runs that confirm its culprits."""
    search = narrowings.stored_search(campaign, store)
    findings = findings_of_narrowing(campaign, search)
    warnings = [*findings.warnings, *warnings_of_runs(store, search.bisection.confirming_runs)]
    return Narrowed(campaign=campaign, **as_dict(replace(findings, warnings=warnings)))


def narrow(
    path: str | os.PathLike[str],
    *,
    config: str | None = None,
    workload: str | None = None,
    budget: str | None = None,
    max_trials: int = DEFAULT_MOST_TRIALS,
    size: str | None = None,
    store: Location = None,
    on_progress: OnProgress | None = None,
) -> Narrowed:
    """Finds which of the differences between a plan's baseline and its other `config` change the workload."""
    seconds = parse_budget(budget)
    request = narrowings.NarrowRequest(config=config, workload=workload, budget=seconds, max_trials=max_trials)
    plan = load_plan_file(Path(path), {"size": size}).require_one_target("a narrowing")
    with Store(store) as opened:
        return narrowed(opened, narrowings.start(plan, request, opened, on_progress or ignore_progress))
