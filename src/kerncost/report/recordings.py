"""The recording of a rehearsal, as a file that can be sent to others."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from kerncost.formats.wire import Message
from kerncost.report.site.redaction.names import PrivateName
from kerncost.report.site.redaction.redactor import Redactor
from kerncost.version import __version__

_FORMAT = 1
# A host or user that is named like this tells nothing, and the replies would lose their meaning without the word.
_SYSTEM_WORDS = {"linux", "freebsd", "openbsd", "netbsd", "dragonfly", "bsd", "kerncost", "user", "test", "boot"}
# The ids of disks, boots and machines. An EFI variable's name ends in its vendor's id, which is the same everywhere.
_IDS = re.compile(r"(?i)(?<![\da-f])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32})(?![\da-f])")
_EFI_VARIABLE = "/sys/firmware/efi/efivars/"
_KERNEL_LOG = "/dev/kmsg"
# The rest of the kernel's log may hold serial numbers.
_KEPT_LOG_LINE = re.compile(r"(?im)^.*(?:Linux version|mitigation|isolation).*$")
_PASSWORDS = re.compile(r"(?i)(\bpassword(?:_pbkdf2)?[ \t]+\S+[ \t]+|(?:password|passphrase|secret|token)=)[^\s'\"]+")
# In the output of `who` or `loginctl`.
_USER_NAME = re.compile(r"(?m)^(?:Name=|(?=[^=\s]+[ \t]))(\S+)")


def _as_json_data(value: object, redact: Callable[[str], str]) -> Any:
    """Returns the value as plain JSON data, with every text redacted and the kernel's log cut down."""
    if isinstance(value, Message):
        value = {key: value.texts(key) for key in value.fields}
    if isinstance(value, Mapping) and _KERNEL_LOG in value:
        value = {**value, _KERNEL_LOG: "\n".join(_KEPT_LOG_LINE.findall(value[_KERNEL_LOG]))}
    if isinstance(value, Mapping):
        return {redact(key): _as_json_data(inner, redact) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json_data(inner, redact) for inner in value]
    return redact(value) if isinstance(value, str) else value


def _names_in(exchanges: Iterable[Mapping[str, Any]]) -> Iterator[PrivateName]:
    """Yields the names of the machines that answered and of their users, each after its kind."""
    for exchange in exchanges:
        if "reply" not in exchange:
            continue
        call, reply = exchange["call"], exchange["reply"]
        if call == "greet":
            yield "host", reply.text("hostname")
        elif call == "peek" and "id -un" in exchange["arguments"][0] and reply.ok:
            yield "user", reply.text.splitlines()[3]
        elif call == "shell" and exchange["arguments"][0].startswith(("who ", "loginctl ")):
            yield from (("user", name) for name in _USER_NAME.findall(reply.text))


def recording_text(recording: Mapping[str, Any], local_names: Iterable[PrivateName]) -> str:
    """Returns the recording as JSON, without names, addresses, ids and passwords.

    `local_names` are further names to hide, each after its kind, as `Redactor` takes them.
    """
    exchanges = [exchange for target in recording["targets"] for exchange in target["exchanges"]]
    names = [(kind, name) for kind, name in (*local_names, *_names_in(exchanges)) if name.lower() not in _SYSTEM_WORDS]
    redactor = Redactor(names)
    id_numbers: dict[str, int] = {}

    def numbered_id(match: re.Match[str]) -> str:
        return f"id{id_numbers.setdefault(match[0], len(id_numbers) + 1)}"

    def redact(text: str) -> str:
        if text.startswith(_EFI_VARIABLE):
            return text
        return redactor(_IDS.sub(numbered_id, _PASSWORDS.sub(r"\1[secret]", text)))

    return json.dumps({"format": _FORMAT, "version": __version__} | _as_json_data(recording, redact), indent=1) + "\n"
