"""Derives the plan that repeats some of a run's comparisons."""

import copy
import shutil
from collections.abc import Sequence

from kerncost.explain.perf import PROGRAMS
from kerncost.model.findings import Comparison
from kerncost.plan.resolve import Plan
from kerncost.plan.sections.configs import without_configs
from kerncost.plan.variants import _config_table as config_table


def plan_to_profile(plan: Plan, comparisons: Sequence[Comparison], rounds: int) -> Plan:
    """Returns the plan of one target with only what these comparisons need. A guest is given perf too."""
    names = dict.fromkeys(name for comparison in comparisons for name in (comparison.baseline, comparison.config))
    settings = {config.name: config.settings for config in plan.configs}
    workloads = {comparison.workload for comparison in comparisons}
    document = copy.deepcopy(without_configs(plan.document))
    document["configs"] = {name: config_table(settings[name]) for name in names}
    tables = zip(plan.workloads, document["workloads"], strict=True)
    document["workloads"] = [table for workload, table in tables if workload.name in workloads]
    document |= {"stop": {"rounds": rounds}, "evidence": False}
    document.pop("profile", None)
    if source := document.get("source"):
        # A trial is repeated under the profiler anyway, and each round is to be independent of the others.
        source |= {"repeats": 1, "boots": 1}
    if (guest := plan.target.guest) and not (guest.image or guest.agent):
        target = document.get("target") or document["targets"][plan.target.name]
        target["programs"] = [*target.get("programs", ()), *filter(shutil.which, ("/bin/sh", *PROGRAMS))]
    return plan.with_document(document)
