"""Checks the name and the value of a setting in a plan, and gives each value one spelling.

The target is not known yet, so a value passes if any system accepts it. Mistakes raise ValueError.
"""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from kerncost.errors import suggestion
from kerncost.formats.quantities import format_indexes, parse_indexes, parse_percent
from kerncost.formats.text import printable
from kerncost.settings import cmdline, levels, vectors
from kerncost.settings.definitions import DEFAULT, all_definitions, definitions_by_name

# Writes that only a reboot can take back: those of the listed values, or with none listed, of any value.
_IRREVERSIBLE = {
    "sysctl.kernel.modules_disabled": (),
    "sysctl.kernel.kexec_load_disabled": (),
    "sysctl.kernel.kexec_load_limit_panic": (),
    "sysctl.kernel.kexec_load_limit_reboot": (),
    "sysctl.kernel.unprivileged_bpf_disabled": ("1",),
    "sysctl.kernel.yama.ptrace_scope": ("3",),
    "sysctl.kernel.tainted": (),
    "sysctl.kern.securelevel": (),
    "sysfs./sys/kernel/security/lockdown": (),
    "sysfs./sys/module/kvm/parameters/nx_huge_pages": ("never",),
    "sysfs./sys/devices/system/cpu/smt/control": ("forceoff",),
    "smt": ("forceoff",),
}
# Families of system-wide settings in which the user chooses the name: a pattern for that name, and an example.
_FAMILIES = {
    "sysctl": (r"\w[\w%-]*(\.[\w%:-]+(/[\w-]+)*)+", 'sysctl."vm.swappiness"'),
    "sysfs": (r"/sys(/(?!\.\.?(/|$))[\w.:,+@*-]+)+", 'sysfs."/sys/kernel/mm/ksm/run"'),
    "tunable": (r"\w[\w.-]*", 'tunable."vm.pmap.pti"'),
    "custom": (r"\w+", "custom.my_switch"),
}
_ON_OR_OFF = {True: "on", False: "off"}


def _as_text(value: object) -> str:
    # 1.10 and true would reach the program as something other than what was written.
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"{value!r} must be text or a whole number. Put it in quotes.")
    if "\0" in str(value):
        raise ValueError("the value cannot hold a NUL character.")
    return str(value)


def _as_texts(value: object) -> list[str]:
    """Returns the items of a list as text. A single value counts as a list of one."""
    return [_as_text(item) for item in (value if isinstance(value, list) else [value])]


def _as_one_line(value: object) -> str:
    text = " ".join(_as_text(value).split())
    if not text or printable(text) != text:
        raise ValueError("the value must be one line of visible text.")
    return text


def _as_on_or_off(value: object) -> str:
    word = _ON_OR_OFF[value] if isinstance(value, bool) else str(value).strip().lower()
    if word not in ("on", "off"):
        raise ValueError(f"{value!r} is not a valid value. {suggestion(word, ['off', 'on'])}")
    return word


def _as_index_ranges(value: object) -> str:
    return format_indexes(parse_indexes(value))


def _as_count(value: object) -> str:
    if not re.fullmatch(r"[1-9]\d{0,3}", str(value)):
        raise ValueError(f"{value!r} is not a whole number from 1 to 9999.")
    return str(value)


_PROCESS_SETTINGS: dict[str, Callable[[object], str]] = {
    "process.ssbd": _as_on_or_off,
    "process.indirect_branch": _as_on_or_off,
    "process.cpus": _as_index_ranges,
    "process.numa_nodes": _as_index_ranges,
    "planted.cost": lambda value: f"{parse_percent(value):g}%",
    "planted.every": _as_count,
}


def _normalise_vectors(text: str) -> str | None:
    """Returns the spelling of a value of `mitigations` that names attack vectors, or None if it names none."""
    if problem := vectors.syntax_error(text):
        raise ValueError(problem)
    choice = vectors.parse(text)
    if choice and ",nosmt" in text and not choice.nosmt:
        raise ValueError('no_cross_thread cancels nosmt. Leave one out; smt = "off" turns SMT off in any case.')
    return str(choice) if choice else None


def _normalise_catalogue_value(name: str, value: object) -> str:
    text = _ON_OR_OFF[value] if isinstance(value, bool) else _as_one_line(value)
    if name == "mitigations" and (spelling := _normalise_vectors(text.lower())):
        return spelling
    definitions = definitions_by_name()[name]
    choices = dict.fromkeys(word for definition in definitions for word in (*definition.values, *definition.words))
    # Without a list of choices the word goes to the kernel as it is, so its case counts.
    spellings = [text.lower(), text] if choices else [text]
    for spelling in spellings:
        if spelling == DEFAULT or any(definition.find_value(spelling) for definition in definitions):
            return spelling
    advice = suggestion(text, [*choices, DEFAULT]) if choices else "It takes one word."
    raise ValueError(f"{value!r} is not a valid value. {advice}")


