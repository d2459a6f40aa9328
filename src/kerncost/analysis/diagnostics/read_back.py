"""Warnings from the state that trials read back: it changed by itself, or differs other than the configs asked."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kerncost.model.findings import Caveat
from kerncost.model.runs import Run, Status, Trial
from kerncost.settings import cmdline, levels
from kerncost.settings.definitions import definitions_by_name

_Facts = Mapping[str, str]


def _is_setting(fact: str) -> bool:
    """False for the evidence that a trial's state holds beside its settings."""
    return not levels.without_prefix(fact).startswith(levels.EVIDENCE_PREFIX)


def state_change_caveats(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Yields a warning for each system-wide setting that changed between the trials of one machine.

    Where configs change the system, each is held to its own first trial; else all are held to the start of the run.
    """
    configs_change_system = any(not levels.is_per_process(name) for config in run.configs for name in config.settings)
    first_states: dict[str, _Facts] = {}
    changes = {}
    for trial in trials:
        if not configs_change_system:
            expected = run.machines[target].state
        elif trial.status is Status.PASS:
            expected = first_states.setdefault(trial.config, trial.state)
        else:
            continue
        for fact, value in trial.state.items():
            if expected.get(fact, value) != value and _is_setting(fact) and not levels.is_per_process(fact):
                changes[fact] = (expected[fact], value)
    for fact, (before, after) in changes.items():
        message = (
            f"{fact} changed from {before} to {after} between trials, so they did not all measure the same machine. "
            "Stop what changes it, and run again"
        )
        yield Caveat("machine_changed", message, {"target": target})


def _was_asked_for(fact: str, all_settings: Sequence[_Facts]) -> bool:
    """True if one of these configs sets the fact, or sets something that is known to change it."""
    # The usual case, in which the catalogue need not be loaded.
    if any(fact in settings for settings in all_settings):
        return True
    name = levels.without_prefix(fact)
    definitions = [definition for variants in definitions_by_name().values() for definition in variants]
    asked: set[str] = set()
    asks_for_nosmt = False
    for config_settings in all_settings:
        if fact.startswith(levels.HOST_PREFIX):
            settings = levels.for_host(config_settings)
        else:
            settings = levels.for_process(config_settings) | levels.for_build(config_settings)
            settings |= levels.for_system(config_settings)
        settings |= cmdline.interpret_flags(settings.get("cmdline", ""), definitions)[0]
        asked |= settings.keys()
        asks_for_nosmt |= any(",nosmt" in settings.get(setting, "") for setting in ("mitigations", "cmdline"))
    covered = {other for definition in definitions if definition.name in asked for other in definition.covers}
    is_mitigation = any(definition.exposes for definition in definitions_by_name().get(name, []))
    return (
        name in (*asked, "mitigations", levels.UNVERIFIED)
        or (name in covered and levels.is_per_process(name))
        or (is_mitigation and "mitigations" in asked)
        or (name in ("smt", "process.cpus") and asks_for_nosmt)
    )


def _states_beside_baseline(run: Run, trials: Sequence[Trial]) -> dict[tuple[str, str], list[tuple[_Facts, _Facts]]]:
    """Returns by target and config the baseline's state and the config's, from each workload's last passed trial."""
    last_passed = {
        (trial.target, trial.config, trial.workload): trial for trial in trials if trial.status is Status.PASS
    }
    pairs = defaultdict(list)
    for (target, config, workload), trial in last_passed.items():
        if baseline_trial := last_passed.get((target, run.against.get(config, run.baseline), workload)):
            pairs[target, config].append((baseline_trial.state, trial.state))
    return pairs


def read_back_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Yields a warning where a config differs from the baseline in nothing, in too much, or in what cannot be seen."""
    settings = {config.name: config.settings for config in run.configs}
    for (target, config), pairs in _states_beside_baseline(run, trials).items():
        about = {"target": target, "config": config}
        baseline = run.against.get(config, run.baseline)
        differences = {
            fact: (baseline_state.get(fact, "unset"), state.get(fact, "unset"))
            for baseline_state, state in pairs
            for fact in baseline_state.keys() | state.keys()
            if baseline_state.get(fact) != state.get(fact) and _is_setting(fact)
        }
        # Attack vectors that change no mitigation on this CPU differ in name only.
        is_same = all(levels.without_prefix(fact) == "mitigations" for fact in differences)
        if is_same and settings[config] != settings[baseline]:
            message = (
                f"{config} reads back the same as {baseline}, so it shows only noise. "
                "`kerncost status` shows what can be switched on this machine"
            )
            yield Caveat("same_state", message, about)
        for fact, (baseline_value, value) in sorted(differences.items()):
            if not _was_asked_for(fact, [settings[config], settings[baseline]]):
                message = (
                    f"under {config}, {fact} is {value}, against {baseline_value} in the baseline, although neither "
                    "sets it. The result includes its cost; to leave that out, set it in both configs"
                )
                yield Caveat("side_effect", message, about)
        _, first_state = pairs[0]
        for fact, value in first_state.items():
            if levels.without_prefix(fact) == levels.UNVERIFIED:
                message = (
                    f"under {config}, the kernel was given {value}, but kerncost cannot read back any effect. "
                    "Kernels ignore what they do not know, so check its spelling and the kernel's log"
                )
                yield Caveat("unverified", message, about if config != run.baseline else {"target": target})
