"""Profiles: what `kerncost explain` has measured for one comparison, as it is stored with the run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from kerncost.model.findings import Caveat
from kerncost.records import as_dict, json_keys

# What the CPU time is divided by: a probe's call, a server's request, or one run of a command.
WorkUnit = Literal["call", "request", "run"]
# Ends the name of a function of the kernel, as it does in the folded stacks that flame graph tools read.
KERNEL_SUFFIX = "_[k]"
# The name of code without a symbol, in the kernel or in no file.
UNKNOWN = "[unknown]"
# These stand for all functions of one side, where they could not be told apart.
WHOLE_KERNEL, WHOLE_PROGRAM = f"[kernel]{KERNEL_SUFFIX}", "[user space]"
# In the name of a count, before the name of a system call.
SYSTEM_CALL_PREFIX = "system_call."


@json_keys("round work real value cpu_seconds samples functions counts")
@dataclass(frozen=True, kw_only=True)
class TrialProfile:
    """One config's trial under the profiler. It may have run the workload several times, and then has the sums."""

    round: int
    # In the profile's unit of work.
    work: float
    # Means: the seconds that the workload took, and its primary metric.
    real: float | None
    value: float
    cpu_seconds: float = 0
    samples: int = 0
    # The CPU seconds in each function itself, without those that it calls.
    functions: Mapping[str, float] = field(default_factory=dict)
    counts: Mapping[str, float] = field(default_factory=dict)


@json_keys("trials system_calls stacks")
@dataclass(frozen=True)
class ConfigProfile:
    """The profiled trials of one config."""

    trials: Sequence[TrialProfile]
    # More trials, in which only system calls were counted, since that slows them.
    system_calls: Sequence[TrialProfile]
    # The CPU seconds of all `trials` by stack: the functions from the outermost on, with semicolons between them.
    stacks: Mapping[str, float]


@json_keys("target workload baseline config started unit event before after objects touched warnings")
@dataclass(frozen=True, kw_only=True)
class ComparisonProfile:
    """The profiles of one workload under two configs. The trials of both are those of the same rounds."""

    target: str
    workload: str
    baseline: str
    config: str
    # In ISO 8601.
    started: str
    unit: WorkUnit
    # What perf has sampled; None if it could not be used.
    event: str | None
    before: ConfigProfile
    after: ConfigProfile
    # By function, the program, library or module that has it.
    objects: Mapping[str, str]
    # The functions that the patches or commits between the two configs change; None if there are no such.
    touched: Sequence[str] | None = None
    warnings: Sequence[Caveat] = ()

    @property
    def key(self) -> str:
        """Its key among the logs of its run."""
        return json.dumps([self.target, self.workload, self.baseline, self.config])

    def to_stored(self) -> str:
        return json.dumps(self, default=as_dict, separators=(",", ":"))

    @classmethod
    def from_stored(cls, text: str) -> Self:
        stored = json.loads(text)
        for side in ("before", "after"):
            trials, calls = (
                [TrialProfile(**trial) for trial in stored[side][key]] for key in ("trials", "system_calls")
            )
            stored[side] = ConfigProfile(trials, calls, stored[side]["stacks"])
        return cls(**stored | {"warnings": [Caveat(**warning) for warning in stored["warnings"]]})
