"""Per-process settings: how to ask the agent for them, and how to judge what the kernel reports back."""

from collections.abc import Iterable

from kerncost.formats.quantities import format_indexes, parse_indexes
from kerncost.formats.wire import Fields, Message
from kerncost.settings.levels import Settings, for_process, for_system

# The mitigations that a process can switch for itself, with their titles.
MITIGATIONS = {
    "process.ssbd": "speculative store bypass disable",
    "process.indirect_branch": "indirect branch control (IBPB and STIBP)",
}
_PLACEMENT_SETTINGS = ("process.cpus", "process.numa_nodes")

NOT_AFFECTED = "not affected"
UNAVAILABLE = "unavailable"

# For each state of a mitigation: the result of PR_GET_SPECULATION_CTRL, and the two wordings in /proc/PID/status.
_STATES = {
    NOT_AFFECTED: (0, "not vulnerable", "not affected"),
    "off (whole system)": (2, "vulnerable", "always enabled"),
    "off": (3, "thread vulnerable", "conditional enabled"),
    "on (whole system)": (4, "globally mitigated", "always disabled"),
    "on": (5, "thread mitigated", "conditional disabled"),
    "on (forced)": (9, "thread force mitigated", "conditional force disabled"),
}
_STATE_BY_READING = {reading: state for state, readings in _STATES.items() for reading in readings}
_PROC_STATUS_KEYS = {
    "Speculation_Store_Bypass": "process.ssbd",
    "SpeculationIndirectBranch": "process.indirect_branch",
}
_WHY_NOT_SWITCHABLE = {
    NOT_AFFECTED: "this CPU is not affected",
    UNAVAILABLE: "this kernel has no such control",
    "off (whole system)": "the kernel has it off for all processes (a boot flag, or no microcode)",
    "on (whole system)": "the kernel has it on for all processes",
    "on (forced)": "a parent process or a seccomp sandbox has forced it on",
}


def _wire_field(setting: str) -> str:
    """Returns a setting's name in the agent's messages."""
    return setting.removeprefix("process.")


def variable_names(all_settings: Iterable[Settings]) -> list[str]:
    """Returns the names of the environment variables that any of these configs sets."""
    names = {name for settings in all_settings for name in settings if name.startswith("env.")}
    return sorted(name.removeprefix("env.") for name in names)


def request_fields(settings: Settings, variables: Iterable[str] = ()) -> Fields:
    """Yields the fields that ask the agent for these settings. The `variables` are read back even if not set."""
    for name, value in settings.items():
        if name in MITIGATIONS:
            yield _wire_field(name), value
        elif name in _PLACEMENT_SETTINGS:
            yield from ((_wire_field(name), index) for index in parse_indexes(value))
        elif name.startswith("env."):
            yield "env", f"{name.removeprefix('env.')}={value}"
    yield from (("env", name) for name in variables if f"env.{name}" not in settings)


def state_from_report(report: Message) -> dict[str, str]:
    """Returns the per-process settings that a process has read from the kernel about itself."""
    state = {}
    for name in MITIGATIONS:
        codes = report.numbers(_wire_field(name))
        state[name] = _STATE_BY_READING.get(codes[0], f"unknown ({codes[0]})") if codes else UNAVAILABLE
    for name in _PLACEMENT_SETTINGS:
        state[name] = format_indexes(report.numbers(_wire_field(name))) or "any"
    for name, value in zip(report.texts("env_name"), report.texts("env_value"), strict=True):
        state[f"env.{name}"] = value
    return state


def state_from_proc_status(text: str) -> dict[str, str]:
    """Returns those per-process settings that /proc/PID/status still shows after the process has exited."""
    state = {}
    for line in text.splitlines():
        key, _, value = (part.strip() for part in line.partition(":"))
        if key in _PROC_STATUS_KEYS and value in _STATE_BY_READING:
            state[_PROC_STATUS_KEYS[key]] = _STATE_BY_READING[value]
        elif key == "Cpus_allowed_list":
            state["process.cpus"] = value
    return state


def why_not_switchable(name: str, state: Settings) -> str | None:
    """Says why a process cannot switch a mitigation for itself, or returns None if it can."""
    if state[name] in ("on", "off"):
        return None
    reason = _WHY_NOT_SWITCHABLE.get(state[name], f"its state is {state[name]}")
    if (name, state[name]) == ("process.ssbd", NOT_AFFECTED):
        return f"{reason}, or it is an arm64 booted with ssbd=force-on, which reads the same"
    return reason


def _cannot_matter(name: str, state: Settings) -> bool:
    return name in MITIGATIONS and state[name] in (NOT_AFFECTED, UNAVAILABLE)


def why_not_applicable(settings: Settings, baseline: Settings, state: Settings) -> str | None:
    """Says which mitigation differs from the baseline's but cannot matter here; None if there is none."""
    for name in MITIGATIONS:
        if settings.get(name) != baseline.get(name) and _cannot_matter(name, state):
            return f"{name} cannot matter here: {why_not_switchable(name, state)}"
    return None


def _forces_ssbd(settings: Settings) -> bool:
    """True if the config boots with SSBD on for all processes."""
    system = for_system(settings)
    return system.get("ssbd") == "on" or "ssbd=force-on" in system.get("cmdline", "").split()


def why_not_in_force(settings: Settings, state: Settings, refusals: Iterable[str] = ()) -> str | None:
    """Says which per-process setting does not read back as asked, or returns None if all do.

    `refusals` are the agent's failed calls, as "FIELD=error". They only explain a mismatch: a call may succeed and
    change nothing, or fail and not be needed.
    """
    error_by_field = dict(refusal.split("=", 1) for refusal in refusals)
    if settings.get("process.ssbd") == "off" and _forces_ssbd(settings) and state["process.ssbd"] == NOT_AFFECTED:
        reason = why_not_switchable("process.ssbd", state)
        return f"process.ssbd should be off, but the config's boot asks for it on: {reason}"
    for name, wanted in for_process(settings).items():
        if name.startswith("planted.") or _cannot_matter(name, state):
            continue
        reading = value = state.get(name)
        cause = error_by_field.get(_wire_field(name))
        if name in MITIGATIONS:
            # "on (forced)" counts as "on".
            value = state[name].partition(" (")[0]
            cause = why_not_switchable(name, state) or cause
        if value != wanted:
            problem = f"{name} should be {wanted} but reads {reading or 'nothing'}"
            return f"{problem}: {cause}" if cause else problem
    return None
