"""What can be measured, for a terminal: the machine, the probes, and a plan before it runs."""

from collections.abc import Iterable, Mapping, Sequence

from kerncost.experiment.checks.dry_run import DryRun
from kerncost.experiment.checks.survey import ConfigCheck, Survey, SystemSetting
from kerncost.experiment.run.stop_rule import PrecisionEstimate
from kerncost.formats.quantities import count_of, format_duration
from kerncost.formats.text import printable
from kerncost.model.targets import Machine
from kerncost.plan.resolve import Plan
from kerncost.plan.schema import BenchmarkTable
from kerncost.report.layout import Row, bold, columns, paragraph
from kerncost.report.wording import describe_machine, figure, listing
from kerncost.settings.definitions import everywhere
from kerncost.settings.mitigations import Flaw, flaws_in
from kerncost.targets.machine.restoration import Restoration
from kerncost.workloads.probes import ProbeKind, format_parameters

_ROOT_SETTINGS = {"governor": "the governor", "turbo": "turbo", "transparent_hugepage": "huge pages"}


def beyond_reach(machine: Machine, width: int) -> list[str]:
    """What else has a price on this machine."""
    state = machine.state
    by_boot = [flaw.name for flaw in flaws_in(state) if flaw.mitigated_by_boot]
    by_root = [name for fact, name in _ROOT_SETTINGS.items() if fact in state]
    by_root += ["SMT"] * (state.get("smt") in ("on", "off"))
    by_root += ["the clocksource"] * (len(state.get("clocksources", "").split()) > 1)
    needs = [f"{way} for {listing(names)}" for way, names in (("a reboot", by_boot), ("root", by_root)) if names]
    return paragraph(f"Not priced: it takes {'; '.join(needs)}. See `kerncost init ssh`.", width) if needs else []


def not_switchable(survey: Survey, width: int) -> list[str]:
    lines = []
    for switch in survey.switches:
        if switch.obstacle:
            lines += paragraph(f"{switch.setting} cannot be switched: {switch.obstacle}.", width)
    if not survey.switchable:
        lines += paragraph("So this run compares the machine with itself: the intervals are its noise.", width)
    return lines


def _config_rows(checks: Iterable[ConfigCheck], baseline: str) -> list[Row]:
    return [
        [
            f"  {number}. {check.config}" + " (baseline)" * (check.config == baseline),
            f"{check.status.replace('_', ' ')}: {check.reason}" if check.reason else "takes effect here",
        ]
        for number, check in enumerate(checks, 1)
    ]


def _exposure(mitigation: SystemSetting, flaws: Iterable[Flaw]) -> str:
    # PTI can be forced on a CPU that does not need it.
    files = {definition.flaw for definition in everywhere()[mitigation.name]}
    if immune := [flaw.name for flaw in flaws if flaw.file in files and not flaw.affects_cpu]:
        return f"this CPU is not affected by {listing(immune)}"
    return f"without it, {mitigation.exposes}"


def _mitigation_rows(survey: Survey) -> list[Row]:
    rows: list[Row] = [[""], [bold("Mitigations")]]
    mitigations = [setting for setting in survey.settings if setting.exposes and not setting.moot]
    flaws = flaws_in(survey.machine.state)
    for mitigation in mitigations:
        rows.append([f"  {mitigation.name}", f"{mitigation.state}: {mitigation.meaning}"])
        rows.append(["", _exposure(mitigation, flaws)])
    if not mitigations:
        rows.append(["  None can be switched here."])
    if flaws:
        rows += [[""], [bold("What the kernel says")]]
    for flaw in (flaw for flaw in flaws if flaw.affects_cpu):
        paid = f" (paid on {flaw.paid_by})" if flaw.paid_by and flaw.is_paid else ""
        rows.append([f"  {flaw.name}", flaw.status + paid])
    if immune := [flaw.name for flaw in flaws if not flaw.affects_cpu]:
        rows.append(["  not affected", ", ".join(immune)])
    if others := [each for each in survey.settings if not each.exposes and not each.moot]:
        rows += [
            [""],
            [bold("Other settings")],
            *([f"  {each.name}", f"{each.state}: {each.meaning}"] for each in others),
        ]
    return rows


def _lacking(lines: Sequence[str]) -> list[str]:
    """Not wrapped, since one is a command to paste."""
    return ["", *map(printable, lines)] if lines else []


