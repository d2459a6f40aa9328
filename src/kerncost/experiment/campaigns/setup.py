"""Sets up a new campaign: finds its anchor, looks at its machine, and makes its record."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from kerncost.errors import InputError
from kerncost.experiment.campaigns.reuse import lasting_inputs
from kerncost.experiment.campaigns.series import followed_key_parts
from kerncost.experiment.run.build_provider import NoReferenceError
from kerncost.experiment.run.progress import OnProgress, Progress, ProgressReporter
from kerncost.experiment.run.session import TargetSession
from kerncost.model.campaigns import REFERENCE, BisectSpec, Campaign, CampaignKind, CampaignSpec, SweepSpec
from kerncost.model.history import short_revision
from kerncost.model.inputs import BOOT_OWNER, BUILD_OWNER, InputRecord
from kerncost.model.targets import Machine
from kerncost.plan.following import with_followed_configs
from kerncost.plan.resolve import Plan
from kerncost.plan.sections.source import RANDOM_LAYOUT_MODES
from kerncost.plan.variants import history_settings, with_revisions
from kerncost.records import as_dict
from kerncost.source.pinned import PinnedSource, digest, is_file
from kerncost.targets.qemu.guests import NoGuestError

# The keys of [source] that decide the build and the trial. Quirks are left out: one that is added mends a history.
_HISTORY_KEYS = {
    "repo",
    "module",
    "preset",
    "kconfig",
    "build",
    "relink",
    "kernel",
    "outputs",
    "on",
    "between",
    "repeats",
}


@dataclass(frozen=True)
class Anchor:
    """A revision that builds and boots, and what was found on the target with it."""

    revision: str
    machine: Machine
    inputs: InputRecord


def inspect_anchor(session: TargetSession, revision: str) -> Anchor:
    """Builds a session's baseline, and looks at the target and the inputs. Raises NoReferenceError if that fails."""
    plan = session.plan
    session.backend.machine.open_read_only()
    try:
        with session.default_executor():
            if session.builds and plan.source and not plan.source.install:
                session.builds.default_kernel()
            return Anchor(revision, session.description, lasting_inputs(session.read_inputs(), plan))
    except NoGuestError as error:
        raise NoReferenceError(f"{short_revision(revision)}: {error}") from None


def _try_anchor(plan: Plan, source: PinnedSource, revision: str, on_progress: OnProgress) -> Anchor:
    anchor_plan = with_revisions(plan, {REFERENCE: revision}, revision, stop={"rounds": 1})
    anchor_plan = with_followed_configs(anchor_plan, plan)
    with TargetSession(anchor_plan, source.for_plan(anchor_plan), ProgressReporter(on_progress).report_step) as session:
        return inspect_anchor(session, revision)


def find_anchor(plan: Plan, source: PinnedSource, candidates: Sequence[str], on_progress: OnProgress) -> Anchor:
    """Returns the first of the revisions that builds, and that boots if the target is a guest."""
    if source.table.kernel and not (plan.target.is_remote or plan.target.guest):
        raise InputError(
            "a sweep or a bisection cannot reboot the machine that it runs on. Name an ssh or qemu target."
        )
    if len(plan.tests) == len(plan.workloads):
        raise InputError("a sweep or a bisection follows a metric, and a pass/fail test has none.")
    *earlier, last = dict.fromkeys(candidates)
    for revision in earlier:
        try:
            return _try_anchor(plan, source, revision, on_progress)
        except NoReferenceError as error:
            on_progress(Progress(news=f"{str(error).splitlines()[0]}; trying another reference"))
    return _try_anchor(plan, source, last, on_progress)


def history_key(plan: Plan, source: PinnedSource, machine: Machine | None) -> str:
    """Returns the key that sweeps share if their points may join. Without a machine, it covers only the plan."""
    table, guest = source.table, plan.target.guest
    config = [source.content(part) if is_file(part) else part for part in table.config]
    variant = source.variant(plan.baseline_config.settings)
    files = [source.content(name) for name in (*variant.patches, variant.kconfig_file) if name]
    # A machine gets a new id with each installation.
    where = plan.target.host if table.install or not machine else machine.id
    guest_keys = as_dict(guest) if guest else None
    parts = (table.model_dump(include=_HISTORY_KEYS), config, files, history_settings(plan), where, guest_keys)
    return digest(*parts, *followed_key_parts(plan, source))


def reference_of(anchor: Anchor, source: PinnedSource, *, paired: bool) -> str | None:
    """Returns the revision to measure beside every other. Another release's system need not run it, so then none."""
    return anchor.revision if paired and not source.table.install else None


def campaign_record(
    plan: Plan, anchor: Anchor, spec: CampaignSpec, *, kind: CampaignKind, history: str, campaign_id: str | None = None
) -> Campaign:
    """Returns the record of a campaign that is about to start. If `plan` has a source, it must be pinned."""
    spec = replace(
        spec,
        # Those of the workloads follow with the first run.
        inputs={owner: anchor.inputs[owner] for owner in (BUILD_OWNER, BOOT_OWNER) if owner in anchor.inputs},
        is_emulated=anchor.machine.is_emulated,
        between=plan.source.between if plan.source else "",
        # Where nothing is built, no config has a layout of its own.
        has_fresh_layouts=not plan.source or plan.source.between in RANDOM_LAYOUT_MODES,
    )
    return Campaign(
        id=campaign_id or str(uuid.uuid4()),
        kind=kind,
        name=plan.name,
        started=datetime.now(UTC),
        history=history,
        machine=anchor.machine.state["hostname"],
        plan=plan.document,
        plan_text=plan.text,
        request=spec.to_stored(),
    )


def new_campaign(
    plan: Plan, source: PinnedSource, anchor: Anchor, spec: SweepSpec | BisectSpec, campaign_id: str | None
) -> Campaign:
    """Returns the record of a sweep or a bisection that is about to start. `plan` must be pinned."""
    kind: CampaignKind = "sweep" if isinstance(spec, SweepSpec) else "bisect"
    history = history_key(plan, source, anchor.machine)
    return campaign_record(plan, anchor, spec, kind=kind, history=history, campaign_id=campaign_id)
