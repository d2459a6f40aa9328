"""A real machine in the hands of a run: checked, journalled, booted, switched and given back."""

import secrets
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from kerncost.errors import InUseError, KerncostError, RebootingError, SupersededError, TargetError
from kerncost.formats.quantities import format_duration
from kerncost.model.runs import Status
from kerncost.model.targets import CustomSetting, Target
from kerncost.records import as_dict
from kerncost.settings import runtime
from kerncost.settings.levels import EVIDENCE, Settings
from kerncost.settings.system import CMDLINE, System
from kerncost.targets.connection.agent import AgentLostError
from kerncost.targets.connection.boot_commands import running_kernel
from kerncost.targets.connection.machine_connection import BusyError, MachineConnection
from kerncost.targets.failures import ConfigFailure, ConfigFailureError, as_log, diagnosis
from kerncost.targets.inspection.settling import await_quiet
from kerncost.targets.kernels import BUILT, Kernel, find_kernel
from kerncost.targets.machine import boot_hooks, preflight
from kerncost.targets.machine.boot_state import BootState, RoundAttempt
from kerncost.targets.machine.enrolment import require_enrolled
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.loaders import installing
from kerncost.targets.machine.loaders.choice import loader_of
from kerncost.targets.machine.loaders.loader import BootEntry, BootLoader, InstalledKernel
from kerncost.targets.machine.reboots import Reboots
from kerncost.targets.machine.restoration import await_rescue, restore

# For a machine that reboots itself with nobody watching.
DEFAULT_MOST_LOCAL_BOOTS = 100


