"""The public functions that run plans and open stored runs."""

import os
from pathlib import Path

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.findings import dataset_of
from kerncost.api.results import Result
from kerncost.errors import InputError
from kerncost.experiment.run import runner
from kerncost.experiment.run.progress import OnProgress, ignore_progress
from kerncost.model.runs import RunSummary, Trial
from kerncost.plan.load import load_plan_file
from kerncost.plan.resolve import Plan
from kerncost.store.store import Location, Store


def _load_result(store: Store, run_id: str) -> Result:
    run, trials = store.load(run_id)
    return Result(Analysis(dataset_of(run, trials)), run, tuple(trials))


def load_plan(
    path: str | os.PathLike[str],
    *,
    rounds: int | None = None,
    budget: str | None = None,
    precision: str | None = None,
    margin: str | None = None,
    seed: int | None = None,
    size: str | None = None,
) -> Plan:
    """Reads and checks a plan. The keywords replace the file's values."""
    stop = {"rounds": rounds, "budget": budget, "precision": precision}
    return load_plan_file(Path(path), {**stop, "margin": margin, "seed": seed, "size": size})


def run_plan(plan: Plan, *, store: Location = None, on_progress: OnProgress | None = None) -> Result:
    """Runs a plan to its end and stores it. If this raises, what was measured can be resumed."""
    with Store(store) as opened:
        return _load_result(opened, runner.start(plan, opened, on_progress or ignore_progress))


def resume_run(run: str = "last", *, store: Location = None, on_progress: OnProgress | None = None) -> Result:
    """Finishes an interrupted run. A finished one is returned as it is."""
    with Store(store) as opened:
        run_id = opened.find(run)
        runner.resume(run_id, opened, on_progress or ignore_progress)
        return _load_result(opened, run_id)


def load_run(run: str = "last", *, store: Location = None) -> Result:
    """Returns a stored run, by the start of its id."""
    with Store(store) as opened:
        return _load_result(opened, opened.find(run))


def load_log(run: str, trial: Trial, *, store: Location = None) -> str:
    """Returns what a trial printed."""
    with Store(store) as opened:
        return opened.log(opened.find(run), trial)


def list_runs(campaign: str | None = None, *, store: Location = None) -> list[RunSummary]:
    """Returns the stored runs, oldest first. A sweep or a bisection is one entry; name it to get its runs."""
    with Store(store) as opened:
        if campaign is not None and not opened.campaign(campaign := opened.find(campaign)):
            raise InputError(f"run {campaign[:8]} is neither a sweep nor a bisection, so it has no runs to list")
        return opened.runs(campaign)
