"""A real machine that a run checks, boots, switches and restores."""

import secrets
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

from kerncost.errors import InUseError, KerncostError, RebootingError, SupersededError, TargetError
from kerncost.formats.quantities import format_duration
from kerncost.model.runs import Status
from kerncost.model.steps import ReportStep
from kerncost.model.targets import CustomSetting, Target
from kerncost.records import as_dict
from kerncost.settings import runtime
from kerncost.settings.facts import CMDLINE
from kerncost.settings.levels import EVIDENCE_PREFIX, Settings
from kerncost.settings.system import SystemSettings
from kerncost.targets.connection.agent import AgentLostError
from kerncost.targets.connection.boot_commands import running_kernel
from kerncost.targets.connection.machine_connection import BusyError, MachineConnection
from kerncost.targets.connection.transport import Transport
from kerncost.targets.failures import ConfigFailure, ConfigFailureError, console_log, diagnose_failure
from kerncost.targets.inspection.settling import await_quiet
from kerncost.targets.kernels import BUILT_KERNEL_PREFIX, Kernel, find_kernel
from kerncost.targets.machine import boot_hooks, preflight
from kerncost.targets.machine.boot_state import BootState, RoundAttempt
from kerncost.targets.machine.enrolment import require_enrolled
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.loaders import installing
from kerncost.targets.machine.loaders.choice import find_loader
from kerncost.targets.machine.loaders.loader import BootEntry, BootLoader, InstalledKernel
from kerncost.targets.machine.reboots import Rebooter
from kerncost.targets.machine.restoration import restore, restore_through_guard
from kerncost.targets.machine.run_record import RunRecord

# The limit for a machine that reboots itself with nobody watching.
DEFAULT_MAX_LOCAL_BOOTS = 100


