"""The vocabulary, as plain types."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

Better = Literal["lower", "higher"]
Interval = tuple[float, float]
LogKind = Literal["build", "console"]
RunState = Literal["running", "interrupted", "finished", "imported"]

CONFIDENCE = 0.95
DEFAULT_MARGIN_PERCENT = 1.0
# For a file that does not say what it measured.
UNNAMED_WORKLOAD = "result"
# Evidence is stored as trials of this round, which never counts. Their state has the counts under this prefix.
EVIDENCE_ROUND, PER_SECOND = 0, "per_second."
# In a trial's state: the program that did the work in place of the trial's own processes.
OUTSIDE_WORK = "evidence.work_done_by"
# The codes of warnings that other code acts on.
IDENTICAL_BUILDS, NOT_COMPARED, UNLIKE_SOURCES = "identical_builds", "not_compared", "unlike_sources"
TABLES = (
    "changes",
    "bill",
    "boxes",
    "tests",
    "matrix",
    "machines",
    "counts",
    "significance",
    "repeats",
    "metrics",
    "ministat",
    "evidence",
    "variance",
    "status",
    "all",
)
POSTHOC_METHODS = ("scheffe", "duncan", "waller", "tukey", "games-howell", "dscf")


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


_MILDEST_FIRST = ("PASS", "XFAIL", "SKIP", "XPASS", "FAIL", "NOEXIT", "NOTERM", "NORUN")


class StopReason(StrEnum):
    PRECISION = "precision"
    BUDGET = "budget"
    ROUNDS = "rounds"
    BOOTS = "boots"  # another round would pass `max_boots`
    NOTHING_LEFT = "nothing_left"  # every comparison has failed or does not apply
    IMPORTED = "imported"


class Verdict(StrEnum):
    EQUIVALENT = "equivalent"
    DIFFERENT = "different"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    better: Better | None = "lower"
    primary: bool = False


@dataclass(frozen=True)
class Config:
    name: str
    settings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Workload:
    name: str
    # A pass/fail test has none.
    metrics: tuple[Metric, ...]
    group: str = ""
    margin_percent: float = DEFAULT_MARGIN_PERCENT
    # The half-width to stop at; None where the number of rounds is fixed.
    precision_percent: float | None = None
    # Everything that decides what is measured. Only equal definitions may join one history.
    definition: Mapping[str, Any] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.definition, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def primary(self) -> Metric:
        return next((metric for metric in self.metrics if metric.primary), self.metrics[0])


@dataclass(frozen=True)
class Custom:
    """A setting of the user's own, as three lines for the target's shell."""

    set: str
    check: str
    undo: str


@dataclass(frozen=True, kw_only=True)
class Guest:
    """What QEMU is to run. `share` and `image` are paths on the machine that runs it."""

    kernel: str = "host"
    accel: Literal["auto", "kvm", "tcg"] = "auto"
    cpu: str | None = None
    cpus: int = 1
    threads: int = 1
    memory: int = 512 << 20
    cmdline: str = ""
    share: Sequence[str] = ()
    programs: Sequence[str] = ()
    modules: Sequence[str] = ()
    image: str | None = None
    agent: str | None = None


@dataclass(frozen=True, kw_only=True)
class Target:
    """Where trials run. docs/machines.md and docs/guests.md explain the fields; times are in seconds."""

    name: str = "local"
    kind: Literal["local", "ssh", "qemu"] = "local"
    allow: Sequence[str] = ()
    despite: Sequence[str] = ()
    host: str = ""
    ssh_config: str | None = None
    loader: str = "auto"
    reset: Sequence[str] = ()
    console: Sequence[str] = ()
    # Where `reset` and `console` run.
    folder: str = "."
    boot_timeout: float = 600.0
    silence: float = 120.0
    settle: float = 120.0
    max_boots: int | None = None
    # Words before every program that is started on a local target, such as: ip netns exec left.
    enter: Sequence[str] = ()
    # Where other targets reach a server on this one.
    address: str | None = None
    scratch: str = "/var/tmp"
    guest: Guest | None = None
    # The real machine that a guest runs on, if the plan names one.
    on: "Target | None" = None

    @property
    def real(self) -> "Target":
        """Itself, or the machine that runs it."""
        return (self.on or Target()) if self.guest else self


@dataclass(frozen=True)
class Machine:
    id: str
    state: Mapping[str, str]

    @property
    def is_emulated(self) -> bool:
        return "emulation" in self.state.get("hypervisor", "")


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One workload under one fresh instance of a config."""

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


