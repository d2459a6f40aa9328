"""Reads the `.config` file in which Linux's Kconfig keeps a build's options."""

import re

# The value of an option that is not set. Kconfig treats one that the file does not mention alike.
NOT_SET = "n"
_ASSIGNMENT = re.compile(r"(CONFIG_\w+)=(.*)")
_NOT_SET_COMMENT = re.compile(r"# (CONFIG_\w+) is not set")


def parse_kconfig(text: str) -> dict[str, str]:
    """Returns each option's value, by its name with the CONFIG_ prefix. Other lines are skipped.

    A value is as written, so a string keeps its quotes. `# CONFIG_X is not set` gives "n". As in Kconfig, the last
    line about an option counts.
    """
    options = {}
    for line in map(str.strip, text.removeprefix("\ufeff").split("\n")):
        if assignment := _ASSIGNMENT.fullmatch(line):
            options[assignment[1]] = assignment[2]
        elif comment := _NOT_SET_COMMENT.fullmatch(line):
            options[comment[1]] = NOT_SET
    return options
