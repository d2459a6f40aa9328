"""A rehearsal as a checklist for a terminal, and its recording as a file that can be sent to others."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from kerncost.experiment.checks.rehearsal import Rehearsal
from kerncost.formats.quantities import count_of
from kerncost.formats.wire import Message
from kerncost.report.layout import Cell, Row, bold, columns, paragraph
from kerncost.report.site.output.redaction import Redactor
from kerncost.version import __version__

RECORDING_FORMAT = 1
_MARKS = {
    "passed": Cell("ok", "green"),
    "failed": Cell("FAILED", "red", bold=True),
    "not_needed": Cell("-"),
    "not_reached": Cell("not reached"),
}
# A host or user that is named like this tells nothing, and the replies would lose their meaning without the word.
_SYSTEM_WORDS = {"linux", "freebsd", "openbsd", "netbsd", "dragonfly", "bsd", "kerncost", "user", "test", "boot"}
# The ids of disks, boots and machines. An EFI variable's name ends in its vendor's id, which is the same everywhere.
_IDS = re.compile(r"(?i)(?<![\da-f])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32})(?![\da-f])")
_EFI_VARIABLE = "/sys/firmware/efi/efivars/"
# The rest of the kernel's log may hold serial numbers.
_KERNEL_LOG, _TELLING_LOG_LINE = "/dev/kmsg", re.compile(r"(?im)^.*(?:Linux version|mitigation|isolation).*$")
_PASSWORDS = re.compile(r"(?i)(\bpassword(?:_pbkdf2)?[ \t]+\S+[ \t]+|(?:password|passphrase|secret|token)=)[^\s'\"]+")


def checklist(rehearsal: Rehearsal, width: int) -> list[str]:
    rows: list[Row] = [[bold(f"Rehearsal on {rehearsal.target}")]]
    for check in rehearsal.checks:
        first, *more = check.detail.splitlines() if check.outcome != "not_reached" else [""]
        if check.remedy:
            more.append(f"To mend it: {check.remedy}")
        rows += [[f"  {check.step}", _MARKS[check.outcome], first], *(["", "", line.strip()] for line in more)]
    if rehearsal.passed:
        summary = "Every step that this plan needs has worked once."
    else:
        failures = sum(check.outcome == "failed" for check in rehearsal.checks)
        summary = f"{count_of(failures, 'step')} failed, so do not start the run yet."
    return [*columns(rows, width), "", *paragraph(summary, width)]


def _plain(value: object, change: Callable[[str], str]) -> Any:
    """The value as JSON has it, with each text changed."""
    if isinstance(value, Message):
        value = {key: value.texts(key) for key in value.fields}
    if isinstance(value, Mapping) and _KERNEL_LOG in value:
        value = {**value, _KERNEL_LOG: "\n".join(_TELLING_LOG_LINE.findall(value[_KERNEL_LOG]))}
    if isinstance(value, Mapping):
        return {change(key): _plain(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def _names_in(exchanges: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """The names of the machines that answered, and of those who use them."""
    for exchange in (exchange for exchange in exchanges if "reply" in exchange):
        reply = exchange["reply"]
        if exchange["call"] == "greet":
            yield "host", reply.text("hostname")
        elif exchange["call"] == "peek" and "id -un" in exchange["arguments"][0] and reply.ok:
            yield "user", reply.text.splitlines()[3]
        elif exchange["call"] == "shell" and exchange["arguments"][0].startswith(("who ", "loginctl ")):
            yield from (("user", name) for name in re.findall(r"(?m)^(?:Name=|(?=[^=\s]+[ \t]))(\S+)", reply.text))


def recording_text(document: Mapping[str, Any], own_names: Iterable[tuple[str, str]]) -> str:
    """The recording as JSON, without names, addresses, ids and passwords. `own_names` are as for `Redactor`."""
    exchanges = [exchange for target in document["targets"] for exchange in target["exchanges"]]
    names = [(kind, name) for kind, name in (*own_names, *_names_in(exchanges)) if name.lower() not in _SYSTEM_WORDS]
    redactor = Redactor([], [], names)
    numbers: dict[str, int] = {}

    def number_id(match: re.Match[str]) -> str:
        return f"id{numbers.setdefault(match[0], len(numbers) + 1)}"

    def redacted(text: str) -> str:
        if text.startswith(_EFI_VARIABLE):
            return text
        return redactor(_IDS.sub(number_id, _PASSWORDS.sub(r"\1[secret]", text)))

    heading = {"format": RECORDING_FORMAT, "version": __version__}
    return json.dumps(heading | _plain(document, redacted), indent=1) + "\n"
