"""The checklist of a rehearsal: its steps, how each went, and what to do about a failure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from kerncost.errors import InputError, KerncostError, RebootingError
from kerncost.model.steps import ReportStep
from kerncost.records import json_keys
from kerncost.targets.connection.recording import current_recording
from kerncost.targets.failures import ConfigFailureError

# What to do if a step fails, in the order in which the steps are shown.
_REMEDIES = {
    "connection": "Make `ssh HOST true` work with no password and no question.",
    "agent": "The user who logs in needs a cache folder that allows programs; and cc, on another kind of system.",
    "guest": "Check the target's `kernel`, and that QEMU is installed where the guest runs.",
    "programs": "Install what is missing, or take the workload out of the plan.",
    "consent": "A change needs both the plan's `allow` and `kerncost enroll PLAN`.",
    "root": "Log in as root, or as a user with sudo or doas and no password, when no other run has the machine.",
    "journal": "Root must be able to write to the state folder, and to run programs in it.",
    "guard": "Read the file `log` in the state folder. Start no run before this step passes.",
    "boot loader": "Remove the cause; or overrule it with `despite`, where that is offered.",
    "test boot": "Watch the console during a boot; `console` in the plan lets kerncost do that. "
    "A slow machine needs a longer `boot_timeout`.",
    "console": "The `console` command must print the console until it is killed. The kernel may need a console= flag.",
    "way back": "Read the file `log` in the state folder, and check the machine with `kerncost restore PLAN`. "
    "A setting that was changed by hand does not survive a reboot.",
    "reset": "The `reset` command must restart the machine, and exit with 0. Try it by hand.",
}


@json_keys("step outcome detail remedy")
@dataclass(frozen=True)
class Check:
    """One step of a rehearsal, and how it went."""

    step: str
    outcome: Literal["passed", "failed", "not_needed", "not_reached"]
    # What was seen, the cause of a failure, or why the step was left out.
    detail: str
    remedy: str | None = None


class Checklist:
    """Takes the steps of one target's rehearsal, and collects their outcomes."""

    def __init__(self, report_step: ReportStep) -> None:
        self._report_step = report_step
        # The steps that have been taken or skipped so far.
        self.checks_by_step: dict[str, Check] = {}
        # True if the run would be refused before it starts, rather than fail on the way.
        self.is_refused = False

    def attempt(self, step: str, action: Callable[[], str]) -> bool:
        """Takes a step, and returns whether it passed. The action returns what it saw, or raises."""
        self._report_step(f"checking: {step}")
        if recording := current_recording.get():
            recording.step = step
        try:
            self.checks_by_step[step] = Check(step, "passed", action())
        except RebootingError:
            raise
        except (KerncostError, ConfigFailureError) as error:
            self.is_refused |= isinstance(error, InputError)
            self.fail(step, str(error))
        return self.checks_by_step[step].outcome == "passed"

    def fail(self, step: str, cause: str) -> None:
        """Marks a step as failed."""
        self.checks_by_step[step] = Check(step, "failed", cause, _REMEDIES[step])

    def skip_steps(self, reason: str, *steps: str) -> None:
        """Marks steps as not needed, unless they have an outcome already."""
        for step in steps:
            self.checks_by_step.setdefault(step, Check(step, "not_needed", reason))

    def checks(self) -> tuple[Check, ...]:
        """Returns the outcome of every step, in order. A step without one counts as not reached."""
        return tuple(
            self.checks_by_step.get(step) or Check(step, "not_reached", "an earlier step failed") for step in _REMEDIES
        )