@dataclass(frozen=True)
class Round:
    """A round that came to its end. Trials of any other attempt at it do not count."""

    number: int
    attempt: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    name: str
    started: datetime
    seed: int
    baseline: str
    configs: tuple[Config, ...]
    workloads: tuple[Workload, ...]
    machines: Mapping[str, Machine]
    # The plan with every choice made, and as its author wrote it.
    plan: Mapping[str, Any]
    plan_text: str
    version: str
    rounds: tuple[Round, ...] = ()
    stop_reason: StopReason | None = None

    @property
    def short_id(self) -> str:
        return self.id[:8]

    @property
    def imported(self) -> bool:
        """If so, `plan` holds what was known of the files, and a trial is one value of each metric."""
        return self.stop_reason is StopReason.IMPORTED

    @property
    def seconds(self) -> float:
        return sum(done.seconds for done in self.rounds)


@dataclass(frozen=True)
class RunSummary:
    id: str
    name: str
    started: datetime
    rounds: int
    state: RunState
    kind: Literal["run", "sweep", "bisect"] = "run"


@dataclass(frozen=True)
class Gap:
    """Why a config has nothing to compare."""

    status: Literal["not_applicable", "failed"]
    reason: str


@dataclass(frozen=True, kw_only=True)
class Series:
    """The values of one metric under one config, in time order. A file may leave the names empty."""

    workload: str
    metric: Metric
    values: Sequence[float]
    config: str = ""
    target: str = ""
    group: str = ""
    margin_percent: float = DEFAULT_MARGIN_PERCENT
    # Series with the same token were measured in common rounds, and are compared round by round.
    interleaving: str | None = None
    rounds: Sequence[int] | None = None
    # The median of the repeats inside each trial.
    medians: Sequence[float] | None = None
    gap: Gap | None = None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One metric under one config, against the baseline. Pairs of numbers give the baseline first."""

    target: str
    workload: str
    metric: str
    primary: bool
    unit: str
    better: Better | None
    baseline: str
    config: str
    status: Literal["measured", "not_applicable", "failed"]
    reason: str | None = None
    method: str | None = None
    n: tuple[int, int] | None = None
    mean: tuple[float, float] | None = None
    change: float | None = None
    interval: Interval | None = None
    change_percent: float | None = None
    interval_percent: Interval | None = None
    typical_percent: float | None = None
    p_adjusted: float | None = None
    margin_percent: float = DEFAULT_MARGIN_PERCENT
    verdict: Verdict | None = None
    # A cost that hits fewer trials than one in so many may have been met by none of them.
    may_miss_one_in: int | None = None

    @property
    def loss_percent(self) -> Interval | None:
        """The interval, turned so that more is worse: the best case, then the worst."""
        if self.interval_percent is None or self.better is None:
            return None
        low, high = self.interval_percent
        return (low, high) if self.better == "lower" else (-high, -low)

    @property
    def about(self) -> dict[str, str]:
        return {"target": self.target, "workload": self.workload, "metric": self.metric, "config": self.config}


@dataclass(frozen=True)
class Caveat:
    """A warning that travels with a result."""

    code: str
    message: str
    about: Mapping[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The message, after what it is about."""
        keys = ("workload", "metric", "config") if "metric" in self.about else ("workload",)
        subject = ", ".join(self.about[key] for key in keys if key in self.about)
        return f"{subject}: {self.message}" if subject else self.message

    def concerns(self, comparison: Comparison) -> bool:
        return self.about.items() <= comparison.about.items()


@dataclass(frozen=True)
class Evidence:
    """What the whole machine did during an extra, untimed run of a workload."""

    target: str
    workload: str
    config: str
    per_second: Mapping[str, float]
    # The trial, counted from 1, whose log is the output of the profile command.
    profile_trial: int | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Tally:
    """How the trials of one workload ended under one config."""

    target: str
    workload: str
    config: str
    is_test: bool
    # The most severe, with the reason that its last trial gave.
    status: Status
    reason: str | None
    counts: Mapping[Status, int]


@dataclass(frozen=True)
class Source:
    """Of variance. It has several levels where the run cannot tell them apart."""

    levels: tuple[str, ...]
    deviation_percent: float
    share_percent: float


@dataclass(frozen=True, kw_only=True)
class Variance:
    workload: str
    sources: tuple[Source, ...]
    # The best values for these keys of [source], where the run can tell.
    repeats: int | None
    boots: int | None
    # By config, how many of its functions moved, as "12 of 40".
    moved_by_layout: Mapping[str, str]
    moved_by_config: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """All that the analysis needs, from a run or from files alike."""

    series: tuple[Series, ...]
    configs: tuple[Config, ...]
    baseline: str
    # The config that the system has when nobody sets anything.
    default: str | None = None
    # True if the number of values was decided by their precision.
    adaptive: bool = False
    complete: bool = True
    # For a bill: the settings of each group of mitigations.
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    evidence: tuple[Evidence, ...] = ()
    variances: tuple[Variance, ...] = ()
    tallies: tuple[Tally, ...] = ()
    caveats: tuple[Caveat, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Findings:
    configs: tuple[Config, ...]
    comparisons: tuple[Comparison, ...]
    family_size: int
    warnings: tuple[Caveat, ...] = ()
    # False if the run was interrupted or any trial failed.
    complete: bool = True
    confidence: float = CONFIDENCE