class ManagedMachine:
    """A real machine that a run boots, switches and restores. Every change goes into its journal first.

    A run calls `open`, `begin`, then `boot` and `switched` for each config, and at last `restore` and `close`.
    If no config changes anything, this is no more than a connection.
    """

    # Its system-wide settings, as they are in its default boot.
    system: SystemSettings
    # None unless the run takes reboots.
    loader: BootLoader | None = None

    def __init__(
        self,
        target: Target,
        transport: Transport,
        all_settings: Sequence[Settings],
        customs: Mapping[str, CustomSetting],
        report_step: ReportStep,
        more_consents: Mapping[str, str] | None = None,
    ) -> None:
        """`all_settings` has those of each config. `more_consents` are words of `allow` that no setting asks for."""
        self._target, self._all_settings, self._customs = target, all_settings, customs
        self._report_step = report_step
        self._makes_changes = any(all_settings) or bool(more_consents)
        # True if a reboot of the machine ends this very process.
        self.is_controller = not transport.is_remote
        self.connection = MachineConnection(target, transport, as_root=self._makes_changes)
        self.journal = Journal(self.connection)
        self.rebooter = Rebooter(self.connection, report_step)
        needed = preflight.consents_needed(
            SystemSettings(transport.identity.os, transport.identity.architecture, {}, {}), all_settings
        )
        # The words that the plan's `allow` must have, each with what needs it.
        self.consents = {**(more_consents or {}), **needed}
        self.max_boots = target.max_boots or (DEFAULT_MAX_LOCAL_BOOTS if self.is_controller else None)
        self.boot_state = BootState()
        # True in a process that the boot hook has started, after a reboot of the controller's own machine.
        self.is_continuing_after_boot = False
        # How often the machine was lost and found again.
        self.losses = 0
        self._owner: RunRecord | None = None
        self._kernels: dict[str, Kernel] = {}
        # The run whose changes are on the machine; None once it is restored.
        self._run_id: str | None = None
        self._has_settled = True

    def open_read_only(self) -> None:
        """Connects without root or locks, and reads the default settings. It changes nothing."""
        self.connection.open_read_only()
        self.system = SystemSettings.from_host(self.connection.agent, self._customs)
        preflight.require_valid_settings(self.system, self._all_settings)

    def open(self, run_id: str) -> None:
        """Takes the machine for a run, after every check. The only change is to undo what the same run has left."""
        self.require_consent()
        self.connect(run_id)
        if "reboot" in self.consents:
            self.choose_loader()

    def require_consent(self) -> None:
        """Raises InputError unless both the plan and the machine's owner allow the run's changes."""
        preflight.require_consent(self._target, self.consents)
        preflight.require_root_for(self.consents, self.connection)
        if self._makes_changes:
            require_enrolled(self.connection)

    def connect(self, run_id: str) -> None:
        """Takes the machine's locks, as root if the run changes anything, and reads its default settings."""
        names = [settings["kernel"] for settings in self._all_settings if "kernel" in settings]
        self._kernels = {name: find_kernel(name) for name in names if not name.startswith(BUILT_KERNEL_PREFIX)}
        self.connection.open()
        self._owner = self._take_over(run_id) if self._makes_changes else None
        # In a test boot, only the run's record knows the defaults.
        defaults = (
            self._owner.default_facts
            if self._owner
            else SystemSettings.from_host(self.connection.root, self._customs).default_facts
        )
        identity = self.connection.transport.identity
        self.system = SystemSettings(identity.os, identity.architecture, defaults, self._customs)
        preflight.require_valid_settings(self.system, self._all_settings)

    def choose_loader(self) -> BootLoader:
        """Finds the boot loader, and checks that the machine is safe to reboot."""
        self.loader = loader = find_loader(self.connection)
        preflight.require_consent(self._target, {loader.consent: self.consents["reboot"]})
        if not self.is_continuing_after_boot:
            builds_kernels = any(
                settings.get("kernel", "").startswith(BUILT_KERNEL_PREFIX) for settings in self._all_settings
            )
            kernels = list(self._kernels.values())
            preflight.require_safe_to_reboot(self.connection, loader, kernels, builds_kernels=builds_kernels)
        elif self._owner and self._owner.default_boot is not None:
            loader.default_boot = self._owner.default_boot
        return loader

    def _take_over(self, run_id: str) -> RunRecord | None:
        """Deals with what an earlier process has left. Returns the run's record if the run goes on after a boot."""
        owner, label = self.journal.owner(), self.connection.label
        if not owner:
            if self.connection.test_boot_token():
                raise BusyError(f"{label} is still in a test boot. Put it back with: kerncost restore PLAN")
            return None
        if owner.run_id != run_id:
            raise BusyError(
                f"run {owner.run_id[:8]} from {owner.controller} has had {label} since {owner.since}. "
                "If that run is dead, put the machine back with: kerncost restore PLAN"
            )
        if boot_state := BootState.of(self.connection):
            self.boot_state, self._run_id = boot_state, run_id
            self.is_continuing_after_boot = True
            self.journal.set_grace(self._target.silence)
            return owner
        self._report_step(f"restoring {label}")
        restore(self.connection, self.rebooter)
        return None

    def begin(self, run_id: str, resume_command: str) -> None:
        """Starts the journal and the guard. `resume_command` goes on with the run after a boot of the controller."""
        if not self._makes_changes or self.is_continuing_after_boot:
            return
        owner = RunRecord(
            run_id=run_id,
            controller=socket.gethostname(),
            since=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            default_facts=self.system.default_facts,
            settings=self.system.states(self.system.default_facts),
            kernel=running_kernel(self.connection.root),
        )
        self._run_id = run_id
        self.journal.set_grace(self._target.silence)
        self.journal.begin(owner)
        self.journal.ensure_guard_runs()
        if not self.loader:
            return
        boot_hooks.install_guard(self.connection, self.journal)
        if self.is_controller and self.max_boots:
            boot_hooks.install_resume(self.connection, self.journal, resume_command, self.max_boots)
        self.boot_state.setup_entries = self.journal.newest_entry()
        self.journal.set_owner(
            replace(owner, last_hook_entry=self.boot_state.setup_entries, default_boot=self.loader.default_boot)
        )

    def _install(self, loader: BootLoader, kernel: Kernel) -> None:
        installed = installing.install_kernel(self.connection, loader, self.journal, kernel)
        self.boot_state.kernels[kernel.digest] = as_dict(installed)

    def install_kernels(self) -> None:
        """Puts the kernels that configs name beside the default one, for the whole run."""
        if not self.loader or self.is_continuing_after_boot:
            return
        for kernel in self._kernels.values():
            if kernel.digest not in self.boot_state.kernels:
                self._report_step(f"installing {kernel.image.name}")
                self._install(self.loader, kernel)
        self.boot_state.setup_entries = self.journal.newest_entry()

    def _install_built_kernel(self, loader: BootLoader, kernel: Kernel) -> None:
        """Installs a kernel for one boot only, since /boot is small and all builds share one folder of modules."""
        if hazard := next(installing.installation_hazards(self.connection, loader, [kernel]), None):
            raise TargetError(f"{self.connection.label} cannot take the kernel that was built: {hazard.text}")
        self._install(loader, kernel)
        self.connection.transport.discard(kernel.image)

    def _require_still_ours(self) -> None:
        """Checks, after a reconnection, that the run still has the machine and that the guard is running."""
        owner = self.journal.owner()
        if not owner or owner.run_id != self._run_id or self.journal.is_being_rescued():
            self._run_id = None
            raise TargetError(
                f"{self.connection.label} was restored behind this run's back, by its guard or by someone"
            )
        self.journal.set_grace(self._target.silence)
        self.journal.ensure_guard_runs()

    def _is_in_our_test_boot(self) -> bool:
        return self.connection.test_boot_token() == self.boot_state.token

    def is_booted_for(self, purpose: str) -> bool:
        """True if the machine still runs the test boot that was made for this purpose."""
        return not self.is_continuing_after_boot and self.boot_state.purpose == purpose and self._is_in_our_test_boot()

    def boot(self, settings: Settings, purpose: str, attempt: RoundAttempt, built_kernel: Kernel | None = None) -> None:
        """Reboots once with these settings, and waits until the machine is idle. Raises ConfigFailureError."""
        if not self.loader:
            return
        state, console_of_hang = self.boot_state, None
        if built_kernel:
            self._kernels[settings["kernel"]] = built_kernel
        has_booted = self.is_continuing_after_boot and (state.purpose, state.position) == (purpose, attempt)
        if not has_booted:
            self._report_step(f"booting {purpose}")
            self.journal.undo_to(state.setup_entries)
            if built_kernel:
                self._install_built_kernel(self.loader, built_kernel)
            state.boot_entries = self.journal.newest_entry()
            state.position, state.purpose, state.token = attempt, purpose, secrets.token_hex(8)
            state.boots += 1
            console_of_hang = self._arm_and_reboot(self.loader, settings)
        self.is_continuing_after_boot = False
        with self.recovering_from_loss():
            self._check_boot(self.loader, console_of_hang)

    def _arm_and_reboot(self, loader: BootLoader, settings: Settings) -> str | None:
        """Sets up a one-shot boot and reboots. If that took a reset, returns what the console had shown."""
        kernel = self._kernels.get(settings.get("kernel", ""))
        installed = InstalledKernel(**self.boot_state.kernels[kernel.digest]) if kernel else None
        default_cmdline = self.system.default_facts.get(CMDLINE, "")
        entry = BootEntry(self.system.boot_request(settings), self.boot_state.token, default_cmdline, installed)
        loader.arm(entry, self.journal)
        self.journal.set_grace(self._target.boot_timeout)
        if self.is_controller:
            self.boot_state.save(self.connection)
        return self.rebooter.reboot(loader.reboot)

    def _check_boot(self, loader: BootLoader, console_of_hang: str | None) -> None:
        """Removes the one-shot entry, checks that it is what has booted, and waits for start-up jobs to end."""
        self._require_still_ours()
        is_still_armed = loader.is_still_armed()
        self.journal.undo_to(self.boot_state.boot_entries)
        if is_still_armed:
            raise TargetError(
                f"the boot loader of {self.connection.label} does not forget a one-shot entry, so none is safe"
            )
        if not self._is_in_our_test_boot():
            if console_of_hang is None:
                console, hang = self.console(), None
            else:
                console = console_of_hang
                hang = f"no answer in {format_duration(self._target.boot_timeout)}, so it was reset"
            raise ConfigFailureError(
                diagnose_failure(console, booting=True, hang=hang, otherwise="the machine fell back to its default")
            )
        root = self.connection.root
        self._has_settled = await_quiet(root, root.hello.number("cpu_count"), self._target.settle)

    def _apply_and_verify(self, settings: Settings) -> dict[str, str]:
        """Changes the runtime settings, and returns the state of all settings. Raises ConfigFailureError."""
        root = self.connection.root
        if refusal := runtime.apply_settings(root, self.system, settings, self.journal.record_undo):
            raise ConfigFailureError(ConfigFailure(Status.NORUN, refusal))
        state, problem = self.system.verify(root, settings)
        if kernel := self._kernels.get(settings.get("kernel", "")):
            state["kernel"] = kernel.digest
            problem = kernel.why_not_running(root) or problem
        if problem:
            raise ConfigFailureError(ConfigFailure(Status.NORUN, problem, console_log(self.console())))
        if not self._has_settled:
            state[EVIDENCE_PREFIX + "quiet"] = "no"
        return state

    @contextmanager
    def switched(self, settings: Settings) -> Iterator[dict[str, str]]:
        """Puts settings in force for the block, and gives their state as read back. Raises ConfigFailureError."""
        if not self._makes_changes:
            yield {}
            return
        with self.recovering_from_loss():
            mark = self.journal.newest_entry()
        losses = self.losses
        try:
            with self.recovering_from_loss():
                state = self._apply_and_verify(settings)
            yield state
        except ConfigFailureError:
            self._undo_switch(mark)
            raise
        except BaseException:
            # The run is ending. A machine that was lost may be down, or another run's by now. That is left to
            # `close`, which reconnects and checks, or else to the guard.
            if self.losses == losses:
                with suppress(TargetError):
                    self.journal.undo_to(mark)
            raise
        self._undo_switch(mark)

    def _undo_switch(self, mark: int) -> None:
        with self.recovering_from_loss():
            self.journal.undo_to(mark)

    def find_problem(self, settings: Settings) -> str | None:
        """Returns which of the settings is no longer in force, if any."""
        return self.system.verify(self.connection.root, settings, whole=False)[1] if settings else None

    def console(self) -> str:
        """Returns what the console has shown since the last reboot began."""
        return self.rebooter.console()

    @contextmanager
    def recovering_from_loss(self) -> Iterator[None]:
        """Turns the loss of the machine inside the block into a ConfigFailureError, once it is back."""
        try:
            yield
        except AgentLostError as loss:
            raise ConfigFailureError(self.recover_from_loss(loss)) from None

    def recover_from_loss(self, loss: AgentLostError) -> ConfigFailure:
        """Gets a machine back that was lost in a test boot, and returns what happened. Any other loss ends the run."""
        if not self.loader or self.is_controller:
            raise loss
        self._report_step(f"waiting for {self.connection.label}")
        self.losses += 1
        is_back = self.rebooter.await_boot(None, self._target.boot_timeout)
        console, hang = self.console(), None
        if not is_back:
            self.rebooter.reset(None)
            hang = "no answer, so the machine was reset"
        self._require_still_ours()
        what = "the connection was lost" if self._is_in_our_test_boot() else "the machine rebooted"
        return diagnose_failure(console, booting=False, hang=hang, otherwise=what)

    def restore(self) -> None:
        """Undoes the run's changes, returns to the default boot, and checks that the settings are as before."""
        if self._run_id:
            self._report_step(f"restoring {self.connection.label}")
            restore(self.connection, self.rebooter)
            self._run_id = None

    def leave_to_guard(self) -> None:
        """Goes silent like a controller that has died, and waits until the guard has restored the machine."""
        if self.is_controller and self.connection.test_boot_token():
            self.journal.set_grace(1)
            self.rebooter.is_controller_rebooting = True
            raise RebootingError("the guard is about to reboot this machine")
        restore_through_guard(self.connection, self.rebooter)
        self._run_id = None

    def close(self) -> None:
        """Disconnects. After an error or Ctrl-C it first restores the machine, if that can be reached."""
        try:
            if self._run_id and not self.rebooter.is_controller_rebooting:
                self._restore_after_error()
        finally:
            self.rebooter.close()
            self.connection.close()
            if not self.rebooter.is_controller_rebooting:
                self.connection.remove_uploads()

    def _restore_after_error(self) -> None:
        try:
            if not self.rebooter.reconnect():
                raise TargetError("it cannot be reached")
            owner = self.journal.owner()
            if not owner or owner.run_id == self._run_id:
                BootState.cancel(self.connection)
                self.restore()
        except (SupersededError, InUseError):
            # The worker that has the job now restores the machine.
            return
        except KerncostError as error:
            if not self.rebooter.is_controller_rebooting:
                self._report_step(
                    f"{self.connection.label} may NOT be in its default state: {error}. Its guard restores it "
                    "when the controller stays silent; to do that now, or to check: kerncost restore PLAN",
                    "warning",
                )
