"""What a kernel's console says about its end."""

import re
from dataclasses import dataclass

from kerncost.model.runs import Status

_PANIC = re.compile(r"Kernel panic - .*|^panic: .*|^Fatal trap .*", re.MULTILINE)
_SHOWN_LINES, _LOGGED_LINES = 3, 200


@dataclass(frozen=True)
class ConfigFailure:
    """Why a boot gave no machine, or a machine was lost."""

    status: Status
    reason: str
    log: str = ""


class ConfigFailureError(Exception):
    """One config did not come up, or is not in force. The others can go on."""

    def __init__(self, mishap: ConfigFailure) -> None:
        super().__init__(mishap.reason)
        self.failure = mishap


def _lines(console: str) -> list[str]:
    return [line.strip() for line in console.splitlines() if line.strip()]


def last_lines(console: str) -> str:
    """To end a reason with."""
    lines = [re.sub(r"^\[ *\d+\.\d+\] ", "", line)[:120] for line in _lines(console)[-_SHOWN_LINES:]]
    return f". The console ends: {' | '.join(lines)}" if lines else ""


def as_log(console: str) -> str:
    return "".join(f"{line}\n" for line in ["[the console's last lines]", *_lines(console)[-_LOGGED_LINES:]]) * bool(
        console
    )


def diagnosis(console: str, *, booting: bool, hang: str | None, otherwise: str) -> ConfigFailure:
    """A panic if the console shows one; else a hang if that is what was seen; else `otherwise`."""
    when = "while booting" if booting else "during the trial"
    if panic := _PANIC.search(console):
        status, reason = Status.NOEXIT, f"kernel panic {when}: {panic[0].removeprefix('Kernel panic - ')[:200]}"
    elif hang:
        status, reason = Status.NOTERM, f"hang {when}: {hang}{last_lines(console)}"
    else:
        status, reason = Status.NOEXIT, f"{otherwise} {when}{last_lines(console)}"
    return ConfigFailure(Status.NORUN if booting else status, reason, as_log(console))
