"""Runs, their rounds and their trials."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

from kerncost.model.differences import is_mixture
from kerncost.model.provenance import BuildChoices, ImportInfo, PlanDocument, has_quick_size
from kerncost.model.stopping import StopChoices
from kerncost.model.targets import Machine
from kerncost.model.workloads import Workload
from kerncost.records import json_keys

LogKind = Literal["build", "console", "profile"]
RunState = Literal["running", "interrupted", "finished", "imported"]
# Evidence is stored as trials of this round, which never counts. Their state has the counts under this prefix.
EVIDENCE_ROUND, PER_SECOND = 0, "per_second."
# In a trial's state: the program that did the work in place of the trial's own processes.
OUTSIDE_WORK = "evidence.work_done_by"
# In some trials' state: what other programs have used of the machine since the last such, as "1.5 of 8 CPUs NAME".
OTHER_LOAD = "evidence.other_load"
_MILDEST_FIRST = ("PASS", "XFAIL", "SKIP", "XPASS", "FAIL", "NOEXIT", "NOTERM", "NORUN")


@json_keys("name settings")
@dataclass(frozen=True)
class Config:
    """A named set of settings."""

    name: str
    settings: Mapping[str, str] = field(default_factory=dict)


class Status(StrEnum):
    """How a trial ended. The words are those of OpenBSD's regression reports."""

    PASS = "PASS"
    FAIL = "FAIL"  # it ran, but gave no value that can be used
    NOEXIT = "NOEXIT"  # non-zero exit, or a signal
    NOTERM = "NOTERM"  # timed out
    NORUN = "NORUN"  # could not start, or a setting did not take effect
    SKIP = "SKIP"  # cannot matter, or does not exist, on this target
    XFAIL = "XFAIL"  # a test failed, as the plan expects
    XPASS = "XPASS"  # a test passed that the plan expects to fail

    @property
    def failed(self) -> bool:
        return self not in (Status.PASS, Status.SKIP, Status.XFAIL)

    @property
    def severity(self) -> int:
        return _MILDEST_FIRST.index(self)


class StopReason(StrEnum):
    """Why a run ended."""

    PRECISION = "precision"
    GATE = "gate"  # every gate has passed or tripped
    BUDGET = "budget"
    ROUNDS = "rounds"
    BOOTS = "boots"  # another round would pass `max_boots`
    NOTHING_LEFT = "nothing_left"  # every comparison has failed or does not apply
    IMPORTED = "imported"


@json_keys(
    "target workload config round attempt status reason started values repeats calls state build layout boot", "process"
)
@dataclass(frozen=True, kw_only=True)
class Trial:
    """One measurement of one workload, under a fresh instance of one config."""

    target: str
    workload: str
    config: str
    round: int
    attempt: int = 1
    status: Status = Status.PASS
    reason: str | None = None
    started: datetime | None = None
    values: Mapping[str, float] = field(default_factory=dict)
    # What each value is the mean of, in time order, and the calls behind each of those.
    repeats: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    calls: int | None = None
    # The settings as read back, and any machine state that is not as at the start of the run.
    state: Mapping[str, str] = field(default_factory=dict)
    build: str | None = None
    layout: str | None = None
    boot: str | None = None
    process: int | None = None
    log: str = ""

    @property
    def purpose(self) -> Literal["measurement", "evidence"]:
        """Whether the trial was timed, or only run to gather counters and a profile."""
        return "evidence" if self.round == EVIDENCE_ROUND else "measurement"


@json_keys("number attempt seconds")
@dataclass(frozen=True)
class Round:
    """A finished round. Trials of any other attempt at it do not count."""

    number: int
    attempt: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Run:
    """One execution of a plan, or one import of files, without its trials."""

    id: str
    name: str
    started: datetime
    seed: int
    baseline: str
    configs: tuple[Config, ...]
    workloads: tuple[Workload, ...]
    machines: Mapping[str, Machine]
    # The plan with every choice made, and as its author wrote it. Code reads `provenance`, which is typed.
    plan: Mapping[str, Any]
    plan_text: str
    version: str
    rounds: tuple[Round, ...] = ()
    stop_reason: StopReason | None = None
    # A name that the user has given it, which stands for its id.
    label: str | None = None

    def __repr__(self) -> str:
        return f"<Run {self.short_id} of {self.started:%Y-%m-%d}: {len(self.rounds)} rounds>"

    @property
    def short_id(self) -> str:
        return self.id[:8]

    @property
    def imported(self) -> bool:
        """True if the values came from files. A trial is then one value of each metric."""
        return self.stop_reason is StopReason.IMPORTED

    @cached_property
    def provenance(self) -> PlanDocument | ImportInfo:
        """The plan that was run, or what was known of the imported files."""
        return ImportInfo.from_stored(self.plan) if self.imported else PlanDocument.from_stored(self.plan)

    @property
    def builds(self) -> BuildChoices | None:
        """How the configs were built; None if nothing was."""
        return self.provenance.source if isinstance(self.provenance, PlanDocument) else None

    @property
    def is_quick(self) -> bool:
        """True if a probe or a benchmark ran at the quick size."""
        return has_quick_size(self.plan)

    @property
    def against(self) -> Mapping[str, str]:
        """For each config that is not compared with the baseline, the config that it is compared with."""
        return self.provenance.against if isinstance(self.provenance, PlanDocument) else {}

    @property
    def is_point(self) -> bool:
        """True if it is one of the runs of a sweep, a bisection or a narrowing."""
        has_only_mixtures = all(is_mixture(config.name) for config in self.configs[1:]) and self.baseline == "reference"
        return self.builds.is_point if self.builds else has_only_mixtures

    @property
    def is_for_shares(self) -> bool:
        """True for a bill of shares. Its configs are all off, all on, and halves of which a round has only some."""
        return isinstance(self.provenance, PlanDocument) and self.provenance.shares

    @property
    def stops_on_shares(self) -> bool:
        """True if the run's goals are its bill's items. With a gate they are what that judges: all on."""
        return self.is_for_shares and not self.stop_choices.gate_limits

    @property
    def stop_choices(self) -> StopChoices:
        """How the number of rounds was decided. The run must be a measured one."""
        assert isinstance(self.provenance, PlanDocument)
        return self.provenance.stop

    @property
    def seconds(self) -> float:
        return sum(finished.seconds for finished in self.rounds)


@json_keys("id name started rounds state kind label quick")
@dataclass(frozen=True)
class RunSummary:
    """A run, a sweep or a bisection, as `kerncost list` shows it."""

    id: str
    name: str
    started: datetime
    rounds: int
    state: RunState
    kind: Literal["run", "sweep", "bisect", "narrow"] = "run"
    label: str | None = None
    # True if a probe or a benchmark ran at the quick size.
    quick: bool = False
