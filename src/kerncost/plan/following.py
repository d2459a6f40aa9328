"""Checks a plan's [source.follow], and derives the plans of sweeps and bisections that follow what it names."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from kerncost.errors import InputError, PlanError, suggestion
from kerncost.model.campaigns import REFERENCE
from kerncost.model.following import Followed, Subject, under_config
from kerncost.model.runs import Config
from kerncost.plan.resolve import Plan
from kerncost.plan.schema.source import ALL
from kerncost.plan.sections.configs import MAX_CONFIGS
from kerncost.plan.variants import with_revisions
from kerncost.workloads.probes import Probe

# A run may have two revisions under each.
_MOST_CONFIGS = MAX_CONFIGS // 2


def _chosen_names(written: Sequence[str], known: Sequence[str], noun: str, place: str) -> list[str]:
    """Returns the known names that are chosen, in their own order. `place` starts the message about an unknown one."""
    if list(written) == [ALL] and ALL not in known:
        return list(known)
    for name in written:
        if name not in known:
            raise PlanError(f"{place}: the plan has no {noun} named {name!r}. {suggestion(name, known)}")
    return [name for name in known if name in written]


def _with_follow(plan: Plan, configs: Sequence[str], metrics: Sequence[str], **keys: Any) -> Plan:
    """Returns the plan with these names as its [source.follow]. `keys` replace top-level keys of the plan."""
    source = {key: value for key, value in plan.document["source"].items() if key != "follow"}
    if configs or metrics:
        source["follow"] = {"configs": list(configs), "metrics": list(metrics)}
    return plan.with_document({**plan.document, "source": source, **keys})


def other_configs(plan: Plan) -> list[Config]:
    """Returns the configs that a campaign runs beside its baseline. `plan` is from `for_sweep` or `for_bisection`."""
    names = Followed.in_plan(plan.document).others
    return [config for config in plan.configs if config.name in names]


def for_sweep(plan: Plan) -> Plan:
    """Returns the plan with the names in its [source.follow] checked, and "all" written out."""
    if not plan.source or "follow" not in plan.document["source"]:
        return plan
    table, place = plan.source.follow, f"{plan.name}: source.follow"
    configs = _chosen_names(table.configs, [config.name for config in plan.configs], "config", f"{place}.configs")
    if len({*configs, plan.baseline}) > _MOST_CONFIGS:
        raise PlanError(f"{place}.configs: a sweep can follow at most {_MOST_CONFIGS} configs. Name fewer.")
    baseline_revision = plan.baseline_config.settings.get("revision")
    for config in plan.configs:
        if config.name in configs and config.settings.get("revision") not in (None, baseline_revision):
            raise PlanError(
                f"{place}.configs: config {config.name!r} has a revision of its own, and a sweep measures every config "
                "at the same revisions. Name only the other configs."
            )
    known_metrics = dict.fromkeys(metric.name for workload in plan.workloads for metric in workload.metrics)
    metrics = _chosen_names(table.metrics, list(known_metrics), "metric", f"{place}.metrics")
    return _with_follow(plan, [name for name in configs if name != plan.baseline], metrics)


def for_bisection(plan: Plan, workload: str | None, metric: str | None, config: str | None, *, cost: bool) -> Plan:
    """Returns the plan of a bisection that follows one series. Without `cost`, the config becomes its baseline."""
    names = [known.name for known in plan.configs]
    if config is not None and config not in names:
        raise InputError(f"--config: the plan has none named {config!r}. {suggestion(config, names)}")
    if cost and config in (None, plan.baseline):
        raise InputError(f"--cost needs --config, with another config than the baseline {plan.baseline!r}.")
    metrics = []
    # The bisection itself refuses a workload that is unknown or not named.
    chosen = [known for known in plan.workloads if known.metrics and workload in (None, known.name)]
    if metric is not None and len(chosen) == 1:
        names = [known.name for known in chosen[0].metrics]
        if metric not in names:
            raise InputError(f"--metric: {chosen[0].name} has none named {metric!r}. {suggestion(metric, names)}")
        if metric != chosen[0].primary.name:
            metrics.append(metric)
    baseline = config if config and not cost else plan.baseline
    return _with_follow(plan, [config] if config else [], metrics, baseline=baseline)


def with_followed_configs(run_plan: Plan, plan: Plan, subject_keys: Iterable[str] = ()) -> Plan:
    """Returns the plan of one run of a campaign, with each revision under each config that `plan` follows.

    The reference stays under the baseline alone. A run that is to confirm some series gets only their configs.
    """
    names = [config.name for config in other_configs(plan)]
    if not names:
        return run_plan
    needed = {name for key in subject_keys for name in Subject.from_key(key).configs}
    revisions = {config.name: config.settings["revision"] for config in run_plan.configs if config.name != REFERENCE}
    # The plan that tries the anchor has only the reference. What the other configs read is among the inputs too.
    revisions = revisions or {REFERENCE: run_plan.baseline_config.settings["revision"]}
    configs = {name: table for name, table in run_plan.document["configs"].items() if name == REFERENCE}
    for name in (plan.baseline, *names):
        if name in needed or not needed:
            named = {under_config(label, name): revision for label, revision in revisions.items()}
            configs |= with_revisions(replace(plan, baseline=name), named, "HEAD").document["configs"]
    # Between builds a probe runs in blocks. It must do so in a run of one build too, or its points would not join.
    workloads = [
        {"turns": "blocks", **table} if isinstance(workload, Probe) else table
        for table, workload in zip(run_plan.document["workloads"], run_plan.workloads, strict=True)
    ]
    keys = {"configs": configs, "baseline": next(iter(configs)), "workloads": workloads}
    return run_plan.with_document({**run_plan.document, **keys})
