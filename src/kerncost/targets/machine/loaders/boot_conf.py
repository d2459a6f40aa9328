"""Reads and edits the text of OpenBSD's /etc/boot.conf, whose lines are commands for boot(8)."""

import re

# The loader takes a word that is no command for a kernel's name. So only these lines are known to choose none.
_NEUTRAL_LINE = re.compile(
    r"|#.*|(stty|machine|echo)\b.*|set\s+(tty|timeout|howto|debug|db_console)\b.*|boot(\s+-\w+)*"
)
# A command that names a kernel. The group has all before the name, including a device.
_NAMED_KERNEL = re.compile(r"^([ \t]*(?:set[ \t]+image|boot)[ \t]+(?:\w+:)?)(?!-)[^\s:]+(?!\S)", re.MULTILINE)


def may_choose_kernel(text: str) -> bool:
    """True if the file may overrule the kernel that the loader would boot by itself."""
    return not all(_NEUTRAL_LINE.fullmatch(line.strip()) for line in text.splitlines())


def with_kernel(text: str, path: str) -> str:
    """Returns the file's text, changed so that it boots this kernel."""
    return f"set image {path}\n" + _NAMED_KERNEL.sub(lambda match: match[1] + path, text) + "\n"
