"""The public functions that load plans and run them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kerncost.api.results import Result
from kerncost.api.stored_runs import read_result
from kerncost.errors import InputError
from kerncost.experiment.run import runner
from kerncost.experiment.run.progress import OnProgress, ignore_progress
from kerncost.plan.load import load_plan_file, require_known_overrides, with_overrides
from kerncost.plan.resolve import Plan, resolve_stored
from kerncost.plan.stopping import Extension
from kerncost.store.store import Location, Store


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


def repeat_plan(run: str = "last", *, store: Location = None, **overrides: Any) -> Plan:
    """Returns the plan of a stored run, with a new seed. The other keywords are those of `load_plan`."""
    require_known_overrides(overrides)
    with Store(store) as opened:
        if campaign := opened.campaign(run_id := opened.find(run)):
            raise InputError(f"{run_id[:8]} is a {campaign.noun}. Give its command again, or repeat one of its runs.")
        stored = opened.load_without_trials(run_id)
        if stored.imported:
            raise InputError(f"run {stored.short_id} was imported, so it has no plan")
        document = {
            key: value for key, value in opened.with_stored_password(run_id, stored.plan).items() if key != "seed"
        }
    if "source" in document:
        # The new run belongs to no sweep.
        document["source"] = {key: value for key, value in document["source"].items() if key != "reference"}
    return resolve_stored(with_overrides(document, overrides), f"run {stored.short_id}", stored.plan_text)


def run_plan(
    plan: Plan | str | os.PathLike[str], *, store: Location = None, on_progress: OnProgress | None = None
) -> Result:
    """Runs a plan, or the one in a file, to its end and stores it. If this raises, the run can be resumed."""
    if not isinstance(plan, Plan):
        plan = load_plan(plan)
    with Store(store) as opened:
        return read_result(opened, runner.start(plan, opened, on_progress or ignore_progress))


def resume_run(
    run: str = "last",
    *,
    store: Location = None,
    on_progress: OnProgress | None = None,
    budget: str | None = None,
    precision: str | None = None,
    gates: Sequence[float] = (),
) -> Result:
    """Finishes an interrupted run. A finished one is returned as it is, unless it is given a further `budget`.

    With that, it goes on to its precision or to a new one, or until gates of these percentages are decided.
    """
    if budget is None and (precision or gates):
        raise InputError("--precision needs --budget" if precision else "gates need a budget")
    with Store(store) as opened:
        run_id = opened.find(run)
        if budget is None:
            runner.resume(run_id, opened, on_progress or ignore_progress)
        else:
            runner.extend(run_id, opened, on_progress or ignore_progress, Extension(budget, precision, gates))
        return read_result(opened, run_id)
