"""Takes the names of hosts, users and people out of text, and also addresses and secrets."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from kerncost.report.site import paths
from kerncost.report.site.redaction.addresses import ADDRESS, without_addresses
from kerncost.report.site.redaction.names import HOME_FOLDER, PrivateName
from kerncost.settings.boot_secrets import without_boot_secrets

# These say nothing of anyone, and are common words in logs.
_NOT_PRIVATE = {"root", "nobody", "localhost", "(none)", "local", "host", "user", "person", "address", "secret", ""}
# A host or a user can have such a name, and so can a sysctl or a part of an identifier. Very short ones are alike.
_ORDINARY_WORDS = {"kernel", "linux", "debug", "test", "build", "bench", "server", "client", "guest", "node", "main"}
_ORDINARY_WORDS |= {"admin", "debian", "ubuntu", "fedora", "worker", "runner", "master", "perf", "cloud", "system"}
_LONGEST_SHORT_NAME = 3
# Patterns that need no list of names, with their replacements.
_PATTERNS = (
    # The trailers and headers of commits and patches, also where they are quoted or in a comment.
    (re.compile(r"(?im)^([ \t+>*#/-]*(?:[a-z][a-z-]*-(?:by|to)|cc|authors?|committer):[ \t]+)\S.*$"), r"\1[person]"),
    (re.compile(r"(?im)^([ \t+>*#/-]*(?:from|to):[ \t]+).*@.*$"), r"\1[person]"),
    (re.compile(r"(?i)\b([a-z][a-z0-9+.-]{0,20}://)[^\s/'\"<>]+"), r"\1[host]"),
    (re.compile(r"(?<![\w.+%-])[\w.+%-]+@(?!(?:plt|GLIBC_[\d.]+)\b)[^\W\d][\w-]*(?:\.[\w-]+)*"), "[user]@[host]"),
    # Before an address; or alone, as the BSDs name who has approved a commit.
    (re.compile(r"(?<![\w.+%-])(?:[\w.+%-]+@(?=\d+\.\d+\.\d+\.\d+|\[[\da-fA-F]*:)|[a-z]\w+@(?![^\s,.;)]))"), "[user]@"),
    (HOME_FOLDER, "/home/[user]"),
)
_PLACEHOLDER = r"\[(?:host(?: \d+)?|user|address|person|secret)\]"
# The end of a domain. Any other ending, such as .csv or .service, is no part of the host's name.
_TOP_LEVEL = "com|org|net|edu|gov|mil|int|io|dev|app|info|biz|cloud|local|localdomain|lan|home|corp|internal|intra"
_TOP_LEVEL += "|example|test|invalid|arpa|(?!sh|py|md|gz|xz|js|go|rs|ko|so|db|cc|pl|rb)[a-z]{2}"
_DOMAIN = rf"(?:(?:\.[\w-]+)*\.(?:{_TOP_LEVEL})(?![\w-]))?"
# Shorter texts are table cells, which come again and again.
_LONGEST_CACHED_TEXT = 200


def _placeholders_for(names: Iterable[PrivateName]) -> dict[str, str]:
    """Returns the placeholder for every name, in lower case. A host has the same with its domain as without."""
    placeholders: dict[str, str] = {}
    host_numbers: dict[str, int] = {}
    for kind, name in dict.fromkeys((kind, name.strip().lower()) for kind, name in names):
        # A table may have numbered its machines.
        if name in _NOT_PRIVATE or len(name) < 2 or name.isdigit():
            continue
        if kind != "host":
            placeholders.setdefault(name, f"[{kind}]")
            continue
        short_name = name if without_addresses(f"ip {name}") == f"ip {ADDRESS}" else name.partition(".")[0]
        number = host_numbers.setdefault(short_name, len(host_numbers) + 1)
        for spelling in {name, short_name} - _NOT_PRIVATE:
            if len(spelling) > 1 and not spelling.isdigit():
                placeholders.setdefault(spelling, f"[host {number}]")
    return placeholders


def _is_ordinary(name: str) -> bool:
    return name in _ORDINARY_WORDS or (name.isalpha() and len(name) <= _LONGEST_SHORT_NAME)


def name_pattern(names: Collection[str]) -> str:
    """Returns a pattern for any of these names. An ordinary word counts only if it stands alone or has a domain."""

    def any_of(chosen: Iterable[str]) -> str:
        return "|".join(map(re.escape, sorted(chosen, key=len, reverse=True))) or "(?!)"

    distinctive = any_of(name for name in names if not _is_ordinary(name))
    ordinary = any_of(filter(_is_ordinary, names))
    return (
        rf"(?<![^\W_])(?:{distinctive})(?![^\W_])"
        rf"|(?<![\w./-])(?:{ordinary})(?={_DOMAIN}(?![\w/(-]|\.\w))"
    )


class Redactor:
    """A function that replaces names and addresses in a text. Hosts get numbers, so they can still be told apart."""

    def __init__(self, names: Iterable[PrivateName]) -> None:
        self._placeholders = _placeholders_for(names)
        # The first branch matches a placeholder, so that what is redacted already stays as it is.
        self._name_pattern = re.compile(
            rf"(?i){_PLACEHOLDER}|(?P<name>{name_pattern(self._placeholders)})(?P<domain>{_DOMAIN})"
        )
        # Redactors with the same fingerprint give the same results.
        self.fingerprint = paths.short_hash(sorted(self._placeholders.items()))
        self._redact_cached = lru_cache(maxsize=1 << 16)(self._redact)

    @property
    def names(self) -> Collection[str]:
        """The names that it takes out, in lower case."""
        return self._placeholders.keys()

    def _replace_name(self, match: re.Match[str]) -> str:
        if not match["name"]:
            return match[0]
        placeholder = self._placeholders.get(match["name"].lower(), "[user]")
        # A host's name takes its domain with it, but what follows a user's name is no domain.
        return placeholder if placeholder.startswith("[host") else placeholder + match["domain"]

    def _redact(self, text: str) -> str:
        text = without_boot_secrets(text)
        for pattern, replacement in _PATTERNS:
            text = pattern.sub(replacement, text)
        return without_addresses(self._name_pattern.sub(self._replace_name, text))

    def __call__(self, text: str) -> str:
        """Returns the text with placeholders for its names and addresses."""
        return self._redact_cached(text) if len(text) < _LONGEST_CACHED_TEXT else self._redact(text)
