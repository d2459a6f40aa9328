"""Takes a real machine once through each step of a run, with no setting changed."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from kerncost.errors import TargetError
from kerncost.formats.quantities import format_duration
from kerncost.model.targets import CustomSetting, Target
from kerncost.records import as_dict
from kerncost.settings.host import must
from kerncost.settings.levels import Settings
from kerncost.targets.machine.boot_state import RoundAttempt
from kerncost.targets.machine.checklist import Check, Checklist
from kerncost.targets.machine.managed_machine import ManagedMachine
from kerncost.targets.machine.restoration import require_as_before

# In place of a run's id. So a rehearsal cleans up after one that was cut off.
RUN = "rehearse"
_TEST_BOOT = "the default kernel with the default flags"
_BOOT_STEPS = ("boot loader", "test boot", "console", "way back", "reset")


class MachineRehearsal:
    """`look`, then `change`, then `close`.

    On the controller's own machine, the two reboots end this process. The checklist then waits in the state folder,
    and the next rehearsal goes on with it.
    """

    station: ManagedMachine | None = None

    def __init__(
        self,
        target: Target,
        all_settings: Sequence[Settings],
        customs: Mapping[str, CustomSetting],
        checklist: Checklist,
        tell: Callable[[str], None],
    ) -> None:
        """With no configs in `all_settings`, it tries all that the target's `allow` permits."""
        self._target, self._checklist = target, checklist
        allowed = None if all_settings else dict.fromkeys(target.allow, "this plan")
        self._new_station = partial(ManagedMachine, target, all_settings, customs, tell, allowed)

    def look(self) -> bool:
        """The steps that change nothing. Returns whether they passed."""
        return self._checklist.attempt("connection", self._connect) and self._checklist.attempt(
            "agent", self._start_agent
        )

    @property
    def _station(self) -> ManagedMachine:
        assert self.station
        return self.station

    def _connect(self) -> str:
        self.station = self._new_station()
        identity = self.station.connection.transport.identity
        return f"logged in as {identity.user}; the system is {identity.os} on {identity.architecture}"

    def _start_agent(self) -> str:
        self._station.look()
        return f"it runs, on kernel {self._station.connection.agent.uname()[0]}"

    def change(self, resume: str, *, reset: bool) -> None:
        """The steps that need consent. `resume` starts this rehearsal again after a boot of the controller."""
        station, checklist = self._station, self._checklist
        if not station.consents:
            checklist.leave_out(
                "the plan changes nothing on this machine", "consent", "root", "journal", "guard", *_BOOT_STEPS
            )
            return
        if not checklist.attempt("consent", self._check_consent) or self._goes_on_after_boot():
            return
        if not (
            checklist.attempt("root", self._become_root)
            and checklist.attempt("journal", self._try_journal)
            and checklist.attempt("guard", self._try_guard)
        ):
            return
        if "reboot" not in station.consents:
            checklist.leave_out("the plan takes no reboot", *_BOOT_STEPS)
            return
        if not self._target.console:
            checklist.leave_out("the plan has no `console`", "console")
        if not (reset and self._target.reset):
            checklist.leave_out("--reset tries it" if self._target.reset else "the plan has no `reset`", "reset")
        if checklist.attempt("boot loader", self._choose_loader):
            self._try_boots(resume, reset=reset)

    def _try_boots(self, resume: str, *, reset: bool) -> None:
        checklist = self._checklist
        has_booted = checklist.attempt("test boot", lambda: self._boot(resume))
        if self._target.console:
            checklist.attempt("console", self._check_console)
        if has_booted and checklist.attempt("way back", self._return_by_guard) and reset and self._target.reset:
            checklist.attempt("reset", self._try_reset)
        if self._target.kind == "local":
            # This process is still there, so no reboot has come.
            self._station.connection.transport.peek(f"rm -f {self._station.journal.quoted('rehearsal')}")

    def _check_consent(self) -> str:
        self._station.require_consent()
        return f"the machine is enrolled, and the plan allows {', '.join(self._station.consents)}"

    def _become_root(self) -> str:
        self._station.connect(RUN)
        identity = self._station.connection.transport.identity
        return "logged in as root" if identity.is_root else f"through {identity.root_tool}"

    def _make_file(self) -> None:
        """A change that harms nothing."""
        path = self._station.journal.path("trial-change")
        self._station.journal.keep(path)
        self._station.connection.root.save(path, "")

    def _require_file_gone(self) -> None:
        link = self._station.connection
        if "trial-change" in link.root.names_in(link.folder):
            raise TargetError(f"a file that was made in {link.folder} is still there after the journal was undone")

    def _try_journal(self) -> str:
        self._station.begin(RUN, "")
        self._make_file()
        self._station.journal.undo_to(0)
        self._require_file_gone()
        return f"a change was recorded in {self._station.connection.folder}, and undone"

    def _try_guard(self) -> str:
        self._make_file()
        self._station.leave_to_guard()
        self._require_file_gone()
        return "it undid a change when the controller went silent"

    def _choose_loader(self) -> str:
        return f"{self._station.choose_loader().name}; nothing speaks against a reboot"

    def _boot(self, resume: str) -> str:
        station, started = self._station, time.monotonic()
        station.begin(RUN, resume)
        self._save_checklist()
        station.boot({}, _TEST_BOOT, RoundAttempt(1, 1, 0))
        if self._target.kind == "local":
            return f"{_TEST_BOOT} came up, and kerncost went on by itself"
        return f"{_TEST_BOOT} came up, and was ready after {format_duration(time.monotonic() - started)}"

    def _check_console(self) -> str:
        if not (lines := self._station.console().strip().splitlines()):
            raise TargetError("the `console` command printed nothing during the boot")
        return f"its last line is: {lines[-1].strip()[:100]}"

    def _return_by_guard(self) -> str:
        self._save_checklist()
        self._station.leave_to_guard()
        return "the guard alone rebooted into the default and removed every change; the settings are as before"

    def _try_reset(self) -> str:
        link, reboots = self._station.connection, self._station.reboots
        old_boot = link.boot_id()
        must(link.root, "sync")
        if problem := reboots.run_reset_command():
            raise TargetError(f"`reset` failed: {problem}")
        if not reboots.await_boot(old_boot, self._target.boot_timeout):
            raise TargetError(f"no new boot answered in {format_duration(self._target.boot_timeout)} after `reset`")
        return "the machine restarted, and came back"

    def _save_checklist(self) -> None:
        if self._target.kind == "local":
            station = self._station
            saved = {"checks": list(map(as_dict, self._checklist.done.values())), "owner": station.journal.owner()}
            station.connection.root.save(station.journal.path("rehearsal"), json.dumps(saved))

    def _goes_on_after_boot(self) -> bool:
        """Takes the remaining steps of a rehearsal that a reboot of the controller has ended, if there is one."""
        station, checklist = self._station, self._checklist
        saved_file = station.journal.quoted("rehearsal")
        if self._target.kind != "local" or not (found := station.connection.transport.peek(f"cat {saved_file}")).ok:
            return False
        saved, has_journal = json.loads(found.text), bool(station.journal.owner())
        checklist.done |= {fields["step"]: Check(**fields) for fields in saved["checks"]}
        station.connect(RUN)
        if station.continuing:
            station.choose_loader()
            checklist.attempt("test boot", lambda: self._boot(""))
            checklist.attempt("way back", self._return_by_guard)
            return True
        must(station.connection.root, f"rm {saved_file}")
        if "test boot" not in checklist.done:
            checklist.fail("test boot", "kerncost did not start again after the reboot")
        if has_journal:
            checklist.fail("way back", "the guard had not restored the machine yet, so this command has done it")
        else:
            checklist.attempt("way back", lambda: self._check_return(saved["owner"]))
        return True

    def _check_return(self, owner: Mapping[str, object]) -> str:
        require_as_before(self._station.connection, owner)
        return f"the guard alone restored the machine after the test boot of {owner['since']}"

    def close(self) -> None:
        """Restores the machine if a step has failed on the way."""
        if self.station:
            self.station.close()
