"""Why a config failed to come up or was lost, as far as the kernel's console tells."""

import re
from dataclasses import dataclass

from kerncost.model.runs import Status

_PANIC = re.compile(r"Kernel panic - .*|^panic: .*|^Fatal trap .*", re.MULTILINE)
_TIMESTAMP = re.compile(r"^\[ *\d+\.\d+\] ")
_LINES_IN_REASON = 3
_LINES_IN_LOG = 200


@dataclass(frozen=True)
class ConfigFailure:
    """A failed build, boot or switch, or the loss of a machine: the status, reason and log that its trials get."""

    status: Status
    reason: str
    log: str = ""


class ConfigFailureError(Exception):
    """One config did not come up, or is not in force. The others can go on."""

    def __init__(self, failure: ConfigFailure) -> None:
        super().__init__(failure.reason)
        self.failure = failure


def _last_lines(console: str, count: int) -> list[str]:
    return [line.strip() for line in console.splitlines() if line.strip()][-count:]


def console_ending(console: str) -> str:
    """Returns a sentence that quotes the console's last lines, to append to a reason; "" for an empty console."""
    lines = [_TIMESTAMP.sub("", line)[:120] for line in _last_lines(console, _LINES_IN_REASON)]
    return f". The console ends: {' | '.join(lines)}" if lines else ""


def console_log(console: str) -> str:
    """Returns the end of the console's text under a heading, for a trial's log; "" for an empty console."""
    if not console:
        return ""
    return "\n".join(["[the console's last lines]", *_last_lines(console, _LINES_IN_LOG)]) + "\n"


def diagnose_failure(console: str, *, booting: bool, hang: str | None, otherwise: str) -> ConfigFailure:
    """Returns why a machine was lost: a panic if the console shows one, else the `hang` if any, else `otherwise`."""
    when = "while booting" if booting else "during the trial"
    status = Status.NOEXIT
    if panic := _PANIC.search(console):
        reason = f"kernel panic {when}: {panic[0].removeprefix('Kernel panic - ')[:200]}"
    elif hang:
        status = Status.NOTERM
        reason = f"hang {when}: {hang}{console_ending(console)}"
    else:
        reason = f"{otherwise} {when}{console_ending(console)}"
    return ConfigFailure(Status.NORUN if booting else status, reason, console_log(console))
