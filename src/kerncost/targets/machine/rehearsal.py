"""Takes a real machine once through each step of a run, with no setting changed."""

import json
import time
from collections.abc import Callable, Mapping, Sequence

from kerncost.errors import TargetError
from kerncost.formats.quantities import format_duration
from kerncost.model.steps import ReportStep
from kerncost.model.targets import CustomSetting, Target
from kerncost.records import as_dict
from kerncost.settings.host import run_shell_checked
from kerncost.settings.levels import Settings
from kerncost.targets.connection.transport import Transport
from kerncost.targets.machine.boot_state import RoundAttempt
from kerncost.targets.machine.checklist import Check, Checklist
from kerncost.targets.machine.managed_machine import ManagedMachine
from kerncost.targets.machine.restoration import require_as_before
from kerncost.targets.machine.run_record import RunRecord

# In place of a run's id. So a rehearsal cleans up after one that was cut off.
_RUN_ID = "rehearse"
_TEST_BOOT = "the default kernel with the default flags"
_BOOT_STEPS = ("boot loader", "test boot", "console", "way back", "reset")


class MachineRehearsal:
    """Tries each step of a run on a real machine, and notes the outcomes in a checklist.

    Call `try_reading`, then `try_changes`, then `close`.

    On the controller's own machine, the two reboots end this process. The checklist then waits in the state folder,
    and the next rehearsal goes on with it.
    """

    _opened: ManagedMachine | None = None

    def __init__(
        self,
        target: Target,
        new_transport: Callable[[Target], Transport],
        all_settings: Sequence[Settings],
        customs: Mapping[str, CustomSetting],
        checklist: Checklist,
        report_step: ReportStep,
    ) -> None:
        """With no configs in `all_settings`, it tries all that the target's `allow` permits."""
        self._target, self._checklist = target, checklist
        allowed = None if all_settings else dict.fromkeys(target.allow, "this plan")
        self._new_machine: Callable[[], ManagedMachine] = lambda: ManagedMachine(
            target, new_transport(target), all_settings, customs, report_step, allowed
        )

    def try_reading(self) -> bool:
        """Takes the steps that change nothing, and returns whether they passed."""
        is_connected = self._checklist.attempt("connection", self._connect)
        return is_connected and self._checklist.attempt("agent", self._start_agent)

    @property
    def _machine(self) -> ManagedMachine:
        assert self._opened
        return self._opened

    def _connect(self) -> str:
        self._opened = self._new_machine()
        identity = self._opened.connection.transport.identity
        return f"logged in as {identity.user}; the system is {identity.os} on {identity.architecture}"

    def _start_agent(self) -> str:
        self._machine.open_read_only()
        return f"it runs, on kernel {self._machine.connection.agent.uname()[0]}"

    def try_changes(self, resume_command: str, *, reset: bool) -> None:
        """Takes the steps that need consent. `resume_command` goes on after a boot of the controller."""
        machine, checklist = self._machine, self._checklist
        if not machine.consents:
            checklist.skip_steps(
                "the plan changes nothing on this machine", "consent", "root", "journal", "guard", *_BOOT_STEPS
            )
            return
        if not checklist.attempt("consent", self._check_consent) or self._continue_after_boot():
            return
        if not (
            checklist.attempt("root", self._become_root)
            and checklist.attempt("journal", self._try_journal)
            and checklist.attempt("guard", self._try_guard)
        ):
            return
        if "reboot" not in machine.consents:
            checklist.skip_steps("the plan takes no reboot", *_BOOT_STEPS)
            return
        if not self._target.console:
            checklist.skip_steps("the plan has no `console`", "console")
        if not (reset and self._target.reset):
            checklist.skip_steps("--reset tries it" if self._target.reset else "the plan has no `reset`", "reset")
        if checklist.attempt("boot loader", self._choose_loader):
            self._try_boots(resume_command, reset=reset)

    def _try_boots(self, resume_command: str, *, reset: bool) -> None:
        checklist = self._checklist
        has_booted = checklist.attempt("test boot", lambda: self._boot(resume_command))
        if self._target.console:
            checklist.attempt("console", self._check_console)
        if has_booted and checklist.attempt("way back", self._return_by_guard) and reset and self._target.reset:
            checklist.attempt("reset", self._try_reset)
        if self._machine.is_controller:
            # This process is still there, so no reboot has come.
            self._machine.connection.transport.peek(f"rm -f {self._machine.journal.quoted_path('rehearsal')}")

    def _check_consent(self) -> str:
        self._machine.require_consent()
        return f"the machine is enrolled, and the plan allows {', '.join(self._machine.consents)}"

    def _become_root(self) -> str:
        self._machine.connect(_RUN_ID)
        identity = self._machine.connection.transport.identity
        return "logged in as root" if identity.is_root else f"through {identity.root_tool}"

    def _make_file(self) -> None:
        """Makes a journalled change that harms nothing."""
        path = self._machine.journal.path("trial-change")
        self._machine.journal.back_up_file(path)
        self._machine.connection.root.save(path, "")

    def _require_file_gone(self) -> None:
        connection = self._machine.connection
        if "trial-change" in connection.root.list_folder(connection.folder):
            raise TargetError(
                f"a file that was made in {connection.folder} is still there after the journal was undone"
            )

    def _try_journal(self) -> str:
        self._machine.begin(_RUN_ID, "")
        self._make_file()
        self._machine.journal.undo_to(0)
        self._require_file_gone()
        return f"a change was recorded in {self._machine.connection.folder}, and undone"

    def _try_guard(self) -> str:
        self._make_file()
        self._machine.leave_to_guard()
        self._require_file_gone()
        return "it undid a change when the controller went silent"

    def _choose_loader(self) -> str:
        return f"{self._machine.choose_loader().name}; nothing speaks against a reboot"

    def _boot(self, resume_command: str) -> str:
        machine, started = self._machine, time.monotonic()
        machine.begin(_RUN_ID, resume_command)
        self._save_checklist()
        machine.boot({}, _TEST_BOOT, RoundAttempt(1, 1, 0))
        if self._machine.is_controller:
            return f"{_TEST_BOOT} came up, and kerncost went on by itself"
        return f"{_TEST_BOOT} came up, and was ready after {format_duration(time.monotonic() - started)}"

    def _check_console(self) -> str:
        if not (lines := self._machine.console().strip().splitlines()):
            raise TargetError("the `console` command printed nothing during the boot")
        return f"its last line is: {lines[-1].strip()[:100]}"

    def _return_by_guard(self) -> str:
        self._save_checklist()
        self._machine.leave_to_guard()
        return "the guard alone rebooted into the default and removed every change; the settings are as before"

    def _try_reset(self) -> str:
        connection, reboots = self._machine.connection, self._machine.rebooter
        old_boot = connection.boot_id()
        run_shell_checked(connection.root, "sync")
        if problem := reboots.run_reset_command():
            raise TargetError(f"`reset` failed: {problem}")
        if not reboots.await_boot(old_boot, self._target.boot_timeout):
            raise TargetError(f"no new boot answered in {format_duration(self._target.boot_timeout)} after `reset`")
        return "the machine restarted, and came back"

    def _save_checklist(self) -> None:
        """Keeps the outcomes so far on the machine, if its reboot is about to end this process."""
        if self._machine.is_controller:
            machine = self._machine
            owner = machine.journal.owner()
            checks = list(map(as_dict, self._checklist.checks_by_step.values()))
            saved = {"checks": checks, "owner": owner.to_json() if owner else None}
            machine.connection.root.save(machine.journal.path("rehearsal"), json.dumps(saved))

    def _continue_after_boot(self) -> bool:
        """Takes the remaining steps of a rehearsal that a reboot of the controller has ended, if any. True if so."""
        machine, checklist = self._machine, self._checklist
        saved_file = machine.journal.quoted_path("rehearsal")
        if not machine.is_controller or not (printed := machine.connection.transport.peek(f"cat {saved_file}")).ok:
            return False
        saved, has_journal = json.loads(printed.text), bool(machine.journal.owner())
        checklist.checks_by_step |= {fields["step"]: Check(**fields) for fields in saved["checks"]}
        machine.connect(_RUN_ID)
        if machine.is_continuing_after_boot:
            machine.choose_loader()
            checklist.attempt("test boot", lambda: self._boot(""))
            checklist.attempt("way back", self._return_by_guard)
            return True
        run_shell_checked(machine.connection.root, f"rm {saved_file}")
        if "test boot" not in checklist.checks_by_step:
            checklist.fail("test boot", "kerncost did not start again after the reboot")
        if has_journal:
            checklist.fail("way back", "the guard had not restored the machine yet, so this command has done it")
        else:
            checklist.attempt("way back", lambda: self._check_return(RunRecord.from_json(saved["owner"])))
        return True

    def _check_return(self, owner: RunRecord) -> str:
        require_as_before(self._machine.connection, owner)
        return f"the guard alone restored the machine after the test boot of {owner.since}"

    def close(self) -> None:
        """Restores the machine if a step has failed on the way."""
        if self._opened:
            self._opened.close()
