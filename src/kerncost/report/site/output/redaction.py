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

# These say nothing of anyone, and are common words in logs.
_COMMON = {"root", "nobody", "localhost", "(none)", ""}
_HOMES = re.compile(r"(?<![\w.-])(?:/usr|/var|/export)?/(?:home|Users)/([\w.-]*\w)")
_PATTERNS = (
    # The trailers and headers of commits and patches.
    (re.compile(r"(?im)^([ \t+-]*(?:[a-z-]+-by|cc|author|from|to):[ \t]+).*@.*$"), r"\1[person]"),
    (re.compile(r"(?i)\b([a-z][a-z0-9+.-]{0,20}://)[^\s/'\"<>]+"), r"\1[host]"),
    (re.compile(r"(?<![\w.+%-])[\w.+%-]+@[^\W\d][\w-]*(?:\.[\w-]+)*"), "[user]@[host]"),
    (re.compile(r"(?<![\w.+%-])[\w.+%-]+@(?=\d+\.\d+\.\d+\.\d+|\[[\da-fA-F:])"), "[user]@"),
    (re.compile(r"(?i)(?<![\da-f])(?:[\da-f]{2}[:-]){5}[\da-f]{2}(?![\da-f])"), "[address]"),
    (_HOMES, "/home/[user]"),
)
_IPV6 = re.compile(r"(?i)(?<![\w:])(?:[\da-f]{0,4}:){2,8}(?:(?:\d{1,3}\.){3}\d{1,3}|[\da-f]{0,4})(?!\w)")
# A kernel's version can have four numbers too, but then goes on with a dash and a word.
_IPV4 = re.compile(r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\d|-[a-zA-Z])")


def _unless_no_address(match: re.Match[str]) -> str:
    """After an address may come a port."""
    for text in (match[0], match[0].rpartition(":")[0]):
        try:
            return match[0] if ipaddress.ip_address(text).is_unspecified else "[address]" + match[0][len(text) :]
        except ValueError:
            continue
    return match[0]


def _names_in(plan: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    logins = [str(each.get("host", "")) for each in (plan.get("target", {}), *plan.get("targets", {}).values())]
    if remote := re.fullmatch(r"(?::\w+:)?([^/]+?):\d*/.*", str(plan.get("source", {}).get("repo", ""))):
        logins.append(remote[1])
    for login in logins:
        user, _, host = login.removeprefix("ssh://").rpartition("@")
        yield from (("user", user.partition(":")[0]), ("host", re.sub(r":\d+$", "", host)))
    yield from (("user", name) for name in _HOMES.findall(str(plan.get("folder", ""))))


def _names_of(state: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    yield "user", state.get("user", "")
    yield "host", state.get("hostname", "").removeprefix("guest on ")
    yield from (("host", value.partition(",")[0]) for fact, value in state.items() if fact.startswith("peer."))


def controllers_names() -> list[tuple[str, str]]:
    """This machine's name and this user's, as `Redactor` takes them."""
    names = [("host", socket.gethostname())]
    with suppress(KeyError, OSError):
        names.append(("user", getpass.getuser()))
    return names


class Redactor:
    """Each host has a number, so that machines can still be told apart."""

    def __init__(
        self, states: Iterable[Mapping[str, str]], plans: Iterable[Mapping[str, Any]], own: Iterable[tuple[str, str]]
    ) -> None:
        """`own` has more names, each after "host" or "user"."""
        found = [
            *(each for state in states for each in _names_of(state)),
            *(each for plan in plans for each in _names_in(plan)),
            *own,
        ]
        self._stand_ins: dict[str, str] = {}
        numbers: dict[str, int] = {}
        for kind, name in dict.fromkeys((kind, name.lower()) for kind, name in found if name.lower() not in _COMMON):
            first = name.partition(".")[0] if kind == "host" and not _IPV4.fullmatch(name) else name
            stand_in = f"[host {numbers.setdefault(first, len(numbers) + 1)}]" if kind == "host" else "[user]"
            self._stand_ins = dict.fromkeys({name, first} - _COMMON, stand_in) | self._stand_ins
        names = "|".join(map(re.escape, sorted(self._stand_ins, key=len, reverse=True))) or "(?!)"
        # What is redacted already stays as it is. A host's name takes its domain with it.
        self._names = re.compile(
            rf"(?i)\[(?:host(?: \d+)?|user|address|person)\]|(?<![^\W_])({names})(?![^\W_])((?:\.[a-z][\w-]*)*)"
        )
        self.fingerprint = paths.key(sorted(self._stand_ins.items()))
        self._short = lru_cache(maxsize=1 << 16)(self._redacted)

    def _stand_in(self, match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        stand_in = self._stand_ins.get(match[1].lower(), "[user]")
        return stand_in + match[2] * (stand_in == "[user]")

    def _redacted(self, text: str) -> str:
        for pattern, stand_in in _PATTERNS:
            text = pattern.sub(stand_in, text)
        text = self._names.sub(self._stand_in, text)
        return _IPV4.sub(_unless_no_address, _IPV6.sub(_unless_no_address, text))

    def __call__(self, text: str) -> str:
        return self._short(text) if len(text) < 200 else self._redacted(text)
