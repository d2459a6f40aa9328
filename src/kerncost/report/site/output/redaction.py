"""Takes host names, user names and addresses out of text."""

import getpass
import ipaddress
import re
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from kerncost.report.site import paths
from kerncost.settings.boot_secrets import without_boot_secrets

# These say nothing of anyone, and are common words in logs.
_COMMON_NAMES = {"root", "nobody", "localhost", "(none)", ""}
_HOME_FOLDER = re.compile(r"(?<![\w.-])(?:/usr|/var|/export)?/(?:home|Users)/([\w.-]*\w)")
# Patterns that need no list of names, with their replacements.
_PATTERNS = (
    # The trailers and headers of commits and patches.
    (re.compile(r"(?im)^([ \t+-]*(?:[a-z-]+-by|cc|author|from|to):[ \t]+).*@.*$"), r"\1[person]"),
    (re.compile(r"(?i)\b([a-z][a-z0-9+.-]{0,20}://)[^\s/'\"<>]+"), r"\1[host]"),
    (re.compile(r"(?<![\w.+%-])[\w.+%-]+@[^\W\d][\w-]*(?:\.[\w-]+)*"), "[user]@[host]"),
    (re.compile(r"(?<![\w.+%-])[\w.+%-]+@(?=\d+\.\d+\.\d+\.\d+|\[[\da-fA-F:])"), "[user]@"),
    (re.compile(r"(?i)(?<![\da-f])(?:[\da-f]{2}[:-]){5}[\da-f]{2}(?![\da-f])"), "[address]"),
    (_HOME_FOLDER, "/home/[user]"),
)
_IPV6 = re.compile(r"(?i)(?<![\w:])(?:[\da-f]{0,4}:){2,8}(?:(?:\d{1,3}\.){3}\d{1,3}|[\da-f]{0,4})(?!\w)")
# A kernel's version can have four numbers too, but then goes on with a dash and a word.
_IPV4 = re.compile(r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\d|-[a-zA-Z])")
# Shorter texts are table cells, which come again and again.
_LONGEST_CACHED_TEXT = 200


def _redact_if_address(match: re.Match[str]) -> str:
    """Returns the replacement for what looks like an IP address, perhaps with a port after it."""
    text = match[0]
    for candidate in (text, text.rpartition(":")[0]):
        with suppress(ValueError):
            if ipaddress.ip_address(candidate).is_unspecified:
                return text
            return "[address]" + text.removeprefix(candidate)
    return text


def _names_in_plan(plan: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the users and hosts of a plan's targets, of its repository and of its folder."""
    targets = (plan.get("target", {}), *plan.get("targets", {}).values())
    logins = [str(target.get("host", "")) for target in targets]
    if remote_repository := re.fullmatch(r"(?::\w+:)?([^/]+?):\d*/.*", str(plan.get("source", {}).get("repo", ""))):
        logins.append(remote_repository[1])
    for login in logins:
        user, _, host = login.removeprefix("ssh://").rpartition("@")
        yield "user", user.partition(":")[0]
        yield "host", re.sub(r":\d+$", "", host)
    for name in _HOME_FOLDER.findall(str(plan.get("folder", ""))):
        yield "user", name


def _names_in_state(state: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yields the user, the host and the peers in a machine's stored state."""
    yield "user", state.get("user", "")
    yield "host", state.get("hostname", "").removeprefix("guest on ")
    for fact, value in state.items():
        if fact.startswith("peer."):
            yield "host", value.partition(",")[0]


def local_host_and_user() -> list[tuple[str, str]]:
    """Returns the names of this machine and this user, in the form that `Redactor` takes."""
    names = [("host", socket.gethostname())]
    with suppress(KeyError, OSError):
        names.append(("user", getpass.getuser()))
    return names


def _choose_placeholders(names: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Returns the placeholder for every name, in lower case. A host has the same with its domain as without."""
    placeholders: dict[str, str] = {}
    host_numbers: dict[str, int] = {}
    for kind, name in dict.fromkeys((kind, name.lower()) for kind, name in names):
        if name in _COMMON_NAMES:
            continue
        if kind != "host":
            placeholders.setdefault(name, "[user]")
            continue
        short_name = name if _IPV4.fullmatch(name) else name.partition(".")[0]
        number = host_numbers.setdefault(short_name, len(host_numbers) + 1)
        for spelling in {name, short_name} - _COMMON_NAMES:
            placeholders.setdefault(spelling, f"[host {number}]")
    return placeholders


class Redactor:
    """A function that replaces names and addresses in a text. Hosts get numbers, so they can still be told apart."""

    def __init__(
        self,
        states: Iterable[Mapping[str, str]],
        plans: Iterable[Mapping[str, Any]],
        more_names: Iterable[tuple[str, str]],
    ) -> None:
        """It learns the names from machines' states and from plans. In `more_names`, each follows "host" or "user"."""
        names = [name for state in states for name in _names_in_state(state)]
        names += (name for plan in plans for name in _names_in_plan(plan))
        names += more_names
        self._placeholders = _choose_placeholders(names)
        any_name = "|".join(map(re.escape, sorted(self._placeholders, key=len, reverse=True))) or "(?!)"
        # The first branch matches a placeholder, so that what is redacted already stays as it is.
        self._name_pattern = re.compile(
            r"(?i)\[(?:host(?: \d+)?|user|address|person)\]"
            rf"|(?<![^\W_])(?P<name>{any_name})(?![^\W_])(?P<domain>(?:\.[a-z][\w-]*)*)"
        )
        # Redactors with the same fingerprint give the same results.
        self.fingerprint = paths.short_hash(sorted(self._placeholders.items()))
        self._redact_cached = lru_cache(maxsize=1 << 16)(self._redact)

    def _replace_name(self, match: re.Match[str]) -> str:
        if not match["name"]:
            return match[0]
        placeholder = self._placeholders.get(match["name"].lower(), "[user]")
        # A host's name takes its domain with it, but what follows a user's name is no domain.
        return placeholder + match["domain"] if placeholder == "[user]" else placeholder

    def _redact(self, text: str) -> str:
        text = without_boot_secrets(text)
        for pattern, replacement in _PATTERNS:
            text = pattern.sub(replacement, text)
        text = self._name_pattern.sub(self._replace_name, text)
        text = _IPV6.sub(_redact_if_address, text)
        return _IPV4.sub(_redact_if_address, text)

    def __call__(self, text: str) -> str:
        """Returns the text with placeholders for its names and addresses."""
        return self._redact_cached(text) if len(text) < _LONGEST_CACHED_TEXT else self._redact(text)