def kernel_value(value: object) -> str:
    """Returns the value of `kernel` as one text, whether it is a file or a list of packages."""
    if value == []:
        raise ValueError("this list of the kernel's packages is empty.")
    return levels.PACKAGE_SEPARATOR.join(_as_texts(value))


def _is_irreversible(name: str, value: object) -> bool:
    """True if only a reboot could undo this write. The name may be a path in sysfs with a *."""
    text = str(value).strip().lower()
    return any(fnmatchcase(known, name) and (not values or text in values) for known, values in _IRREVERSIBLE.items())


def _suggest_setting(name: str) -> str:
    """Returns advice on which setting an unknown name may mean."""
    if f"process.{name}" in _PROCESS_SETTINGS:
        return f"Did you mean 'process.{name}'?"
    # People know a mitigation by its file in sysfs, or by its flag.
    for definition in all_definitions():
        if name == definition.flaw or name in map(cmdline.parameter_name, definition.flags):
            return f"Did you mean {definition.name!r}?"
    families = (f"{family}.NAME" for family in ("env", "kconfig", "build", *_FAMILIES))
    known = [*_PROCESS_SETTINGS, *definitions_by_name(), "cmdline", "kernel", "revision", "patches", *families]
    known.append(levels.KCONFIG_FILE)
    return suggestion(name, known)


def _normalise_system_setting(name: str, value: object) -> str:
    if _is_irreversible(name, value):
        raise ValueError("only a reboot could undo this, so kerncost refuses it.")
    if name in definitions_by_name():
        return _normalise_catalogue_value(name, value)
    if name == "cmdline":
        return cmdline.checked_cmdline(_as_text(value))
    if name == "kernel":
        return kernel_value(value)
    family, _, member = name.partition(".")
    if family not in _FAMILIES:
        raise ValueError(f"unknown setting. {_suggest_setting(name)}")
    pattern, example = _FAMILIES[family]
    if not re.fullmatch(pattern, member, re.ASCII):
        raise ValueError(f"this is not a valid name. Write it like {example}.")
    text = _as_one_line(value)
    if family == "tunable" and re.search(r"""["'\\$]""", text):
        raise ValueError("a tunable's value cannot hold quotes, backslashes or $.")
    return text


def _normalise_patches(value: object) -> str:
    names = _as_texts(value)
    for name in names:
        if not name.strip() or printable(name) != name or "\n" in name or levels.PATCH_SEPARATOR in name:
            raise ValueError(f"{name!r} cannot be the name of a patch.")
    return levels.PATCH_SEPARATOR.join(names) or levels.NO_PATCHES


def _normalise_build_setting(name: str, value: object) -> str:
    if name == "patches":
        return _normalise_patches(value)
    if name == levels.KCONFIG_FILE:
        return _as_text(value)
    if name == "revision":
        # 6.10 would be read as 6.1, and 0123456 is not valid TOML.
        if not isinstance(value, str):
            raise ValueError(f"a revision is text, so {value!r} needs quotes.")
        return _as_one_line(value)
    family, _, member = name.partition(".")
    if not re.fullmatch(r"\w+" if family == "kconfig" else r"[A-Za-z_]\w*", member, re.ASCII):
        raise ValueError("the name may have only letters, digits and underscores.")
    if family == "build":
        return _as_text(value)
    if member.startswith("CONFIG_"):
        raise ValueError(f"leave out CONFIG_, as in kconfig.{member.removeprefix('CONFIG_')}.")
    text = _ON_OR_OFF[value] if isinstance(value, bool) else _as_one_line(value)
    if re.search(r'["\\]', text):
        raise ValueError("an option's value cannot hold quotes or backslashes.")
    return {"on": "y", "off": "n"}.get(text, text)


def normalise_setting(name: str, value: object) -> str:
    """Returns the one spelling of a setting's value. Raises ValueError for a bad name or value."""
    if name in _PROCESS_SETTINGS:
        return _PROCESS_SETTINGS[name](value)
    if name.startswith("env."):
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name.removeprefix("env.")):
            raise ValueError("a variable's name may have only letters, digits and underscores.")
        return _as_text(value)
    if levels.is_for_build(name):
        return _normalise_build_setting(name, value)
    plain_name = levels.without_prefix(name)
    if levels.is_for_build(plain_name):
        raise ValueError("a build is only for the target under test; leave out the prefix.")
    if plain_name != name and levels.is_per_process(plain_name):
        raise ValueError("a per-process setting applies only to the workload; leave out the prefix.")
    return _normalise_system_setting(plain_name, value)
