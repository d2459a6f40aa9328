"""Lists the differences between two configs, in an order in which every mixture of them is valid."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, pairwise

from kerncost.errors import InputError, PlanError
from kerncost.model.differences import Difference, Reordering, SettingChange
from kerncost.model.steps import ReportStep
from kerncost.plan.mixtures import (
    Mixtures,
    document_with_configs,
    mixed_settings,
    setting_changes,
    with_changes,
    with_kconfig_of,
)
from kerncost.plan.resolve import Plan
from kerncost.settings import levels
from kerncost.source.kconfig_steps import Resolve, configurations_between, differing_options, open_kconfig
from kerncost.source.pinned import PinnedSource

# Of settings and boot flags. Kconfig's options have a limit of their own.
MOST_CHANGES = 2000


def _is_allowed(plan: Plan, other: levels.Settings, changes: Sequence[SettingChange]) -> bool:
    """True if a plan may have the baseline's settings with these changes."""
    baseline = plan.baseline_config.settings
    configs = {"baseline": baseline, "mixture": mixed_settings(baseline, other, changes)}
    try:
        plan.with_document(document_with_configs(plan, configs))
    except PlanError:
        return False
    return True


def _in_valid_steps(plan: Plan, other: levels.Settings, changes: Sequence[SettingChange]) -> Iterator[Difference]:
    """Yields the changes one by one, but one that no plan may have without the next comes together with that."""
    first = 0
    for count in range(1, len(changes) + 1):
        if count == len(changes) or _is_allowed(plan, other, changes[:count]):
            yield changes[first:count]
            first = count


def _kconfig_difference(before: Mapping[str, str], after: Mapping[str, str]) -> Difference:
    names = [name for name in {**before, **after} if before.get(name) != after.get(name)]
    return [SettingChange(name, before.get(name), after.get(name)) for name in names]


def find_mixtures(plan: Plan, other: levels.Settings, source: PinnedSource | None, report_step: ReportStep) -> Mixtures:
    """Returns the mixtures from a plan's baseline to other settings.

    What needs a build comes first, so that all later mixtures share one. Kconfig is the last of that, since a revision
    or a patch may bring options of its own.
    """
    baseline = plan.baseline_config.settings
    changes = list(setting_changes(baseline, other))
    if len(changes) > MOST_CHANGES:
        raise InputError(f"the configs differ in {len(changes):,} settings, and the limit is {MOST_CHANGES:,}")
    differences: list[Difference] = [[change] for change in changes if levels.is_for_build(change.setting)]
    configurations: Sequence[Mapping[str, str]] = []
    if source and (first := source.variant(with_kconfig_of(other, baseline))) != (last := source.variant(other)):
        configurations = configurations_between(source, first, last, report_step)
        differences += (_kconfig_difference(*pair) for pair in pairwise(configurations))
    without_build = [change for change in changes if not levels.is_for_build(change.setting)]
    differences += _in_valid_steps(plan, other, without_build)
    return Mixtures(baseline, other, differences, configurations[0] if len(configurations) > 1 else {})


def _can_come_next(
    plan: Plan, mixtures: Mixtures, resolve: Resolve, applied: Sequence[Difference], difference: Difference
) -> bool:
    """True if the mixture with one more difference is valid, and has no other change than that."""
    changes = list(chain(*applied, difference))
    if not difference[0].is_kconfig:
        return _is_allowed(plan, mixtures.other, [change for change in changes if not change.is_kconfig])
    if any(levels.is_for_build(change.setting) and change not in changes for change in chain(*mixtures.differences)):
        return False
    before = with_changes(mixtures.kconfig, (change for change in chain(*applied) if change.is_kconfig))
    if any(before.get(change.setting) != change.before for change in difference):
        return False
    after = with_changes(before, difference)
    return not differing_options(after, resolve(after))


def reversed_between(
    plan: Plan, mixtures: Mixtures, span: Reordering, report_step: ReportStep
) -> list[Difference] | None:
    """Returns the differences with some in reverse order, as far as that is valid; None if nothing can move.

    Mixtures mostly fail because one difference needs a later one, which then comes first.
    """
    differences = list(mixtures.differences)
    applied, waiting = differences[: span.first], differences[span.first : span.last][::-1]
    with ExitStack() as stack:
        resolve: Resolve = dict
        if any(change.is_kconfig for change in chain(*waiting)):
            source = PinnedSource(plan)
            resolve = stack.enter_context(open_kconfig(source, source.variant(mixtures.other), report_step)).resolve
        while waiting:
            postponed = []
            for difference in waiting:
                if _can_come_next(plan, mixtures, resolve, applied, difference):
                    applied.append(difference)
                else:
                    postponed.append(difference)
            if postponed == waiting:
                return None
            waiting = postponed
    reordered = applied + differences[span.last :]
    return None if reordered == differences else reordered
