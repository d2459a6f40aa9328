"""Finds which of the differences between two configs carry a cost, by bisecting the mixtures between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kerncost.analysis.history.mixture_search import MixtureSearch
from kerncost.errors import InputError, TargetError, suggestion
from kerncost.experiment.campaigns.base_runner import BaseRunner
from kerncost.experiment.campaigns.bisect import DEFAULT_MOST_TRIALS, workload_to_follow
from kerncost.experiment.campaigns.differences import find_mixtures, reversed_between
from kerncost.experiment.campaigns.setup import Anchor, campaign_record, inspect_anchor
from kerncost.experiment.run.progress import OnProgress, Progress, ProgressReporter
from kerncost.experiment.run.session import TargetSession
from kerncost.formats.kconfig import NOT_SET
from kerncost.model.campaigns import REFERENCE, Campaign, NarrowSpec, Point, RunRequest
from kerncost.model.differences import KCONFIG_PREFIX, Difference, Reordering, differences_in, mixture_name
from kerncost.model.history import Commit
from kerncost.model.runs import Config
from kerncost.model.steps import ReportStep
from kerncost.plan.mixtures import Mixtures, document_with_configs
from kerncost.plan.resolve import Plan
from kerncost.plan.variants import with_only_workload
from kerncost.records import as_dict
from kerncost.settings import levels
from kerncost.source.kconfig_file import kconfig_text
from kerncost.source.pinned import PinnedSource, packed
from kerncost.store.store import Store

_CANNOT_REBOOT = "a narrowing cannot reboot the machine that it runs on. Name an ssh or qemu target."


@dataclass(frozen=True, kw_only=True)
class NarrowRequest:
    """The options of `kerncost narrow`."""

    config: str | None = None
    workload: str | None = None
    budget: float | None = None
    max_trials: int = DEFAULT_MOST_TRIALS


def _plan_of_mixtures(plan: Plan, mixtures: Mixtures, names: Sequence[str], **keys: Any) -> Plan:
    """Returns the plan that runs these mixtures beside the baseline. `keys` replace top-level keys of the plan."""
    configs, files = {REFERENCE: mixtures.baseline}, {}
    for name in names:
        configs[name] = settings = dict(mixtures.settings(differences_in(name)))
        if plan.source and (options := mixtures.own_kconfig(differences_in(name))):
            settings[levels.KCONFIG_FILE] = file = f"{name}.config"
            files[file] = packed(kconfig_text(options).encode())
            # The options under [source] would overrule the file.
            for option, value in plan.source.kconfig.items():
                if (own := options.get(KCONFIG_PREFIX + option, NOT_SET).strip('"')) != value:
                    settings[f"kconfig.{option}"] = own
    document = document_with_configs(plan, configs) | keys
    if plan.source:
        # Every round gets a layout that no run has had.
        dropped = ("boots", "layout_seed", "reuse_layouts")
        source = {key: value for key, value in document["source"].items() if key not in dropped}
        source["reference"] = mixtures.baseline.get("revision", plan.source.revision)
        source["pinned"] = {**source["pinned"], "files": source["pinned"]["files"] | files}
        document["source"] = source
    return plan.with_document(document)


def stored_search(campaign: Campaign, store: Store) -> MixtureSearch:
    """Returns what a narrowing knows so far."""
    spec = campaign.narrow_spec
    return MixtureSearch(len(spec.differences), store.measurements([campaign.id]), spec.reorderings)


def _stored_form(differences: Iterable[Difference]) -> list[list[dict[str, Any]]]:
    return [list(map(as_dict, difference)) for difference in differences]


class NarrowRunner(BaseRunner):
    """Makes the runs of a narrowing. Each has one or two mixtures, and the baseline as its reference."""

    @property
    def _mixtures(self) -> Mixtures:
        spec, settings = self.campaign.narrow_spec, {config.name: config.settings for config in self.plan.configs}
        return Mixtures(settings[spec.baseline], settings[spec.config], spec.differences, spec.kconfig)

    def reorder(self, span: Reordering) -> None:
        """Reverses some differences, as far as they can be. If they cannot, it only notes that this was tried."""
        spec, report_step = self.campaign.narrow_spec, ProgressReporter(self._report).report_step
        ends = f"{mixture_name(span.first)} and {mixture_name(span.last)}"
        self._report(Progress(news=f"the mixtures between {ends} fail; trying their differences in another order"))
        if differences := reversed_between(self.plan, self._mixtures, span, report_step):
            self._update_spec(changes=_stored_form(differences), reordered=[*spec.reordered, span])
        else:
            self._update_spec(reordered=[*spec.reordered, span._replace(runs=0)])
        self._save()

    def _fulfil(self, request: RunRequest) -> None:
        names = [request.before, request.revision] if request.before else [request.revision]
        self._announce(request, " against ".join(reversed(names)))
        plan = _plan_of_mixtures(
            self.plan,
            self._mixtures,
            names,
            name=f"{self.plan.name}: {request.purpose} {'..'.join(names)}",
            seed=self._next_seed(request),
            stop={"rounds": request.rounds},
        )
        point = Point(self.campaign.id, request.purpose, request.revision, request.before)
        self._require_baseline_value(self._run_point(plan, PinnedSource(plan) if plan.source else None, point))

    def _require_baseline_value(self, run_id: str) -> None:
        """Ends the narrowing if its reference has failed. That the baseline fails as one of the ends is a result."""
        (measurement,) = self.store.measurements([self.campaign.id], run_id)
        if (failure := measurement.failure(REFERENCE)) and not measurement.failure(mixture_name(0)):
            raise TargetError(f"the baseline gives no value in run {run_id[:8]}: {failure}")

    def _store_details(self, commits: Iterable[Commit]) -> None:
        """Stores nothing, as a narrowing has no commits."""


class NarrowStrategy:
    """Chooses the runs of a narrowing, from what its stored runs have measured."""

    def __init__(self, runner: NarrowRunner) -> None:
        self._runner = runner

    def next_request(self) -> RunRequest | None:
        while span := (search := stored_search(self._runner.campaign, self._runner.store)).next_reordering:
            self._runner.reorder(span)
        return search.bisection.next_request

    def notable_commits(self) -> list[Commit]:
        return []

    def gaps(self) -> list[str]:
        """Returns nothing: the answer says itself which mixtures have failed."""
        return []


def _config_to_narrow(plan: Plan, name: str | None) -> Config:
    """Returns the config that is named, or else the only one beside the baseline."""
    others = {config.name: config for config in plan.configs if config.name != plan.baseline}
    if not others:
        raise InputError("a narrowing needs two configs, and this plan has one. Add a second [configs.NAME].")
    if name is None and len(others) > 1:
        names = ", ".join(others)
        raise InputError(f"a narrowing compares one config with the baseline. Name it with --config: {names}.")
    if name == plan.baseline:
        raise InputError(f"--config: {name!r} is the baseline. Name the config to compare with it.")
    if name is not None and name not in others:
        raise InputError(f"--config: the plan has none named {name!r}. {suggestion(name, others)}")
    return others[name or next(iter(others))]


def _inspect_target(plan: Plan, report_step: ReportStep) -> Anchor:
    """Looks at the target with the plan of the two ends. Raises InputError if no narrowing could finish there."""
    with TargetSession(plan, PinnedSource(plan) if plan.source else None, report_step) as session:
        anchor = inspect_anchor(session, mixture_name(0))
        if session.backend.machine.is_controller and session.boots_per_round:
            raise InputError(_CANNOT_REBOOT)
        if reason := session.why_not_applicable(plan.configs[-1]):
            raise InputError(f"{reason}. Give it the same value in both configs, or leave it out.")
        return anchor


def start(plan: Plan, request: NarrowRequest, store: Store, on_progress: OnProgress) -> Campaign:
    """Runs a new narrowing to its end or its budget, and returns it as it is stored."""
    other = _config_to_narrow(plan, request.config)
    workload = workload_to_follow(plan, request.workload, "a narrowing")
    if workload in plan.tests:
        raise InputError("a narrowing follows a metric, and a pass/fail test has none.")
    names = {*plan.baseline_config.settings, *other.settings}
    needs_boot = names & {"cmdline", "kernel"} or (plan.source and plan.source.kernel)
    if needs_boot and not (plan.target.is_remote or plan.target.guest):
        raise InputError(_CANNOT_REBOOT)
    plan = with_only_workload(plan, workload)
    source = PinnedSource(plan) if plan.source else None
    plan = source.pin(plan) if source else plan
    report_step = ProgressReporter(on_progress).report_step
    mixtures = find_mixtures(plan, other.settings, source, report_step)
    if not mixtures.differences:
        raise InputError(f"the configs {plan.baseline!r} and {other.name!r} do not differ. There is nothing to narrow.")
    anchor = _inspect_target(_plan_of_mixtures(plan, mixtures, [mixture_name(len(mixtures.differences))]), report_step)
    spec = NarrowSpec(
        anchor=anchor.revision,
        reference=anchor.revision,
        baseline=plan.baseline,
        config=other.name,
        workload=workload,
        budget=request.budget,
        max_trials=request.max_trials,
        changes=_stored_form(mixtures.differences),
        kconfig=mixtures.kconfig,
    )
    campaign = campaign_record(plan, anchor, spec, kind="narrow", history="narrowings")
    runner = NarrowRunner(campaign, plan, store, on_progress)
    return runner.run(NarrowStrategy(runner))