class ManagedMachine:
    """With no settings to change, it is only a connection."""

    system: System
    loader: BootLoader | None = None

    def __init__(
        self,
        target: Target,
        all_settings: Sequence[Settings],
        customs: Mapping[str, CustomSetting],
        tell: Callable[[str], None],
        more_consents: Mapping[str, str] | None = None,
    ) -> None:
        """`more_consents` are words of `allow`, each with its reason, that no setting asks for."""
        self._target, self._all_settings, self._customs, self._tell = target, all_settings, customs, tell
        self._changes = any(all_settings) or bool(more_consents)
        self.connection = MachineConnection(target, as_root=self._changes)
        identity = self.connection.transport.identity
        needed = preflight.consents_needed(System(identity.os, identity.architecture, {}, {}), all_settings)
        self.consents = {**(more_consents or {}), **needed}
        self.journal, self.reboots = Journal(self.connection), Reboots(self.connection, tell)
        self._owner: dict[str, Any] | None = None
        self._kernels: dict[str, Kernel] = {}
        self._run: str | None = None
        self._quiet = True
        self.boot_state = BootState()
        # True in a process that the hook has started after a boot of the controller's own machine.
        self.continuing = False
        # How often the machine was lost and found again.
        self.losses = 0
        self.most_boots = target.max_boots or (DEFAULT_MOST_LOCAL_BOOTS if target.kind == "local" else None)

    def look(self) -> None:
        """Connects without root or locks, and changes nothing."""
        self.connection.open_to_look()
        self.system = System.of(self.connection.agent, self._customs)
        preflight.require_valid(self.system, self._all_settings)

    def open(self, run_id: str) -> None:
        """Checks all that can be checked. The only change is to undo what this same run has left."""
        self.require_consent()
        self.connect(run_id)
        if "reboot" in self.consents:
            self.choose_loader()

    def require_consent(self) -> None:
        preflight.require_consent(self._target, self.consents)
        preflight.require_root_for(self.consents, self._target, self.connection)
        if self._changes:
            require_enrolled(self.connection)

    def connect(self, run_id: str) -> None:
        """Takes the machine's locks, as root if the run changes anything, and reads its default settings."""
        names = (settings["kernel"] for settings in self._all_settings if "kernel" in settings)
        self._kernels = {name: find_kernel(name) for name in names if not name.startswith(BUILT)}
        self.connection.open()
        self._owner = self._take_over(run_id) if self._changes else None
        usual = self._owner["usual"] if self._owner else System.of(self.connection.root, self._customs).usual
        identity = self.connection.transport.identity
        self.system = System(identity.os, identity.architecture, usual, self._customs)
        preflight.require_valid(self.system, self._all_settings)

    def choose_loader(self) -> BootLoader:
        """Finds the boot loader, and checks that the machine is safe to reboot."""
        self.loader = loader = loader_of(self.connection)
        preflight.require_consent(self._target, {loader.consent: self.consents["reboot"]})
        if not self.continuing:
            builds_kernels = any(settings.get("kernel", "").startswith(BUILT) for settings in self._all_settings)
            kernels = list(self._kernels.values())
            preflight.require_safe_to_reboot(self.connection, loader, kernels, builds_kernels=builds_kernels)
        elif self._owner and "boot" in self._owner:
            loader.default_boot = self._owner["boot"]
        return loader

    def _take_over(self, run_id: str) -> dict[str, Any] | None:
        """The run's record on the machine, if the run is going on after a boot."""
        owner = self.journal.owner()
        if owner and owner["run"] != run_id:
            raise BusyError(
                f"run {owner['run'][:8]} from {owner['controller']} has had {self.connection.label} "
                f"since {owner['since']}. "
                "If that run is dead, put the machine back with: kerncost restore PLAN"
            )
        if owner and (itinerary := BootState.of(self.connection)):
            self.boot_state, self.continuing, self._run = itinerary, True, run_id
            self.journal.set_grace(self._target.silence)
            return owner
        if owner:
            self._tell(f"restoring {self.connection.label}")
            restore(self.connection, self.reboots)
        elif self.connection.token():
            raise BusyError(f"{self.connection.label} is still in a test boot. Put it back with: kerncost restore PLAN")
        return None

    def begin(self, run_id: str, resume: str) -> None:
        """Starts the journal and the guard. `resume` is the command that goes on after a boot of the controller."""
        if not self._changes or self.continuing:
            return
        record = {
            "run": run_id,
            "controller": socket.gethostname(),
            "since": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            "usual": self.system.usual,
            "settings": self.system.states(self.system.usual),
            "kernel": running_kernel(self.connection.root),
            "hooks": 0,
        }
        self._run = run_id
        self.journal.set_grace(self._target.silence)
        self.journal.begin(record)
        self.journal.require_guard()
        if not self.loader:
            return
        boot_hooks.install_guard(self.connection, self.journal)
        if self._target.kind == "local" and self.most_boots:
            boot_hooks.install_resume(self.connection, self.journal, resume, self.most_boots)
        self.boot_state.setup_entries = self.journal.mark()
        self.journal.set_owner(record | {"hooks": self.boot_state.setup_entries, "boot": self.loader.default_boot})

    def install_kernels(self) -> None:
        """Puts the kernels that configs name beside the default one, for the whole run."""
        if not self.loader or self.continuing:
            return
        for kernel in self._kernels.values():
            if kernel.digest not in self.boot_state.kernels:
                self._tell(f"installing {kernel.image.name}")
                installed = installing.install(self.connection, self.loader, self.journal, kernel)
                self.boot_state.kernels[kernel.digest] = as_dict(installed)
        self.boot_state.setup_entries = self.journal.mark()

    def _check_still_ours(self) -> None:
        if (self.journal.owner() or {}).get("run") != self._run or self.journal.is_being_rescued():
            self._run = None
            raise TargetError(
                f"{self.connection.label} was restored behind this run's back, by its guard or by someone"
            )
        self.journal.set_grace(self._target.silence)
        self.journal.require_guard()

    def _arm_and_reboot(self, loader: BootLoader, settings: Settings) -> str | None:
        kernel = self._kernels.get(settings.get("kernel", ""))
        installed = InstalledKernel(**self.boot_state.kernels[kernel.digest]) if kernel else None
        default = self.system.usual.get(CMDLINE, "")
        loader.arm(
            BootEntry(self.system.boot_request(settings), self.boot_state.token, default, installed), self.journal
        )
        self.journal.set_grace(self._target.boot_timeout)
        if self._target.kind == "local":
            self.boot_state.save(self.connection)
        return self.reboots.reboot(loader.reboot)

    def _install_built(self, loader: BootLoader, kernel: Kernel) -> None:
        """One at a time, since /boot is small, and they all have their modules in one folder."""
        if hazard := next(installing.hazards_of(self.connection, loader, [kernel]), None):
            raise TargetError(f"{self.connection.label} cannot take the kernel that was built: {hazard.text}")
        self.boot_state.kernels[kernel.digest] = as_dict(
            installing.install(self.connection, loader, self.journal, kernel)
        )
        self.connection.transport.discard(kernel.image)

    def is_in(self, purpose: str) -> bool:
        """True if the machine still runs the boot that was made for this."""
        return (
            not self.continuing
            and self.boot_state.purpose == purpose
            and self.connection.token() == self.boot_state.token
        )

    def boot(self, settings: Settings, purpose: str, position: RoundAttempt, built: Kernel | None = None) -> None:
        """A new boot with these settings, if the run has any that take one. Else MishapError."""
        if not self.loader:
            return
        hung, itinerary = None, self.boot_state
        if built:
            self._kernels[settings["kernel"]] = built
        if not (self.continuing and (itinerary.purpose, itinerary.position) == (purpose, position)):
            self._tell(f"booting {purpose}")
            self.journal.undo_to(itinerary.setup_entries)
            if built:
                self._install_built(self.loader, built)
            itinerary.boot_entries = self.journal.mark()
            itinerary.position, itinerary.purpose, itinerary.token = position, purpose, secrets.token_hex(8)
            itinerary.boots += 1
            hung = self._arm_and_reboot(self.loader, settings)
        self.continuing = False
        with self._surviving():
            self._arrive(self.loader, hung)

    def _arrive(self, loader: BootLoader, hung: str | None) -> None:
        """`hung` is what the console showed, if the machine had to be reset."""
        self._check_still_ours()
        is_stuck = loader.is_still_armed()
        self.journal.undo_to(self.boot_state.boot_entries)
        if is_stuck:
            raise TargetError(
                f"the boot loader of {self.connection.label} does not forget a one-shot entry, so none is safe"
            )
        if self.connection.token() != self.boot_state.token:
            waited = f"no answer in {format_duration(self._target.boot_timeout)}, so it was reset"
            console, hang = (self.console(), None) if hung is None else (hung, waited)
            raise ConfigFailureError(
                diagnosis(console, booting=True, hang=hang, otherwise="the machine fell back to its default")
            )
        self._quiet = await_quiet(
            self.connection.root, self.connection.root.hello.number("cpu_count"), self._target.settle
        )

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except AgentLostError as loss:
            raise ConfigFailureError(self.explain(loss)) from None

    def _verified(self, settings: Settings) -> dict[str, str]:
        state, problem = self.system.verify(self.connection.root, settings)
        if kernel := self._kernels.get(settings.get("kernel", "")):
            state["kernel"], problem = kernel.digest, kernel.why_not_running(self.connection.root) or problem
        if problem:
            raise ConfigFailureError(ConfigFailure(Status.NORUN, problem, as_log(self.reboots.console())))
        return state | ({} if self._quiet else {EVIDENCE + "quiet": "no"})

    @contextmanager
    def switched(self, settings: Settings) -> Iterator[dict[str, str]]:
        """The state with these settings in force. Else MishapError."""
        if not self._changes:
            yield {}
            return
        with self._surviving():
            mark = self.journal.mark()
            try:
                if refusal := runtime.apply(self.connection.root, self.system, settings, self.journal.record):
                    raise ConfigFailureError(ConfigFailure(Status.NORUN, refusal))
                yield self._verified(settings)
            except ConfigFailureError:
                self.journal.undo_to(mark)
                raise
            # After any other error, the next boot or `close` undoes it.
            self.journal.undo_to(mark)

    def problem_with(self, settings: Settings) -> str | None:
        return self.system.verify(self.connection.root, settings, whole=False)[1] if settings else None

    def console(self) -> str:
        return self.reboots.console()

    def explain(self, loss: AgentLostError) -> ConfigFailure:
        """Gets a machine back that was lost in a test boot. Any other loss ends the run."""
        if not self.loader or self._target.kind == "local":
            raise loss
        self._tell(f"waiting for {self.connection.label}")
        self.losses += 1
        hang, is_back = None, self.reboots.await_boot(None, self._target.boot_timeout)
        console = self.console()
        if not is_back:
            self.reboots.reset(None)
            hang = "no answer, so the machine was reset"
        self._check_still_ours()
        what = "the connection was lost" if self.connection.token() == self.boot_state.token else "the machine rebooted"
        return diagnosis(console, booting=False, hang=hang, otherwise=what)

    def give_back(self) -> None:
        """Restores the machine, and reads its protection back."""
        if self._run:
            self._tell(f"restoring {self.connection.label}")
            restore(self.connection, self.reboots)
            self._run = None

    def leave_to_guard(self) -> None:
        """Goes silent like a controller that has died, and waits until the guard has restored the machine."""
        if self._target.kind == "local" and self.connection.token():
            self.journal.set_grace(1)
            self.reboots.leaving = True
            raise RebootingError("the guard is about to reboot this machine")
        await_rescue(self.connection, self.reboots)
        self._run = None

    def close(self) -> None:
        """After an error or Ctrl-C too, as far as the machine can be reached."""
        try:
            if self._run and not self.reboots.leaving:
                self._give_back_after_trouble()
        finally:
            self.reboots.close()
            self.connection.close()
            if not self.reboots.leaving:
                self.connection.tidy()

    def _give_back_after_trouble(self) -> None:
        try:
            if not self.reboots.reconnect():
                raise TargetError("it cannot be reached")
            if (self.journal.owner() or {"run": self._run})["run"] == self._run:
                BootState.cancel(self.connection)
                self.give_back()
        except (SupersededError, InUseError):
            # The worker that has the job now restores the machine.
            return
        except KerncostError as error:
            if not self.reboots.leaving:
                self._tell(
                    f"warning: {self.connection.label} may NOT be in its default state: {error}. Its guard restores it "
                    "when the controller stays silent; to do that now, or to check: kerncost restore PLAN"
                )
