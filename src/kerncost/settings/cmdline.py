"""Linux's command line: flags that cannot work, what known flags promise, and composing one."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from kerncost.errors import suggestion
from kerncost.settings import vectors
from kerncost.settings.definitions import Catalogue, Definition, everywhere

# Guesses that the kernel ignores. Any other unknown value may be a mode that a patch adds, and is let through.
_GUESSES = {"", "on", "off", "auto", "0", "1", "y", "n", "yes", "no", "true", "false", "enable", "disable", "none"}


def parameter(flag: str) -> str:
    """The kernel takes - and _ in a name for the same."""
    return flag.partition("=")[0].replace("-", "_")


def _spelt(flag: str) -> str:
    return parameter(flag) + flag[len(parameter(flag)) :]


def _vectors_in(flag: str) -> vectors.VectorChoice | None:
    return vectors.parse(flag.partition("=")[2]) if parameter(flag) == "mitigations" else None


def _flag_mistake(flag: str, definitions: Iterable[Definition]) -> str | None:
    owners = [each for each in definitions if parameter(flag) in map(parameter, each.flags)]
    valid = list(dict.fromkeys(own for each in owners for own in each.flags if parameter(own) == parameter(flag)))
    if not valid or _spelt(flag) in valid or _vectors_in(flag):
        return None
    if parameter(flag) == "mitigations" and (mistake := vectors.mistake(flag.partition("=")[2])):
        return f"the kernel does not understand {flag}: {mistake}"
    value = flag.partition("=")[2].lower()
    nearest = get_close_matches(value, [each.partition("=")[2] for each in valid], n=1, cutoff=0.75)
    if value not in _GUESSES and not nearest and any("=" in each for each in valid):
        return None
    meant = owners[0].values.get("on" if value in ("on", "1", "yes", "true") else "")
    if meant and not meant.flags and any("=" in each for each in valid):
        return f"the kernel ignores {flag}. To have it on, leave the flag out."
    advice = f"Did you mean {meant.flags!r}?" if meant and meant.flags else suggestion(flag, valid)
    return f"the kernel ignores {flag}. {advice}"


def checked(text: str) -> str:
    """A command line in its one spelling. ValueError for what no architecture would take."""
    if re.search(r"""[^ -~\s]|["'\\]""", text):
        raise ValueError("a command line has only visible ASCII characters, and no quotes or backslashes.")
    if stray := re.search(r"(\S+,)\s+(\S+)|(\S+)\s+(,\S*)", text):
        raise ValueError(f"a blank ends a flag. Did you mean {''.join(stray[0].split())!r}?")
    flags = text.split()
    if "--" in flags or "=" in (flag[0] for flag in flags):
        raise ValueError("what follows -- goes to init, not the kernel." if "--" in flags else "a blank ends a flag.")
    definitions = [each for named in everywhere().values() for each in named]
    for flag in flags:
        if mistake := _flag_mistake(flag, definitions):
            raise ValueError(mistake)
    return " ".join(flags)


def useless_flag(text: str, catalogue: Catalogue) -> str | None:
    """The first flag that this architecture ignores, with advice."""
    name_of = {flag: parameter(flag) for flag in text.split()}
    return next(
        (f"{flag} {catalogue.useless[name]}" for flag, name in name_of.items() if name in catalogue.useless), None
    )


def promised(text: str, definitions: Iterable[Definition]) -> tuple[dict[str, str], list[str]]:
    """The settings that the flags stand for, and the flags whose effect cannot be read back."""
    meanings: dict[str, tuple[str, str]] = {}
    for definition in definitions:
        for name, value in definition.values.items():
            for flag in (value.flags, *value.also):
                meanings.setdefault(flag, (definition.name, name))
    flags = [_spelt(flag) for flag in text.split()]
    meanings |= {flag: ("mitigations", str(choice)) for flag in flags if (choice := _vectors_in(flag))}
    return dict(meanings[flag] for flag in flags if flag in meanings), [flag for flag in flags if flag not in meanings]


def composed(default: str, dropped: Iterable[str], added: Sequence[str]) -> list[str]:
    """The default flags without these parameters, and with more. What follows -- stays last, for init."""
    flags, unwanted = re.findall(r'(?:[^\s"]|"[^"]*")+', default), set(dropped)
    end = flags.index("--") if "--" in flags else len(flags)
    return [*(flag for flag in flags[:end] if parameter(flag) not in unwanted), *added, *flags[end:]]
