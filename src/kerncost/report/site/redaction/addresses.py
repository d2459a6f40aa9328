"""Takes IP and MAC addresses out of text, and leaves versions and C++ names, which can look like them."""

import ipaddress
import re
from contextlib import suppress

ADDRESS = "[address]"
_MAC = re.compile(r"(?i)(?<![\da-f])(?:[\da-f]{2}[:-]){5}[\da-f]{2}(?![\da-f])")
# Every address in use starts like one of these. Face::add does not.
_IPV6 = re.compile(
    r"(?i)(?<![^\W_]|:)(?=[23][\da-f]{3}:|f[cd][\da-f]{2}:|fe[89ab]\d:|ff0[\da-f]:|64:ff9b:|::\d|::ffff:)"
    r"(?:[\da-f]{0,4}:){2,8}(?:(?:\d{1,3}\.){3}\d{1,3}|[\da-f]{0,4})(?![^\W_])"
)
# A kernel's version can have four numbers too, but then goes on with a dash and a word.
_IPV4 = re.compile(r"(?:(?<![^\W_]|\.)|(?<=\b[iI][pP])|(?<=[a-zA-Z]\.))(?:\d{1,3}\.){3}\d{1,3}(?!\d)")
# As clouds name their machines.
_IPV4_IN_A_NAME = re.compile(r"(?i)(?<![^\W_])(ip|ec2)[-_](?:\d{1,3}[-_]){3}\d{1,3}(?!\d)")
_BEFORE_VERSION = re.compile(r"(?i)(?<![a-z])(version|ver|release|rev|linux|kernel|gcc|clang|firmware)[\W_]{0,3}$")
_BEFORE_ADDRESS = re.compile(
    r"(?i)(?:(?<![a-z])(ip|ipv4|addr|address|inet|host|peer|from|to|via|gw|gateway|dns|nameserver|ping|server|src|dst)"
    r"[\W_]{0,3}|@|//)$"
)
_AFTER_ADDRESS = re.compile(r"[:/]\d| port ")
_AFTER_KERNEL_VERSION = re.compile(r"-[a-zA-Z]")
# A public address whose first and other numbers are this small is more likely a version.
_LARGEST_MAJOR, _LARGEST_MINOR = 30, 20
_CONTEXT = 16


def _without_ipv6(match: re.Match[str]) -> str:
    """Returns the replacement for what looks like an address, perhaps with a port after it."""
    for candidate in (match[0], match[0].rpartition(":")[0]):
        with suppress(ValueError):
            ipaddress.IPv6Address(candidate)
            return ADDRESS + match[0].removeprefix(candidate)
    return match[0]


def _is_ipv4_address(match: re.Match[str]) -> bool:
    try:
        address = ipaddress.IPv4Address(match[0])
    except ValueError:
        return False
    before = match.string[max(match.start() - _CONTEXT, 0) : match.start()]
    after = match.string[match.end() : match.end() + _CONTEXT]
    if address.is_unspecified or _BEFORE_VERSION.search(before):
        return False
    if not address.is_global or _BEFORE_ADDRESS.search(before) or _AFTER_ADDRESS.match(after):
        return True
    major, *others = address.packed
    return not _AFTER_KERNEL_VERSION.match(after) and (major > _LARGEST_MAJOR or max(others) > _LARGEST_MINOR)


def without_addresses(text: str) -> str:
    """Returns the text with ADDRESS in place of each address."""
    text = _IPV6.sub(_without_ipv6, _MAC.sub(ADDRESS, text))
    text = _IPV4_IN_A_NAME.sub(rf"\1-{ADDRESS}", text)
    return _IPV4.sub(lambda match: ADDRESS if _is_ipv4_address(match) else match[0], text)
