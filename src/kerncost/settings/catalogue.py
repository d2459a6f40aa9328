"""The settings that a plan may name, and the values that each takes."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from kerncost.errors import suggestion
from kerncost.formats.quantities import format_indexes, parse_indexes, parse_percent
from kerncost.formats.text import printable
from kerncost.settings import cmdline, levels, vectors
from kerncost.settings.definitions import DEFAULT, everywhere


def _on_or_off(value: object) -> str:
    word = ("on" if value else "off") if isinstance(value, bool) else str(value).strip().lower()
    if word not in ("on", "off"):
        raise ValueError(f"{value!r} is not a valid value. {suggestion(word, ['off', 'on'])}")
    return word


def _indexes(value: object) -> str:
    return format_indexes(parse_indexes(value))


def _count(value: object) -> str:
    if not re.fullmatch(r"[1-9]\d{0,3}", str(value)):
        raise ValueError(f"{value!r} is not a whole number from 1 to 9999.")
    return str(value)


def _variable(value: object) -> str:
    # 1.10 and true would reach the program as something else than was written.
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"{value!r} must be text or a whole number. Put it in quotes.")
    if "\0" in str(value):
        raise ValueError("a variable cannot hold a NUL character.")
    return str(value)


_SETTINGS: dict[str, Callable[[object], str]] = {
    "process.ssbd": _on_or_off,
    "process.indirect_branch": _on_or_off,
    "process.cpus": _indexes,
    "process.numa_nodes": _indexes,
    "planted.cost": lambda value: f"{parse_percent(value):g}%",
    "planted.every": _count,
}
# Writes that only a reboot can take back: any value, or those listed.
_ONE_WAY = {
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
_FAMILIES = {
    "sysctl": (r"\w[\w%-]*(\.[\w%:-]+(/[\w-]+)*)+", 'sysctl."vm.swappiness"'),
    "sysfs": (r"/sys(/(?!\.\.?(/|$))[\w.:,+@*-]+)+", 'sysfs."/sys/kernel/mm/ksm/run"'),
    "tunable": (r"\w[\w.-]*", 'tunable."vm.pmap.pti"'),
    "custom": (r"\w+", "custom.my_switch"),
}


def _line(value: object) -> str:
    text = " ".join(_variable(value).split())
    if not text or printable(text) != text:
        raise ValueError("the value must be one line of visible text.")
    return text


def _with_vectors(text: str) -> str | None:
    """The one spelling of a value of `mitigations` that names attack vectors; None if it names none."""
    if mistake := vectors.mistake(text):
        raise ValueError(mistake)
    choice = vectors.parse(text)
    if choice and ",nosmt" in text and not choice.nosmt:
        raise ValueError('no_cross_thread cancels nosmt. Leave one out; smt = "off" turns SMT off in any case.')
    return str(choice) if choice else None


def _catalogued(name: str, value: object) -> str:
    text = ("on" if value else "off") if isinstance(value, bool) else _line(value)
    if name == "mitigations" and (spelling := _with_vectors(text.lower())):
        return spelling
    definitions = everywhere()[name]
    listed = [*dict.fromkeys(word for each in definitions for word in (*each.values, *each.words)), DEFAULT]
    for spelling in (text.lower(), text) if len(listed) > 1 else (text,):
        if spelling == DEFAULT or any(each.value(spelling) for each in definitions):
            return spelling
    advice = suggestion(text, listed) if len(listed) > 1 else "It takes one word."
    raise ValueError(f"{value!r} is not a valid value. {advice}")


def kernel_value(value: object) -> str:
    """One text for a kernel's file, or for the list of its packages."""
    if value == []:
        raise ValueError("this list of the kernel's packages is empty.")
    return levels.PACKAGE_SEPARATOR.join(map(_variable, value if isinstance(value, list) else [value]))


def _system_value(name: str, value: object) -> str:
    family, _, rest = name.partition(".")
    text = str(value).strip().lower()
    if any(fnmatchcase(each, name) and text in (values or [text]) for each, values in _ONE_WAY.items()):
        raise ValueError("only a reboot could undo this, so kerncost refuses it.")
    if name in everywhere():
        return _catalogued(name, value)
    if name == "cmdline":
        return cmdline.checked(_variable(value))
    if name == "kernel":
        return kernel_value(value)
    if family in _FAMILIES:
        pattern, example = _FAMILIES[family]
        if not re.fullmatch(pattern, rest, re.ASCII):
            raise ValueError(f"this is no valid name. Write it like {example}.")
        if family == "tunable" and re.search(r"""["'\\$]""", _line(value)):
            raise ValueError("a tunable's value cannot hold quotes, backslashes or $.")
        return _line(value)
    if f"process.{name}" in _SETTINGS:
        raise ValueError(f"unknown setting. Did you mean 'process.{name}'?")
    # People know a mitigation by its file in sysfs, or by its flag.
    for definition in (each for named in everywhere().values() for each in named):
        if name == definition.flaw or name in map(cmdline.parameter, definition.flags):
            raise ValueError(f"unknown setting. Did you mean {definition.name!r}?")
    families = (f"{family}.NAME" for family in ("env", "kconfig", "build", *_FAMILIES))
    known = [*_SETTINGS, *everywhere(), "cmdline", "kernel", "revision", "patches", *families]
    raise ValueError(f"unknown setting. {suggestion(name, known)}")


def _patches(value: object) -> str:
    names = [_variable(each) for each in (value if isinstance(value, list) else [value])]
    for name in names:
        if not name.strip() or printable(name) != name or "\n" in name or levels.PATCH_SEPARATOR in name:
            raise ValueError(f"{name!r} cannot be the name of a patch.")
    return levels.PATCH_SEPARATOR.join(names) or levels.NO_PATCHES


def _build_value(name: str, value: object) -> str:
    family, _, rest = name.partition(".")
    if name == "patches":
        return _patches(value)
    if name == "revision":
        # 6.10 would be read as 6.1, and 0123456 is no TOML.
        if not isinstance(value, str):
            raise ValueError(f"a revision is text, so {value!r} needs quotes.")
        return _line(value)
    if not re.fullmatch(r"\w+" if family == "kconfig" else r"[A-Za-z_]\w*", rest, re.ASCII):
        raise ValueError("the name has only letters, digits and underscores.")
    if family == "build":
        return _variable(value)
    if rest.startswith("CONFIG_"):
        raise ValueError(f"leave out CONFIG_, as in kconfig.{rest.removeprefix('CONFIG_')}.")
    text = ("y" if value else "n") if isinstance(value, bool) else _line(value)
    if re.search(r'["\\]', text):
        raise ValueError("an option's value cannot hold quotes or backslashes.")
    return {"on": "y", "off": "n"}.get(text, text)


def normalise(name: str, value: object) -> str:
    """The one spelling of a setting's value. A bad name or value raises ValueError."""
    if name in _SETTINGS:
        return _SETTINGS[name](value)
    if name.startswith("env."):
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name.removeprefix("env.")):
            raise ValueError("a variable's name has only letters, digits and underscores.")
        return _variable(value)
    if levels.is_for_build(levels.bare(name)):
        if levels.bare(name) != name:
            raise ValueError("what is built is for the target alone; leave out the prefix.")
        return _build_value(name, value)
    if levels.is_per_process(levels.bare(name)) and levels.bare(name) != name:
        raise ValueError("a per-process setting is for the workload alone; leave out the prefix.")
    return _system_value(levels.bare(name), value)
