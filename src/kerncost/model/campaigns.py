"""Campaigns: sweeps, bisections and narrowings, which make many small runs and choose each from those before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, Self

from kerncost.model.differences import Difference, Reordering, SettingChange
from kerncost.model.inputs import InputRecord
from kerncost.model.provenance import PlanDocument
from kerncost.model.workloads import Metric
from kerncost.records import as_dict, json_keys, keys_of

Purpose = Literal["sweep", "bisect", "confirm", "ends"]
CampaignKind = Literal["sweep", "bisect", "narrow"]
# The config that a campaign measures beside every revision or mixture.
REFERENCE = "reference"
_COMMON_KEYS = "anchor reference paired budget is_emulated between has_fresh_layouts inputs inputs_unchecked spent"
# The first release has none of these, and so they are left out where they say nothing.
_OPTIONAL_KEYS = ("inputs", "inputs_unchecked", "spent", "generations")


@dataclass(frozen=True, kw_only=True)
class CampaignSpec:
    """What was decided when a campaign began, and what it needs in order to be resumed."""

    # The revision that a guest boots when it has no config.
    anchor: str
    # The revision that is measured beside every other; None if there is none.
    reference: str | None
    paired: bool = True
    # In seconds.
    budget: float | None = None
    is_emulated: bool = False
    between: str = ""
    has_fresh_layouts: bool = False
    # What its builds, boots and workloads read; None in a campaign of the first release.
    inputs: InputRecord | None = None
    # True once a campaign of the first release has been resumed.
    inputs_unchecked: bool = False
    # The "seconds" and "trials" that were used before its budget was last renewed.
    spent: Mapping[str, float] | None = None

    @classmethod
    def from_stored(cls, request: Mapping[str, Any]) -> Self:
        return cls(**{key: request[key] for key in keys_of(cls) if key in request})

    def to_stored(self) -> dict[str, Any]:
        stored = as_dict(self)
        for key in stored.keys() & _OPTIONAL_KEYS:
            if stored[key] is None or stored[key] is False:
                del stored[key]
        return stored


@json_keys(
    _COMMON_KEYS,
    "start end step stops rounds refine retry afresh recipe quirks",
    "tags tags_left_out generations inputs_changed outdated_runs",
)
@dataclass(frozen=True, kw_only=True)
class SweepSpec(CampaignSpec):
    """The revisions that a sweep measures, and the stored points that it may use again."""

    start: str
    end: str
    step: str
    stops: Sequence[str]
    rounds: int
    refine: bool = False
    retry: bool = False
    afresh: bool = False
    # Digests: of the plan apart from its machine, and of its quirks.
    recipe: str
    quirks: str
    # The names of tags, by revision; and the tags of branches that were never merged.
    tags: Mapping[str, str] = field(default_factory=dict)
    tags_left_out: Sequence[str] = ()
    # By workload. A generation ends when the inputs change, and only the points of one generation join.
    # None in a sweep of the first release.
    generations: Mapping[str, str] | None = None
    # In words, why the stored points are measured again.
    inputs_changed: str | None = None
    # Runs of earlier sweeps that were built with other quirks.
    outdated_runs: Sequence[str] = ()

    def has_workload(self, workload: str) -> bool:
        """False if the sweep is known not to measure it."""
        return self.generations is None or workload in self.generations


@json_keys(_COMMON_KEYS, "good bad workload first_parent max_trials releases")
@dataclass(frozen=True, kw_only=True)
class BisectSpec(CampaignSpec):
    """The two ends of a bisection, and its limits."""

    good: str
    bad: str
    workload: str | None = None
    first_parent: bool = False
    max_trials: int
    # By revision, the release that it belongs to. Empty unless releases are installed.
    releases: Mapping[str, str | None] = field(default_factory=dict)


@json_keys(_COMMON_KEYS, "baseline config workload max_trials changes kconfig reordered")
@dataclass(frozen=True, kw_only=True)
class NarrowSpec(CampaignSpec):
    """The two configs of a narrowing, their differences, and its limits."""

    baseline: str
    config: str
    workload: str
    max_trials: int
    # The stored form of `differences`.
    changes: Sequence[Sequence[Mapping[str, Any]]]
    # The whole .config from which the differences in Kconfig start; empty if there are none.
    kconfig: Mapping[str, str] = field(default_factory=dict)
    # The stored form of `reorderings`.
    reordered: Sequence[Sequence[int]] = ()

    @property
    def reorderings(self) -> list[Reordering]:
        """Where the differences have been given another order, to get past mixtures that fail."""
        return [Reordering(*fields) for fields in self.reordered]

    @cached_property
    def differences(self) -> list[Difference]:
        """The differences, in the order in which the mixtures take them."""
        return [[SettingChange(**change) for change in changes] for changes in self.changes]


_SPEC_CLASSES: dict[CampaignKind, type[SweepSpec | BisectSpec | NarrowSpec]] = {
    "sweep": SweepSpec,
    "bisect": BisectSpec,
    "narrow": NarrowSpec,
}
_NOUNS = {"sweep": "sweep", "bisect": "bisection", "narrow": "narrowing"}


@dataclass(frozen=True, kw_only=True)
class Campaign:
    """A sweep, a bisection or a narrowing, as it is stored."""

    id: str
    kind: CampaignKind
    name: str
    started: datetime
    # Sweeps with the same key build and boot alike, on one machine, so their points may join.
    history: str
    # The machine's name.
    machine: str
    plan: Mapping[str, Any]
    plan_text: str
    # The stored form of `spec`, which is what code reads.
    request: Mapping[str, Any]
    # Spent from its budget, builds included.
    seconds: float = 0.0
    # The stored form of `stop_reason` and `gaps`; None until it has ended.
    outcome: Mapping[str, Any] | None = None

    @cached_property
    def spec(self) -> SweepSpec | BisectSpec | NarrowSpec:
        return _SPEC_CLASSES[self.kind].from_stored(self.request)

    @property
    def sweep_spec(self) -> SweepSpec:
        """The `spec` of a campaign that is known to be a sweep."""
        assert isinstance(self.spec, SweepSpec)
        return self.spec

    @property
    def bisect_spec(self) -> BisectSpec:
        """The `spec` of a campaign that is known to be a bisection."""
        assert isinstance(self.spec, BisectSpec)
        return self.spec

    @property
    def narrow_spec(self) -> NarrowSpec:
        """The `spec` of a campaign that is known to be a narrowing."""
        assert isinstance(self.spec, NarrowSpec)
        return self.spec

    def with_spec(self, spec: CampaignSpec) -> "Campaign":
        return replace(self, request=spec.to_stored())

    @property
    def commit_url(self) -> str:
        """The plan's pattern for the web address of a commit; empty if it has none."""
        source = PlanDocument.from_stored(self.plan).source
        return source.commit_url if source else ""

    @property
    def noun(self) -> str:
        """What to call it in a sentence."""
        return _NOUNS[self.kind]

    @property
    def line(self) -> str:
        """The key under which the store has its commits."""
        return self.history if self.kind == "sweep" else f"suspects of {self.id}"

    @property
    def stop_reason(self) -> Literal["done", "budget"] | None:
        """Why it ended; None if it is running or was interrupted."""
        return self.outcome["stop_reason"] if self.outcome else None

    @property
    def is_done(self) -> bool:
        """True if nothing is left to measure."""
        return self.stop_reason == "done"

    @property
    def gaps(self) -> Sequence[str]:
        """What a sweep that has ended could not measure, in words."""
        gaps: Sequence[str] = (self.outcome or {}).get("gaps", ())
        return gaps

    @property
    def is_complete(self) -> bool:
        """True if it is done, and has no gaps."""
        return self.is_done and not self.gaps

    def generation(self, workload: str) -> str:
        """Returns the generation of a sweep's points of this workload; empty for the first."""
        return (self.sweep_spec.generations or {}).get(workload, "")


