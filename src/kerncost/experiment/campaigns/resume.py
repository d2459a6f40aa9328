"""Goes on with a stored sweep, bisection or narrowing."""

from kerncost.experiment.campaigns.base_runner import stored_plan
from kerncost.experiment.campaigns.bisect import BisectStrategy
from kerncost.experiment.campaigns.narrow import NarrowRunner, NarrowStrategy
from kerncost.experiment.campaigns.runner import CampaignRunner
from kerncost.experiment.campaigns.sweep_strategy import SweepStrategy
from kerncost.experiment.run.progress import OnProgress
from kerncost.experiment.run.runner import EditPlan
from kerncost.model.campaigns import Campaign
from kerncost.store.store import Store


def resume(campaign: Campaign, store: Store, on_progress: OnProgress, edit_plan: EditPlan = dict) -> Campaign:
    """Runs a campaign that was interrupted or out of budget, and returns it as it is then stored."""
    if campaign.kind == "narrow":
        narrowing = NarrowRunner(campaign, stored_plan(campaign, store, edit_plan), store, on_progress, edit_plan)
        return narrowing.run(NarrowStrategy(narrowing))
    runner = CampaignRunner.of_stored(campaign, store, on_progress, edit_plan)
    return runner.run(SweepStrategy(runner) if campaign.kind == "sweep" else BisectStrategy(campaign, store))
