"""Derives the plan that repeats some of a run's comparisons."""

import copy
import shutil
from collections.abc import Sequence

from kerncost.explain.perf import PROGRAMS
from kerncost.model.findings import Comparison
from kerncost.plan.resolve import Plan
from kerncost.plan.sections.configs import without_configs
from kerncost.plan.variants import config_table

# What perf needs of a kernel: names, a timer that is finer than the tick, and a system call.
_OPTIONS_FOR_PERF = ("KALLSYMS", "HIGH_RES_TIMERS", "EVENTFD")


def options_added_for_perf(plan: Plan) -> dict[str, str]:
    """Returns the Kconfig options that perf needs, where the plan builds the small kernel for guests without them."""
    source = plan.source
    if not (source and source.preset == "linux" and "guest" in source.config):
        return {}
    chosen = {*source.kconfig, *(name.removeprefix("kconfig.") for config in plan.configs for name in config.settings)}
    return {name: "y" for name in _OPTIONS_FOR_PERF if name not in chosen}


def plan_to_profile(plan: Plan, comparisons: Sequence[Comparison], rounds: int) -> Plan:
    """Returns the plan of one target with only what these comparisons need. A guest is given perf too."""
    names = dict.fromkeys(name for comparison in comparisons for name in (comparison.baseline, comparison.config))
    settings = {config.name: config.settings for config in plan.configs}
    workloads = {comparison.workload for comparison in comparisons}
    document = copy.deepcopy(without_configs(plan.document))
    document["configs"] = {name: config_table(settings[name]) for name in names}
    tables = zip(plan.workloads, document["workloads"], strict=True)
    document["workloads"] = [table for workload, table in tables if workload.name in workloads]
    for table in document["workloads"]:
        if "under" in table:
            table["under"] = {name: lines for name, lines in table["under"].items() if name in names}
    document |= {"stop": {"rounds": rounds}, "evidence": False}
    document.pop("profile", None)
    if source := document.get("source"):
        # A trial is repeated under the profiler anyway, and each round is to be independent of the others.
        source |= {"repeats": 1, "boots": 1}
        if added := options_added_for_perf(plan):
            source["kconfig"] = source.get("kconfig", {}) | added
    if (guest := plan.target.guest) and not (guest.image or guest.agent):
        target = document.get("target") or document["targets"][plan.target.name]
        target["programs"] = [*target.get("programs", ()), *filter(shutil.which, ("/bin/sh", *PROGRAMS))]
    return plan.with_document(document)
