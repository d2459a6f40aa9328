"""What sweeps and bisections share: each step is an ordinary run, chosen from what is stored."""

import random
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from kerncost.errors import InputError, TargetError
from kerncost.experiment.campaigns.reuse import change_since, lasting_inputs
from kerncost.experiment.run import runner
from kerncost.experiment.run.build_provider import NoReferenceError
from kerncost.experiment.run.progress import OnProgress, Progress
from kerncost.experiment.run.session import TargetSession
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import REFERENCE, Campaign, Measurement, Point, RunRequest
from kerncost.model.history import Commit, short_revision
from kerncost.model.inputs import BOOT_OWNER, BUILD_OWNER, InputHistory, InputRecord, workload_owner
from kerncost.model.targets import Machine
from kerncost.model.workloads import Workload
from kerncost.plan.resolve import Plan, resolve
from kerncost.plan.sections.source import FRESH_LAYOUTS, with_configs
from kerncost.plan.variants import as_written
from kerncost.records import as_dict
from kerncost.secrecy import with_password_from
from kerncost.source.pinned import PinnedSource, digest, is_file
from kerncost.store.store import Store
from kerncost.targets.qemu.guests import NoGuestError

# Of [source], what decides the build and the trial. Quirks are left out: one that is added mends a history.
_SHAPING = {"repo", "module", "preset", "kconfig", "build", "relink", "kernel", "outputs", "on", "between", "repeats"}


def _settings_of(plan: Plan) -> dict[str, str]:
    """Every revision is measured under the baseline's settings."""
    return {name: value for name, value in plan.baseline_config.settings.items() if name != "revision"}


def _derived(plan: Plan, revisions: Mapping[str, str], reference: str, **keys: Any) -> Plan:
    configs = {name: as_written(_settings_of(plan)) | {"revision": revision} for name, revision in revisions.items()}
    # Every round gets a layout that no run has had.
    source = {key: value for key, value in plan.document["source"].items() if key not in ("boots", "layout_seed")}
    document = with_configs(plan.document, configs) | {"source": source | {"reference": reference}} | keys
    return resolve(document, source=plan.name, folder=plan.folder, text=plan.text)


def _machine_of(plan: Plan, origin: PinnedSource, anchor: str, on_progress: OnProgress) -> tuple[Machine, InputRecord]:
    """Builds the anchor if a guest needs it, and looks at the target and the inputs."""
    if plan.target.kind == "local" and origin.source.kernel:
        raise InputError(
            "a sweep or a bisection cannot reboot the machine that it runs on. Name an ssh or qemu target."
        )
    if len(plan.tests) == len(plan.workloads):
        raise InputError("a sweep or a bisection follows a metric, and a pass/fail test has none.")
    alone = _derived(plan, {REFERENCE: anchor}, anchor, stop={"rounds": 1})
    with TargetSession(alone, lambda text: on_progress(Progress(step=text)), origin.under(alone)) as stage:
        stage.station.look()
        try:
            with stage.default_bench():
                if stage.supply and not origin.source.install:
                    stage.supply.default_kernel()
                return stage.machine, lasting_inputs(stage.read_inputs(), plan)
        except NoGuestError as error:
            raise NoReferenceError(f"{short_revision(anchor)}: {error}") from None


def anchored(
    plan: Plan, origin: PinnedSource, choices: Sequence[str], on_progress: OnProgress
) -> tuple[str, Machine, InputRecord]:
    """The first of the revisions that builds, and that boots if a guest needs it."""
    *firsts, last = dict.fromkeys(choices)
    for revision in firsts:
        try:
            return revision, *_machine_of(plan, origin, revision, on_progress)
        except NoReferenceError as error:
            on_progress(Progress(news=f"{str(error).splitlines()[0]}; trying another reference"))
    return last, *_machine_of(plan, origin, last, on_progress)


def history_key(plan: Plan, origin: PinnedSource, machine: Machine | None) -> str:
    """Without a machine, of all that the plan says."""
    source, guest = origin.source, plan.target.guest
    config = [origin.content(part) if is_file(part) else part for part in source.config]
    patches = [origin.content(name) for name in origin.variant(plan.baseline_config.settings).patches]
    # A machine gets a new id with each installation.
    where = plan.target.host if source.install or not machine else machine.id
    return digest(
        source.model_dump(include=_SHAPING), config, patches, _settings_of(plan), where, guest and as_dict(guest)
    )


