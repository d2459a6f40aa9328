"""Fills a store with invented sweeps. Usage: invented.py STORE FIRST_REVISION END_REVISION REVISIONS_PER_SWEEP"""

import hashlib
import random
import sys
import uuid
from datetime import UTC, datetime, timedelta

from kerncost.model.campaigns import REFERENCE, Campaign, Point
from kerncost.model.history import Commit, CommitLine, Mark, short_revision
from kerncost.model.runs import Config, Round, Run, StopReason, Trial
from kerncost.model.targets import Machine
from kerncost.model.workloads import Metric, Workload
from kerncost.store.store import Store

START = datetime(2020, 1, 1, tzinfo=UTC)
METRICS, REPEATS = 50, 5
WORKLOADS = tuple(
    Workload(name=f"workload-{number}", metrics=(Metric("time", "ms", primary=True),), definition={"number": number})
    for number in range(METRICS)
)
PLAN = {"source": {"repo": "linux"}}


def revision(number: int) -> str:
    """Returns the hash of the commit with this number."""
    return hashlib.sha1(str(number).encode()).hexdigest()


def level(workload: int, number: int) -> float:
    """Returns a workload's true time at a commit. Every tenth workload gets 5% slower once in each 100 commits."""
    return (10 + workload) * 1.05 ** (0 if workload % 10 else (number + 50) // 100)


def add_run(store: Store, campaign: Campaign, number: int, before: int | None = None) -> None:
    """Stores a run of one commit, with a state and a log for each trial. With `before`, it confirms a change."""
    rng = random.Random(f"{campaign.machine} {number} {before}")
    started = START + timedelta(hours=number)
    baseline = {REFERENCE: 0} if before is None else {short_revision(revision(before)): before}
    sides = baseline | {short_revision(revision(number)): number}
    rounds = range(1, (REPEATS if before is None else 10) + 1)
    run = Run(
        id=str(uuid.UUID(int=rng.getrandbits(128))),
        name=f"nightly: sweep {short_revision(revision(number))}",
        started=started,
        seed=1,
        baseline=next(iter(sides)),
        configs=tuple(Config(name, {"revision": revision(commit_number)}) for name, commit_number in sides.items()),
        workloads=WORKLOADS,
        machines={"lab": Machine(campaign.machine, {"hostname": campaign.machine, "cpu": "Some CPU", "os": "Linux"})},
        plan=PLAN,
        plan_text="",
        version="0",
        rounds=tuple(Round(round_number, 1, 100.0) for round_number in rounds),
        stop_reason=StopReason.ROUNDS,
    )
    trials = [
        Trial(
            target="lab",
            workload=workload.name,
            config=name,
            round=round_number,
            started=started + timedelta(seconds=100 * round_number + index),
            values={"time": (value := level(index, commit_number) * rng.gauss(1, 0.005))},
            state={"clocksource": "tsc", "revision": revision(commit_number)},
            log=f"{workload.name} is done\ntime: {value} ms\n",
        )
        for round_number in rounds
        for index, workload in enumerate(WORKLOADS)
        for name, commit_number in sides.items()
    ]
    point = Point(campaign.id, "sweep", revision(number))
    if before is not None:
        point = Point(
            campaign.id, "confirm", point.revision, revision(before), {workload.name: 5 for workload in WORKLOADS[::10]}
        )
    store.add_run(run, trials, point)


def add_sweep(store: Store, machine: str, numbers: range) -> None:
    """Stores a sweep over these commits, with its line of commits and its runs."""
    request = {"start": revision(numbers[0]), "end": revision(numbers[-1]), "step": 1, "rounds": REPEATS}
    request |= {
        "reference": revision(0),
        "refine": False,
        "anchor": revision(0),
        "stops": [],
        "recipe": "",
        "quirks": "",
        "paired": True,
        "is_emulated": False,
        "has_fresh_layouts": True,
    }
    campaign = Campaign(
        id=str(uuid.uuid4()),
        kind="sweep",
        name="nightly",
        started=START + timedelta(hours=numbers[0]),
        history=machine,
        machine=machine,
        plan=PLAN,
        plan_text="",
        request=request,
        outcome={"stop_reason": "done"},
    )
    store.save_campaign(campaign)
    moment = int(START.timestamp())
    commits = [
        Commit(revision(n), [revision(n - 1)], moment + 3600 * n, "author", f"Change {n}") for n in range(numbers.stop)
    ]
    store.save_commit_line(
        machine, CommitLine(commits, [Mark("release", f"1.{n}", revision(n)) for n in range(25, numbers.stop, 200)])
    )
    for number in numbers:
        add_run(store, campaign, number)
        if number % 100 == 50:
            add_run(store, campaign, number, number - 1)


if __name__ == "__main__":
    with Store(sys.argv[1]) as opened:
        first, end, length = map(int, sys.argv[2:])
        for start in range(first, end, length):
            add_sweep(opened, "lab1", range(start, min(start + length, end)))
