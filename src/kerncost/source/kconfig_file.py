"""The setting `kconfig_file`: a config's own file of Kconfig options."""

from collections.abc import Mapping

from kerncost.errors import InputError
from kerncost.formats.kconfig import parse_kconfig
from kerncost.formats.text import decode_text, unix_lines
from kerncost.source.pinned import PinnedSource, Variant


def kconfig_text(options: Mapping[str, str]) -> str:
    """Returns options, in the form that `parse_kconfig` gives, as the lines of a .config file."""
    return "".join(f"{name}={value}\n" for name, value in options.items())


def kconfig_fragment(source: PinnedSource, variant: Variant) -> str:
    """Returns a variant's `kconfig_file` as Kconfig can read it, however it was saved; "" if it has none."""
    if (name := variant.kconfig_file) is None:
        return ""
    # With the no-break spaces of a web page, "is not set" would be a mere comment.
    text = unix_lines(decode_text(source.content(name), name).text).replace("\N{NO-BREAK SPACE}", " ")
    if not (options := parse_kconfig(text)):
        raise InputError(f"{name} has no Kconfig options. kconfig_file takes lines such as CONFIG_PREEMPT=y.")
    return kconfig_text(options)