def status(survey: Survey, plan: Plan | None, width: int) -> list[str]:
    state = survey.machine.state
    size = f"{count_of(int(state['cpu_count']), 'CPU')}, {state['memory']}"
    lines = paragraph(f"{state['hostname']}: {describe_machine(state)}; {size}", width)
    lines += columns(_mitigation_rows(survey), width)
    rows: list[Row] = [[""], [bold("Per process, without root")]]
    for switch in survey.switches:
        can = f"cannot be switched: {switch.obstacle}" if switch.obstacle else f"now {switch.state}; can be switched"
        rows.append([f"  {switch.setting}", f"{switch.meaning}: {can}"])
    lines += columns(rows, width)
    rows = [[f"  {noise.source}: {noise.found}", noise.advice] for noise in survey.noise] or [["  None found."]]
    lines += columns([[""], [bold("Sources of noise")], *rows], width)
    if plan:
        lines += columns([[""], [bold(f"Configs of {plan.name}")], *_config_rows(survey.configs, plan.baseline)], width)
    lines += _lacking(survey.lacking)
    if "guest_cpu" in state:
        return lines
    if survey.enrolled:
        return [*lines, "", *paragraph("This machine is enrolled: plans may change it, as far as they allow.", width)]
    return [
        *lines,
        "",
        *paragraph("This machine is not enrolled, so only per-process settings can be switched.", width),
    ]


def restoration(done: Restoration, width: int) -> list[str]:
    undone = [f"undid the changes of run {done.run[:8]}"] if done.run else []
    steps = listing(undone + ["rebooted into the default"] * done.rebooted) or "nothing to restore"
    settings = ", ".join(f"{name}={state}" for name, state in done.settings.items())
    return [*paragraph(f"{done.machine}: {steps}.", width), *paragraph(f"It reads: {settings or 'nothing'}", width)]


def dry_run(plan: Plan, preview: DryRun, width: int) -> list[str]:
    lines = columns([[bold(f"Configs of {plan.name}")], *_config_rows(preview.configs, plan.baseline)], width)
    rows: list[Row] = [[""], [bold(f"Trials of round 1 (seed {plan.seed}; every round has a new order)")]]
    numbers = {config.name: str(number) for number, config in enumerate(plan.configs, 1)}
    for each in preview.workloads:
        rows.append([f"  {each.name}", each.turns, "configs " + ", ".join(numbers[name] for name in each.first_round)])
    (fewest, most), (shortest, longest) = preview.rounds, preview.seconds
    rounds = count_of(fewest, "round") if fewest == most else f"{fewest} to {most:,} rounds" if most else "Rounds"
    boots = [
        count_of(n, kind)
        for n, kind in ((preview.reboots_per_round, "reboot"), (preview.guests_per_round, "guest"))
        if n
    ]
    if boots and plan.rounds:
        time = "mostly that of the boots"
    elif all(each.trial_seconds for each in preview.workloads) and longest and not boots:
        time = "about " + " to ".join(dict.fromkeys(map(format_duration, (shortest, longest))))
    elif plan.rounds:
        runs = count_of(plan.rounds * len(preview.workloads[0].first_round), "trial")
        time = f"{format_duration(shortest)}, plus {runs} of each command"
    else:
        time = f"at most {format_duration(plan.budget_seconds)}, or {fewest} rounds if those take longer"
    summary = f"{rounds} of {listing([count_of(preview.trials_per_round, 'trial'), *boots])}. Expected time: {time}."
    return [*lines, *columns(rows, width), "", *paragraph(summary, width), *_lacking(preview.lacking)]


def forecast_line(forecast: PrecisionEstimate) -> str:
    if forecast.reaches_goal:
        return "The budget should be enough to reach the precision."
    if forecast.narrowest > 1000:
        return f"The budget allows about {forecast.rounds:,} rounds, too few for this much noise."
    widths = dict.fromkeys(f"±{figure(min(each, 1000), 1)}%" for each in (forecast.narrowest, forecast.widest))
    return f"The budget allows about {forecast.rounds:,} rounds: expect {' to '.join(widths)}."


def probe_list(kinds: Sequence[ProbeKind], width: int) -> list[str]:
    rows: list[Row] = []
    for group in dict.fromkeys(kind.group for kind in kinds):
        rows.append([bold(group)])
        for kind in kinds:
            if kind.group != group:
                continue
            if kind.name == kind.code:
                defaults = f" [{format_parameters(kind.defaults)}]" if kind.defaults else ""
                rows += [[f"  {kind.name}", kind.call + defaults], ["", f"sensitive to {kind.sensitive_to}"]]
                base = kind.defaults
            else:
                changed = {name: value for name, value in kind.defaults.items() if base[name] != value}
                rows.append([f"  {kind.name}", f"the same with {format_parameters(changed)}"])
    return columns(rows, width)


def benchmark_list(definitions: Mapping[str, BenchmarkTable], width: int) -> list[str]:
    rows: list[Row] = []
    for group in dict.fromkeys(each.group for each in definitions.values()):
        rows.append([bold(group)])
        for name, each in ((name, each) for name, each in definitions.items() if each.group == group):
            defaults = ", ".join(f"{key}={value}" for key, value in each.params.items())
            rows.append([f"  {name}", each.title + f" [{defaults}]" * bool(defaults)])
            rows += [["", "cases: " + ", ".join(f"{name}_{case}" for case in each.cases)]] * bool(each.cases)
    return columns(rows, width)