@json_keys("campaign purpose revision before expected")
@dataclass(frozen=True)
class Point:
    """The place of one run in its campaign."""

    campaign: str
    purpose: Purpose
    # In a narrowing, the name of a mixture.
    revision: str
    # The earlier revision that runs beside it, if any.
    before: str | None = None
    # By workload, the change in percent that the run is to confirm.
    expected: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class RunRequest:
    """The run that a campaign wants next. The fields are those of its point."""

    purpose: Purpose
    revision: str
    rounds: int
    before: str | None = None
    expected: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The primary metric of one workload in a finished run of a campaign."""

    run: str
    point: Point
    workload: str
    definition: str
    metric: Metric
    margin_percent: float
    # By revision, or REFERENCE; then by round.
    values: dict[str, dict[int, float]] = field(default_factory=dict)
    failures: dict[str, list[str]] = field(default_factory=dict)

    @property
    def trials(self) -> int:
        return sum(map(len, self.values.values())) + sum(map(len, self.failures.values()))

    def paired(self, first: str, second: str) -> tuple[list[float], list[float]]:
        """Returns the values of two revisions, from the rounds that both have."""
        one, other = (self.values.get(side, {}) if not self.failure(side) else {} for side in (first, second))
        common = sorted(one.keys() & other.keys())
        return [one[number] for number in common], [other[number] for number in common]

    def against_reference(self, revision: str) -> list[float]:
        """Returns a revision's values, each divided by the reference's in that round if one was measured."""
        if REFERENCE not in self.values and REFERENCE not in self.failures:
            return self.paired(revision, revision)[0]
        return [value / abs(base) for base, value in zip(*self.paired(REFERENCE, revision), strict=True) if base]

    def failure(self, revision: str) -> str | None:
        """Returns why a revision has no value. As in a run, one that fails half its trials has none."""
        failed = self.failures.get(revision, [])
        return failed[-1] if failed and len(failed) >= len(self.values.get(revision, ())) else None