def new_campaign(
    kind: Literal["sweep", "bisect"],
    plan: Plan,
    origin: PinnedSource,
    machine: Machine,
    inputs: InputRecord,
    request: Mapping[str, Any],
    key: str | None,
) -> Campaign:
    conditions = {
        # Those of the workloads follow with the first run.
        "inputs": {owner: inputs[owner] for owner in (BUILD_OWNER, BOOT_OWNER) if owner in inputs},
        "is_emulated": machine.is_emulated,
        "between": origin.source.between,
        "has_fresh_layouts": origin.source.between in FRESH_LAYOUTS,
    }
    return Campaign(
        id=key or str(uuid.uuid4()),
        kind=kind,
        name=plan.name,
        started=datetime.now(UTC),
        history=history_key(plan, origin, machine),
        machine=machine.state["hostname"],
        plan=origin.pinned(plan).document,
        plan_text=plan.text,
        request={**request, **conditions},
    )


class CampaignRunner:
    """A request has the `anchor` that a default guest boots, the `reference` if it is measured, and the `budget`."""

    def __init__(
        self,
        campaign: Campaign,
        store: Store,
        on_progress: OnProgress,
        origin: PinnedSource | None = None,
        adapt: runner.Adapt = dict,
    ) -> None:
        self.campaign, self.store, self._on_progress, self._adapt = campaign, store, on_progress, adapt
        document = campaign.plan if origin else store.with_stored_password(campaign.id, campaign.plan)
        self.plan = resolve(adapt(document), source=campaign.name, folder=Path(), text=campaign.plan_text)
        self.origin = origin.under(self.plan) if origin else PinnedSource(self.plan)
        self._mark, self._runs = time.monotonic(), 0

    def _for_resuming(self, document: Mapping[str, Any]) -> Mapping[str, Any]:
        """The stored plan of one of its runs, as it is to go on."""
        return self._adapt(with_password_from(self.plan.document, document))

    def _report(self, progress: Progress) -> None:
        self._on_progress(replace(progress, run=self.campaign.id))

    def _save(self, **changes: Any) -> None:
        spent, self._mark = time.monotonic() - self._mark, time.monotonic()
        self.campaign = replace(self.campaign, seconds=self.campaign.seconds + spent, **changes)
        self.store.save_campaign(self.campaign)

    @property
    def workloads(self) -> Sequence[Workload]:
        """Those with metrics, as its runs define them: a probe takes other turns between builds than processes."""
        anchor = self.campaign.request["anchor"]
        return [each for each in _derived(self.plan, {REFERENCE: anchor}, anchor).workloads if each.metrics]

    def measurements(self) -> list[Measurement]:
        return self.store.measurements([self.campaign.id])

    def can_share(self, before: str, after: str) -> bool:
        return not self.origin.source.install or self.origin.release_at(before) == self.origin.release_at(after)

    def _check_inputs(self, now: InputRecord) -> None:
        if change := change_since(self.campaign, now):
            kind = "sweep" if self.campaign.kind == "sweep" else "bisection"
            raise InputError(
                f"{change} since the {kind} {self.campaign.id[:8]} began, so new runs would measure something else. "
                f"Undo that and resume it, or start a new {kind}. If it cannot matter, list it in the plan's "
                "ignore_changes."
            )

    def _note_inputs(self, run_id: str) -> None:
        """Only a run tells the files that a workload reads from those that it writes."""
        run, trials = self.store.load(run_id)
        latest = lasting_inputs(InputHistory(run, self.plan.target.name, trials).latest(), self.plan)
        known: InputRecord = self.campaign.request.get("inputs", {})
        passed = {workload_owner(trial.workload) for trial in trials if trial.values and trial.round > 1}
        inputs = {
            owner: latest.get(owner, {}) | known.get(owner, {})
            for owner in {**known, **latest}
            if owner in (*known, *passed, BUILD_OWNER, BOOT_OWNER)
        }
        self.campaign = replace(self.campaign, request={**self.campaign.request, "inputs": inputs})

    def _run(self, order: RunRequest, revisions: Sequence[str]) -> None:
        request, self._runs = self.campaign.request, self._runs + 1
        # A sweep's confirmation is a comparison of its own; a bisection's also joins the other measurements.
        has_reference = request["reference"] and not order.expected
        named = ({REFERENCE: request["reference"]} if has_reference else {}) | {
            short_revision(each): each for each in revisions
        }
        name = f"{self.plan.name}: {order.purpose} {'..'.join(map(short_revision, revisions))}"
        seed = random.Random(f"{self.plan.seed} {order.purpose} {self._runs}").getrandbits(32)
        plan = _derived(self.plan, named, request["anchor"], name=name, seed=seed, stop={"rounds": order.rounds})
        point = Point(
            self.campaign.id, order.purpose, revisions[-1], order.before if len(revisions) > 1 else None, order.expected
        )
        run_id = runner.start(plan, self.store, self._report, point, self.origin.repository, None, self._check_inputs)
        self._note_inputs(run_id)
        measured = self.store.measurements([self.campaign.id], run_id)
        failures = [each.failure(REFERENCE) for each in measured]
        # Where the reference is an end of a bisection, that it fails is a result.
        is_end = request["reference"] in (request.get("good"), request.get("bad"))
        is_result = is_end and all(each.failure(request["reference"]) for each in measured)
        if all(failures) and not is_result:
            raise NoReferenceError(
                f"the reference {short_revision(request['reference'])} "
                f"gives no value in run {run_id[:8]}: {failures[0]}\n"
                "Mend that, or name another with `reference` under [source]."
            )

    def _carry_out(self, order: RunRequest) -> None:
        revisions = [each for each in (order.before, order.revision) if each]
        what = {"confirm": "confirming", "ends": "comparing the ends:"}.get(order.purpose, "measuring")
        names = [
            self.campaign.request.get("tags", {}).get(revision) or short_revision(revision) for revision in revisions
        ]
        news = f"{what} {' against '.join(names[::-1])}, {count_of(order.rounds, 'round')}"
        self._report(Progress(news=news))
        for together in [revisions] if self.can_share(revisions[0], revisions[-1]) else [[each] for each in revisions]:
            self._run(order, together)

    def _is_spent(self) -> bool:
        request, earlier = self.campaign.request, self.campaign.request.get("spent", {})
        if request["budget"] and self.campaign.seconds - earlier.get("seconds", 0) >= request["budget"]:
            return True
        return bool(request.get("max_trials")) and self._trials() - earlier.get("trials", 0) >= request["max_trials"]

    def _trials(self) -> int:
        return sum(each.trials for each in self.measurements())

    def _keep_details(self, commits: Iterable[Commit]) -> None:
        by_id, history = {commit.id: commit for commit in commits}, self.campaign.history
        known = self.store.commit_details(history, list(by_id))
        if new := [commit for commit in by_id.values() if commit.id not in known]:
            self.store.add_commit_details(history, self.origin.repository.details(new))

    def conduct(
        self,
        next_order: Callable[[], RunRequest | None],
        notable: Callable[[], Iterable[Commit]],
        gaps: Callable[[], list[str]] = list,
    ) -> None:
        """Until nothing is left to measure, or the budget is spent. After that, a resumed one has it again.

        At the end, the store gets the messages and diffs of the `notable` commits, and the `gaps`.
        """
        with self.store.claim(self.campaign.id):
            if "inputs" not in self.campaign.request:
                # An earlier version began it.
                request = {**self.campaign.request, "inputs": {}, "inputs_unchecked": True}
                self.campaign = replace(self.campaign, request=request)
            if self.campaign.outcome:
                spent = {"seconds": self.campaign.seconds, "trials": self._trials()}
                self.campaign = replace(self.campaign, request={**self.campaign.request, "spent": spent})
            self._save(outcome=None)
            self._report(Progress())
            try:
                for run in self.store.runs(self.campaign.id):
                    self._runs += 1
                    if run.state != "finished":
                        runner.resume(run.id, self.store, self._report, self._for_resuming)
                        self._note_inputs(run.id)
                # However small the budget, each start gets somewhere.
                first = self._runs
                while (order := next_order()) and not (self._runs > first and self._is_spent()):
                    self._carry_out(order)
                    self._save()
            except (KeyboardInterrupt, TargetError):
                self._save()
                raise
            self._keep_details(notable())
            self._save(outcome={"stop_reason": "budget"} if order else {"stop_reason": "done", "gaps": gaps()})
