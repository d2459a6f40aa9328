"""Per-process settings: asking the agent for them, and judging what the kernel reports back."""

from collections.abc import Iterable

from kerncost.formats.quantities import format_indexes, parse_indexes
from kerncost.formats.wire import Fields, Message
from kerncost.settings.levels import Settings, for_process, for_system

MITIGATIONS = {
    "process.ssbd": "speculative store bypass disable",
    "process.indirect_branch": "indirect branch control (IBPB and STIBP)",
}
_PLACEMENTS = ("process.cpus", "process.numa_nodes")

NOT_AFFECTED = "not affected"
UNAVAILABLE = "unavailable"

# Each state: the result of PR_GET_SPECULATION_CTRL, and the two wordings in /proc/PID/status.
_STATES = {
    NOT_AFFECTED: (0, "not vulnerable", "not affected"),
    "off (whole system)": (2, "vulnerable", "always enabled"),
    "off": (3, "thread vulnerable", "conditional enabled"),
    "on (whole system)": (4, "globally mitigated", "always disabled"),
    "on": (5, "thread mitigated", "conditional disabled"),
    "on (forced)": (9, "thread force mitigated", "conditional force disabled"),
}
_STATE_BY_FORM = {form: state for state, forms in _STATES.items() for form in forms}
_PROC_STATUS_KEYS = {
    "Speculation_Store_Bypass": "process.ssbd",
    "SpeculationIndirectBranch": "process.indirect_branch",
}
_OBSTACLES = {
    NOT_AFFECTED: "this CPU is not affected",
    UNAVAILABLE: "this kernel has no such control",
    "off (whole system)": "the kernel has it off for all processes (a boot flag, or no microcode)",
    "on (whole system)": "the kernel has it on for all processes",
    "on (forced)": "a parent process or a seccomp sandbox has forced it on",
}


def _field_name(setting: str) -> str:
    return setting.removeprefix("process.")


def variables_in(all_settings: Iterable[Settings]) -> list[str]:
    names = {name for settings in all_settings for name in settings if name.startswith("env.")}
    return sorted(name.removeprefix("env.") for name in names)


def request_fields(settings: Settings, variables: Iterable[str] = ()) -> Fields:
    """The agent's fields for these settings. The `variables` are read back even if not set."""
    for name, value in settings.items():
        if name in MITIGATIONS:
            yield _field_name(name), value
        elif name in _PLACEMENTS:
            yield from ((_field_name(name), index) for index in parse_indexes(value))
        elif name.startswith("env."):
            yield "env", f"{name.removeprefix('env.')}={value}"
    yield from (("env", name) for name in variables if f"env.{name}" not in settings)


def state_from(report: Message) -> dict[str, str]:
    """The state that a process read from the kernel about itself."""
    state = {}
    for name in MITIGATIONS:
        codes = report.numbers(_field_name(name))
        state[name] = _STATE_BY_FORM.get(codes[0], f"unknown ({codes[0]})") if codes else UNAVAILABLE
    for name in _PLACEMENTS:
        state[name] = format_indexes(report.numbers(_field_name(name))) or "any"
    for name, value in zip(report.texts("env_name"), report.texts("env_value"), strict=True):
        state[f"env.{name}"] = value
    return state


def state_from_proc_status(text: str) -> dict[str, str]:
    """As much of the state as /proc still shows of a process that has exited."""
    state = {}
    for line in text.splitlines():
        key, _, value = (part.strip() for part in line.partition(":"))
        if key in _PROC_STATUS_KEYS and value in _STATE_BY_FORM:
            state[_PROC_STATUS_KEYS[key]] = _STATE_BY_FORM[value]
        elif key == "Cpus_allowed_list":
            state["process.cpus"] = value
    return state


def obstacle(name: str, state: Settings) -> str | None:
    """Why a mitigation cannot be switched per process, or None if it can."""
    if (name, state[name]) == ("process.ssbd", NOT_AFFECTED):
        return f"{_OBSTACLES[NOT_AFFECTED]}, or it is an arm64 booted with ssbd=force-on, which reads the same"
    return None if state[name] in ("on", "off") else _OBSTACLES.get(state[name], f"its state is {state[name]}")


def _cannot_matter(name: str, state: Settings) -> bool:
    return name in MITIGATIONS and state[name] in (NOT_AFFECTED, UNAVAILABLE)


def why_not_applicable(settings: Settings, baseline: Settings, state: Settings) -> str | None:
    for name in MITIGATIONS:
        if settings.get(name) != baseline.get(name) and _cannot_matter(name, state):
            return f"{name} cannot matter here: {obstacle(name, state)}"
    return None


def _forces_ssbd(settings: Settings) -> bool:
    system = for_system(settings)
    return system.get("ssbd") == "on" or "ssbd=force-on" in system.get("cmdline", "").split()


def why_not_in_force(settings: Settings, state: Settings, refusals: Iterable[str] = ()) -> str | None:
    """Only the read-back counts: a call may succeed and change nothing, or fail and not be needed."""
    refused = dict(refusal.split("=", 1) for refusal in refusals)
    if settings.get("process.ssbd") == "off" and _forces_ssbd(settings) and state["process.ssbd"] == NOT_AFFECTED:
        return f"process.ssbd should be off, but the config's boot asks for it on: {obstacle('process.ssbd', state)}"
    for name, wanted in for_process(settings).items():
        if name.startswith("planted.") or _cannot_matter(name, state):
            continue
        found = state.get(name)
        if found is not None and wanted == (found.split(" (")[0] if name in MITIGATIONS else found):
            continue
        cause = (obstacle(name, state) if name in MITIGATIONS else None) or refused.get(_field_name(name))
        return f"{name} should be {wanted} but reads {found or 'nothing'}" + (f": {cause}" if cause else "")
    return None
