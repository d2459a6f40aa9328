"""The studies' plans, run as far as one machine can. Each function yields figures for docs/benchmarks.md."""

import time
import tomllib
from collections.abc import Iterator

from harness import FOLDER, Figure, primaries

import kerncost
from kerncost.experiment.checks.survey import survey
from kerncost.plan.builtin import read_template
from kerncost.plan.resolve import resolve


def quick_suite() -> Iterator[Figure]:
    """Times three rounds of the suite at its quick size. It needs the programs that `make test` installs."""
    workloads = tomllib.loads(read_template("suite"))["workloads"]
    can_switch = "process.ssbd" in survey().switchable
    configs = {state: {"process.ssbd": state} if can_switch else {} for state in ("off", "on")}
    document = {"size": "quick", "configs": configs, "workloads": workloads, "stop": {"rounds": 3}}
    start = time.monotonic()
    result = kerncost.run_plan(resolve(document, source="suite", folder=FOLDER), store=FOLDER / "store.sqlite")
    minutes = (time.monotonic() - start) / 60
    measured = sum(comparison.status == "measured" for comparison in primaries(result))
    figure = f"{minutes:.1f} min, {measured} of {len(workloads)} workloads measured"
    yield Figure(
        f"the suite at quick size, {'SSBD off and on' if can_switch else 'two configs alike'}, 3 rounds",
        figure,
        "20 min",
        minutes <= 20 and measured >= sum(not workload.get("optional") for workload in workloads),
    )


BENCHMARKS = [quick_suite]
