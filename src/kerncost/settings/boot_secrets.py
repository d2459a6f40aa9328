"""Hides the passwords, keys and tokens that installers and initrds take from a kernel's command line."""

import re
from collections.abc import Mapping

HIDDEN = "[secret]"
# Not spec_store_bypass_disable, iommu.passthrough or vconsole.keymap.
_SECRET_WORD = (
    r"(?<!by)pass(?:w|ph|code|(?![a-z]))|secret|credential|setenv|(?:pwd?|psk|key|token|auth|creds?)(?![a-z])"
)
# The lookahead comes first, so that a long word without a value is passed in one step.
_SECRET_FLAG = re.compile(rf'(?i)("?)(?<![\w.-])(?=[\w.-]*+=)(?=[\w.-]*?(?:{_SECRET_WORD}))([\w.-]+=)')
# As a test suite prints it.
_COUNT_OF_PASSES = re.compile(r"(?i)pass=\d{1,3}\W?")
_REST_OF_QUOTED = re.compile(r'[^"\n]*')
_REST_OF_WORD = re.compile(r'(?:"[^"\n]*"|\S)*')
# As in netroot=iscsi:USER:PASSWORD@HOST, or in a URL. A size such as crashkernel=1G-:64M@16M has no such word.
_LOGIN = re.compile(r'(?i)(=[a-z][a-z0-9+]*+:(?:[a-z]++:(?=//))?(?://)?)[^\s"]{0,1000}@')
_URL_QUERY = re.compile(r'(?i)(=[a-z][a-z0-9+:]*+//[^\s"?]{0,1000}\?)[^\s"]+')


def _without_secret_values(text: str) -> str:
    parts, position = [], 0
    while flag := _SECRET_FLAG.search(text, position):
        # The kernel takes quotes around a whole flag, as well as around its value.
        value = (_REST_OF_QUOTED if flag[1] else _REST_OF_WORD).match(text, flag.end())
        assert value
        is_secret = value[0] and not _COUNT_OF_PASSES.fullmatch(flag[2] + value[0])
        parts += [text[position : flag.end()], HIDDEN if is_secret else value[0]]
        position = value.end()
    return "".join([*parts, text[position:]])


def without_boot_secrets(text: str) -> str:
    """Returns a command line, or a log that quotes one, with HIDDEN in place of what looks like a secret."""
    if "=" not in text:
        return text
    return _URL_QUERY.sub(rf"\1{HIDDEN}", _LOGIN.sub(rf"\1{HIDDEN}@", _without_secret_values(text)))


def state_without_boot_secrets(state: Mapping[str, str]) -> dict[str, str]:
    """Returns the state of a machine or a trial, with no secrets in its command lines."""
    return {fact: without_boot_secrets(text) if fact.endswith("cmdline") else text for fact, text in state.items()}
