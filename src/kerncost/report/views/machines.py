"""A machine's mitigations, what can be switched on it, and what was restored, as lines for a terminal."""

from collections.abc import Sequence

from kerncost.experiment.checks.survey import Survey, SystemSetting
from kerncost.formats.quantities import count_of
from kerncost.model.targets import Machine
from kerncost.plan.resolve import Plan
from kerncost.report.layout import Row, bold, columns, paragraph, with_blank_lines
from kerncost.report.views.plans import config_lines, missing_program_lines
from kerncost.report.wording import describe_machine, join_with_and
from kerncost.settings.definitions import definitions_by_name
from kerncost.settings.flaws import Flaw, flaws_in
from kerncost.targets.machine.restoration import Restoration

# By the fact in a machine's state that shows that it exists.
_ROOT_SETTINGS = {"governor": "the governor", "turbo": "turbo", "transparent_hugepage": "huge pages"}


def unmeasured_lines(machine: Machine, width: int) -> list[str]:
    """Returns a note on the settings that a run without a plan leaves out, since they take root or a reboot."""
    state = machine.state
    by_boot = [flaw.name for flaw in flaws_in(state) if flaw.mitigated_by_boot]
    by_root = [name for fact, name in _ROOT_SETTINGS.items() if fact in state]
    if state.get("smt") in ("on", "off"):
        by_root.append("SMT")
    if len(state.get("clocksources", "").split()) > 1:
        by_root.append("the clocksource")
    names_by_need = {"a reboot": by_boot, "root": by_root}
    parts = [f"{join_with_and(names)} (needs {need})" for need, names in names_by_need.items() if names]
    if not parts:
        return []
    return paragraph(f"Not measured: {'; '.join(parts)}. See `kerncost init ssh`.", width)


def unswitchable_lines(survey: Survey, width: int) -> list[str]:
    """Returns a note on the per-process mitigations that cannot be switched, and why."""
    lines = []
    for switch in survey.switches:
        if switch.obstacle:
            lines += paragraph(f"{switch.setting} cannot be switched: {switch.obstacle}.", width)
    if not survey.switchable:
        lines += paragraph("So this run compares the machine with itself: the intervals are its noise.", width)
    return lines


def _exposure(mitigation: SystemSetting, flaws: Sequence[Flaw]) -> str:
    """Returns what the machine would be open to without a mitigation."""
    # PTI can be forced on a CPU that does not need it.
    files = {definition.flaw for definition in definitions_by_name()[mitigation.name]}
    if immune := [flaw.name for flaw in flaws if flaw.file in files and not flaw.affects_cpu]:
        return f"this CPU is not affected by {join_with_and(immune)}"
    return f"without it, {mitigation.exposes}"


def _setting_row(setting: SystemSetting) -> Row:
    return [f"  {setting.name}", f"{setting.state}: {setting.meaning}"]


def _flaw_rows(flaws: Sequence[Flaw]) -> list[Row]:
    rows: list[Row] = []
    for flaw in flaws:
        if flaw.affects_cpu:
            paid = f" (paid on {flaw.paid_by})" if flaw.paid_by and flaw.is_paid else ""
            rows.append([f"  {flaw.name}", flaw.status + paid])
    if immune := [flaw.name for flaw in flaws if not flaw.affects_cpu]:
        rows.append(["  not affected", ", ".join(immune)])
    return rows


def _system_rows(survey: Survey) -> list[Row]:
    """Returns the sections about system-wide state, which share their columns."""
    settings = [setting for setting in survey.settings if not setting.moot]
    flaws = flaws_in(survey.machine.state)
    mitigation_rows: list[Row] = []
    for setting in settings:
        if setting.exposes:
            mitigation_rows += [_setting_row(setting), ["", _exposure(setting, flaws)]]
    rows: list[Row] = [[bold("Mitigations")], *(mitigation_rows or [["  None can be switched here."]])]
    if flaws:
        rows += [[""], [bold("What the kernel says")], *_flaw_rows(flaws)]
    if others := [_setting_row(setting) for setting in settings if not setting.exposes]:
        rows += [[""], [bold("Other settings")], *others]
    return rows


def _per_process_rows(survey: Survey) -> list[Row]:
    rows: list[Row] = [[bold("Per process, without root")]]
    for switch in survey.switches:
        ability = (
            f"cannot be switched: {switch.obstacle}" if switch.obstacle else f"now {switch.state}; can be switched"
        )
        rows += [[f"  {switch.setting}", switch.meaning], ["", ability]]
    return rows


def _noise_rows(survey: Survey) -> list[Row]:
    rows: list[Row] = [[f"  {noise.source}: {noise.found}", noise.advice] for noise in survey.noise]
    return [[bold("Sources of noise")], *(rows or [["  None found."]])]


def status_lines(survey: Survey, plan: Plan | None, width: int) -> list[str]:
    """Returns the output of `kerncost status`. With a plan, it also says whether each config takes effect."""
    state = survey.machine.state
    size = f"{count_of(int(state['cpu_count']), 'CPU')}, {state['memory']}"
    blocks = [
        paragraph(f"{state['hostname']}: {describe_machine(state)}; {size}", width),
        columns(_system_rows(survey), width),
        columns(_per_process_rows(survey), width),
        columns(_noise_rows(survey), width),
        config_lines(plan, survey.configs, width) if plan else [],
        missing_program_lines(survey.lacking),
    ]
    # A guest that kerncost starts is never enrolled, and need not be.
    if "guest_cpu" not in state:
        enrolment = "This machine is enrolled: plans may change it, as far as they allow."
        if not survey.enrolled:
            enrolment = (
                "This machine is not enrolled, so only per-process settings can be switched. "
                "To allow more on a test machine, see `kerncost enroll --help`."
            )
        blocks.append(paragraph(enrolment, width))
    return with_blank_lines(blocks)


def restoration_lines(restored: Restoration, width: int) -> list[str]:
    """Returns the output of `kerncost restore`: what was undone, and the settings afterwards."""
    steps = []
    if restored.run:
        steps.append(f"undid the changes of run {restored.run[:8]}")
    if restored.rebooted:
        steps.append("rebooted into the default")
    settings = ", ".join(f"{name}={state}" for name, state in restored.settings.items())
    return [
        *paragraph(f"{restored.machine}: {join_with_and(steps) or 'nothing to restore'}.", width),
        *paragraph(f"Its settings are now: {settings}" if settings else "None of its settings can be read.", width),
    ]
