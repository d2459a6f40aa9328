"""What goes into the analysis, and what comes out of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from kerncost.model.kernels import ConfigKernel
from kerncost.model.runs import Config, Status
from kerncost.model.stopping import Stopping
from kerncost.model.workloads import DEFAULT_MARGIN_PERCENT, Better, Metric
from kerncost.records import json_keys

Interval = tuple[float, float]
CONFIDENCE = 0.95
# The codes of warnings that other code acts on.
IDENTICAL_BUILDS, NOT_COMPARED, UNLIKE_SOURCES = "identical_builds", "not_compared", "unlike_sources"


class Verdict(StrEnum):
    """What the interval of a comparison says."""

    EQUIVALENT = "equivalent"
    DIFFERENT = "different"
    INCONCLUSIVE = "inconclusive"


@json_keys("status reason")
@dataclass(frozen=True)
class Gap:
    """The reason why a config has no values to compare."""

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


@json_keys(
    "target workload metric primary unit better baseline config status reason method n mean change interval",
    "change_percent interval_percent typical_percent typical_interval_percent p_adjusted margin_percent verdict",
    "may_miss_one_in",
)
@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The change of one metric under one config, against the baseline. Pairs of numbers give the baseline first."""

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
    # The median change, which rare stalls do not move. Only paired values give it an interval.
    typical_percent: float | None = None
    typical_interval_percent: Interval | None = None
    p_adjusted: float | None = None
    margin_percent: float = DEFAULT_MARGIN_PERCENT
    verdict: Verdict | None = None
    # A cost that hits fewer trials than one in so many may have been met by none of them.
    may_miss_one_in: int | None = None

    @property
    def loss_percent(self) -> Interval | None:
        """The interval as a loss, so that more is worse: the best case, then the worst."""
        if self.interval_percent is None or self.better is None:
            return None
        low, high = self.interval_percent
        return (low, high) if self.better == "lower" else (-high, -low)

    @property
    def about(self) -> dict[str, str]:
        return {"target": self.target, "workload": self.workload, "metric": self.metric, "config": self.config}


@json_keys("code message about")
@dataclass(frozen=True)
class Caveat:
    """A warning that goes with a result into every output."""

    code: str
    message: str
    about: Mapping[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The message, with the workload that it is about in front."""
        keys = ("workload", "metric", "config") if "metric" in self.about else ("workload",)
        subject = ", ".join(self.about[key] for key in keys if key in self.about)
        return f"{subject}: {self.message}" if subject else self.message

    def concerns(self, comparison: Comparison) -> bool:
        return self.about.items() <= comparison.about.items()


@json_keys("target workload config per_second profile_trial reason")
@dataclass(frozen=True)
class Evidence:
    """The machine's counters during an extra, untimed run of a workload."""

    target: str
    workload: str
    config: str
    per_second: Mapping[str, float]
    # The trial, counted from 1, whose log is the output of the profile command.
    profile_trial: int | None = None
    reason: str | None = None


@json_keys("target workload config is_test status reason counts")
@dataclass(frozen=True)
class StatusCounts:
    """How the trials of one workload ended under one config, counted by status."""

    target: str
    workload: str
    config: str
    is_test: bool
    # The most severe, with the reason that its last trial gave.
    status: Status
    reason: str | None
    counts: Mapping[Status, int]


@json_keys("levels deviation_percent share_percent")
@dataclass(frozen=True)
class VarianceSource:
    """One source of variance. It has several levels where the run cannot tell them apart."""

    levels: tuple[str, ...]
    deviation_percent: float
    share_percent: float


@json_keys("workload sources repeats boots moved_by_layout moved_by_config")
@dataclass(frozen=True, kw_only=True)
class Variance:
    """Where the variance of one workload comes from, in a run of builds."""

    workload: str
    sources: tuple[VarianceSource, ...]
    # The best values for these keys of [source], where the run can tell.
    repeats: int | None
    boots: int | None
    # By config, how many of its functions moved, as "12 of 40".
    moved_by_layout: Mapping[str, str]
    moved_by_config: Mapping[str, str]


@dataclass(frozen=True)
class Halves:
    """The configs that a run for shares has drawn, and their values. They are compared with no baseline."""

    configs: tuple[Config, ...]
    series: tuple[Series, ...]


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """The values to be compared, from a run or from files alike."""

    series: tuple[Series, ...]
    configs: tuple[Config, ...]
    baseline: str
    # For each config that is not compared with the baseline, the config that it is compared with.
    against: Mapping[str, str] = field(default_factory=dict)
    # The config that the system has when nobody sets anything.
    default: str | None = None
    stopping: Stopping = Stopping.FIXED
    complete: bool = True
    # For a bill: the settings of each group of mitigations.
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Only for a bill of shares, whose `configs` are all off and all on.
    halves: Halves | None = None
    evidence: tuple[Evidence, ...] = ()
    variances: tuple[Variance, ...] = ()
    tallies: tuple[StatusCounts, ...] = ()
    caveats: tuple[Caveat, ...] = ()
    kernels: tuple[ConfigKernel, ...] = ()

    @property
    def adaptive(self) -> bool:
        """True if the values themselves decided how many there are."""
        return self.stopping is not Stopping.FIXED


@json_keys("configs comparisons family_size warnings complete confidence")
@dataclass(frozen=True, kw_only=True)
class Findings:
    """The comparisons of a dataset, and the warnings about them."""

    configs: tuple[Config, ...]
    comparisons: tuple[Comparison, ...]
    family_size: int
    warnings: tuple[Caveat, ...] = ()
    # False if the run was interrupted or any trial failed.
    complete: bool = True
    confidence: float = CONFIDENCE
